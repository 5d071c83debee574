//! Endpoints and the broker table.
