"""What a model may look up before it answers a question."""
