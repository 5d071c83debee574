//! Delegation tokens that kafgate creates on behalf of clients (KIP-373), for `act_as`.

mod error;
mod issuer;
mod owner;
mod store;
#[cfg(test)]
mod tests;

pub use error::TokenError;
pub use issuer::{Issuer, token_hash};
pub use owner::{Issued, Need, Step, Trial};
pub use store::Store;
