//! One session's I/O.
