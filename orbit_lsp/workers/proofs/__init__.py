"""Reads what a project says of its functions, and writes the tests that hold them to it."""
