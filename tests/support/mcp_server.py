"""Real MCP servers: one on standard input and output, and one on loopback behind OAuth."""

import contextlib
import os
import socket
import sys
import threading
import time
from secrets import token_hex

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.auth import OAuthToken
from mcp.types import CallToolResult

LIBRARY = [sys.executable, __file__]


def library(**options):
    server = MCPServer("library", log_level=None, **options)

    @server.tool()
    def look_up(topic: str, limit: int = 3) -> str:
        """Searches the library."""
        return f"The library says that {topic} is 42."

    @server.tool()
    def recite(text: str, times: int) -> str:
        return text * times

    @server.tool()
    async def ponder(query: str) -> str:
        await anyio.sleep_forever()

    @server.tool()
    def blab() -> str:
        print(said := f"Cannot log in with {os.getenv('LIBRARY_KEY')}", file=sys.stderr)
        raise ToolError(said)

    @server.tool()
    def tally() -> CallToolResult:
        return CallToolResult(content=[], structured_content={"books": 7})

    @server.resource("shelf://{topic}")
    def shelf(topic: str) -> str:
        return f"The shelf on {topic}."

    return server


class Authority:
    """The records behind the SDK's authorization endpoints, which check PKCE themselves."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued = []
        self.consents = True
        self.asked = 0
        self.url = ""

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.asked += 1
        code = token_hex(20)
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=[],
            expires_at=time.time() + 300,
            client_id=client.client_id,
        )
        answer = {"code": code} if self.consents else {"error": "access_denied"}
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(self.codes.pop(authorization_code.code).client_id)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self.issue(self.refresh.pop(refresh_token.token).client_id)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()

    def issue(self, client_id):
        access, refresh = token_hex(20), token_hex(20)
        grant = {"client_id": client_id, "scopes": [], "resource": self.url}
        self.access[access] = AccessToken(token=access, **grant)
        self.refresh[refresh] = RefreshToken(token=refresh, **grant)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


@contextlib.contextmanager
def guarded_library():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        authority, root = Authority(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        authority.url = f"{root}/mcp"
        settings = AuthSettings(
            issuer_url=root,
            resource_server_url=authority.url,
            validate_token_resource=True,
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        )
        app = library(auth_server_provider=authority, auth=settings).streamable_http_app()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield authority
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    library().run()
