//! Reaching a broker.
