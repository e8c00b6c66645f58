"""The engine and the Python API: everything below is wired together here."""
