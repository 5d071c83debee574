//! Arguments, signals and terminal output.
