"""Code that runs inside the project's own Python, 3.8 or later. It imports nothing of Orbit's."""
