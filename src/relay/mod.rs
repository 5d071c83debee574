//! The per-session state machine.
