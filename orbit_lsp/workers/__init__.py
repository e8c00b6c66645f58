"""Turns a task into new text for a file, or says why it cannot."""
