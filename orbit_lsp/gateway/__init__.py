"""Fronts for other programs: HTTP, MCP and ACP."""
