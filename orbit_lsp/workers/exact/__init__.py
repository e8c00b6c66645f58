"""Refactorings that syntax trees settle, with no model. Nothing here imports or runs any code."""
