"""The doctor beside real clients: each gets the same file, and their verdicts must match."""
