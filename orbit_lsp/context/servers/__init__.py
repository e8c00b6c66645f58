"""Connections to the user's MCP servers. The library is slow to load, so it comes on first use."""
