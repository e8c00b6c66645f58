"""Lexical and embedding search over the definitions of a workspace."""
