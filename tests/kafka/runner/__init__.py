"""The program behind tests/run. It uses the standard library alone, since it installs all the rest."""
