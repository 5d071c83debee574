//! Listeners, discovery, reload, drain and upgrade.
