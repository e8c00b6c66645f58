"""Runs a command on the workspace as a change would leave it, without touching the workspace."""
