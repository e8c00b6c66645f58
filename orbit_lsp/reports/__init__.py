"""A run, told to people and tools: text, a picture, speech and SARIF."""
