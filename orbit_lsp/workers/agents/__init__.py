"""Outside coding agents, over the Agent Client Protocol."""
