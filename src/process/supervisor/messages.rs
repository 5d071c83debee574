//! What the supervisor and a server tell each other.
//!
//! The supervisor stays the version that was started first, so these types are a stored format. A variant may be
//! added, since an unknown one is ignored; none may change.

use serde::{Deserialize, Serialize};

/// What an operator asks for with a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    Stop,
    Reload,
    Upgrade,
}

/// From the supervisor to a server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Always answered with [`Report::Reloaded`].
    Reload,
    /// On the attached socket.
    SendListeners,
    /// That process accepts now, so this server drains.
    Replaced {
        pid: u32,
    },
    UpgradeFailed {
        detail: String,
    },
    Drain,
    /// End every session now.
    Cut,
}

/// From a server to the supervisor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// On the attached socket.
    NeedsListeners,
    Accepting {
        pid: u32,
    },
    Reloaded(ReloadOutcome),
    Signal(Request),
}

/// Warnings about a reload that was applied, or why it was refused.
pub type ReloadOutcome = Result<Vec<String>, String>;

pub const SHUTTING_DOWN: &str = "kafgate is shutting down";
