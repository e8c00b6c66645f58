"""What a model reads: prompts fitted to a token budget."""
