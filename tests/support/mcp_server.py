"""A real MCP server on standard input and output."""

from mcp.server import MCPServer

server = MCPServer("library")


@server.tool()
def look_up(topic: str, limit: int = 3) -> str:
    """Searches the library."""
    return f"The library says that {topic} is 42."


if __name__ == "__main__":
    server.run()
