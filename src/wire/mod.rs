//! Frames and address fields.

mod foreign;

pub use foreign::Foreign;
