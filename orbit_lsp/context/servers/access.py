"""Signing in to a server over HTTP. The library does discovery, registration, PKCE and refresh.

Its tokens lie encrypted in the data folder, and the key to them is one of the stored keys.
"""

import asyncio
import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING

from orbit_lsp.core import folders
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.keys import forget_key, store_key, stored_key, stored_keys
from orbit_lsp.core.tables.mcp import McpServer

if TYPE_CHECKING:
    import httpx2
    from mcp.client.oauth import UserAuth

SIGN_IN = "sign-in-"
"""How the stored key of a sign-in is named. No variable is."""

_SIGN_IN_SECONDS = 30


def is_signed_in(server: McpServer) -> bool:
    return _name(server) in stored_keys()


async def signed_in_as(server: McpServer) -> "UserAuth":
    """It refreshes its token, but never opens a browser."""
    return _user(server, await asyncio.to_thread(stored_key, _name(server)))


async def sign_in(server: McpServer) -> None:
    """Print an address, open it in the browser, and wait on loopback for the user's consent."""
    from mcp.client.oauth import authorize_in_browser

    old = stored_key(_name(server))
    key = old or token_hex(32)
    try:
        with _faults("Signing in"):
            await authorize_in_browser(_user(server, key))
        store_key(_name(server), key)
    except BaseException:
        if not old:
            shutil.rmtree(_folder(server), ignore_errors=True)
        raise


async def sign_out(server: McpServer) -> bool:
    """Delete the tokens. True if the server also revoked them."""
    with _faults("Signing out"):
        is_revoked = await (await signed_in_as(server)).delete_tokens()
    forget_key(_name(server))
    shutil.rmtree(_folder(server), ignore_errors=True)
    return is_revoked


def http_client(url: str, timeout: float | None) -> "httpx2.AsyncClient":
    import httpx2

    from orbit_lsp.models.http.transport import is_loopback

    # A proxy would take a local request off the machine.
    return httpx2.AsyncClient(timeout=timeout, trust_env=not is_loopback(url))


def _user(server: McpServer, key: str | None) -> "UserAuth":
    from mcp.client import oauth

    assert server.url
    app = oauth.OAuthApp(
        "Orbit",
        store=oauth.FileOAuthStore(_folder(server), encryption_key=key)
        if key
        else oauth.InMemoryOAuthStore(),
        server_settings={server.url: oauth.ServerSettings(scopes=server.scopes)},
        http_client_factory=partial(http_client, server.url, _SIGN_IN_SECONDS),
    )
    return app.auth(server.url, user_id="local")


@contextmanager
def _faults(what: str) -> Iterator[None]:
    from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

    try:
        yield
    except PreRegistrationRequiredError:
        raise OrbitError(
            "The server registers no new clients. Get a token from it, and set api_key_env."
        ) from None
    except OAuthError as error:
        raise OrbitError(f"{what} failed: {str(error).rstrip('.')}.") from None


def _name(server: McpServer) -> str:
    """Tokens belong to an address, whatever the settings call it."""
    return SIGN_IN + hashlib.sha256(str(server.url).encode()).hexdigest()[:12]


def _folder(server: McpServer) -> Path:
    return folders.data() / _name(server)
