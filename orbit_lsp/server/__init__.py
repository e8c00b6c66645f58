"""The language server. No other package knows LSP."""
