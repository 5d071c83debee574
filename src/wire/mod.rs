//! Frames and address fields. Nothing here does I/O, and nothing allocates by a length that a peer sent.

pub mod addresses;
pub mod api;
mod cursor;
mod foreign;
pub mod hints;
mod layout;
pub mod request;
pub mod sasl;
pub mod user_name;
pub mod versions;
mod walker;

pub use cursor::{Cursor, WireError};
pub use foreign::Foreign;
pub use layout::Layout;
pub use walker::{Walked, Walker};
