//! Frames and address fields.
