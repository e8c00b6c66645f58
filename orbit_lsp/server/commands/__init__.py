"""The `orbit.*` commands: each is the function of its name, given the session and its argument."""
