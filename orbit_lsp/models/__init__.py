"""Language and embedding models: where they come from and how they are called."""
