"""The files Orbit may read, their text and syntax, and the diffs between versions."""
