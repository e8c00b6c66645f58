"""What Orbit keeps on disk, in SQLite."""
