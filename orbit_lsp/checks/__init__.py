"""Runs the project's own commands on a candidate, in a sandbox, and says what they showed."""
