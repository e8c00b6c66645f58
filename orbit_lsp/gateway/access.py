"""Who may ask the gateway for what: the token, passes, Host and Origin, and the tunnel."""

import contextlib
import os
import re
import secrets
import time
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from orbit_lsp.core import folders
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.gateway.bodies import read_body, respond
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.store.passes import Grant, Passes

LINK_MINUTES = 10
_PASS_SECONDS = 7 * 24 * 3600
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
# A tunnel may rewrite Host, but then it says that it has passed the request on.
_FORWARDED = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_PUBLIC = re.compile(r"/|/page/\w+\.\w+|/api/sign-in")
_FOR_ONE_RUN = re.compile(r"/api/runs/(\w+)(/(answer|apply|reject|cancel|evidence/\w+))?")


class _SignIn(BaseModel):
    secret: str


def token_file() -> Path:
    return folders.data() / "token"


def obtain_token() -> str:
    from filelock import FileLock

    if not (token := os.environ.get("ORBIT_TOKEN", "").strip()):
        with FileLock(folders.cache() / "token.lock"):
            (file := token_file()).touch(mode=0o600)
            file.chmod(0o600)
            if not (token := file.read_text().strip()):
                file.write_text(token := secrets.token_urlsafe(32))
    if not token.isascii():
        raise UsageError("The token must be ASCII, as it goes in a header. Choose another.")
    return token


class Access:
    def __init__(self, orbit: Orbit, token: str, passes: Passes) -> None:
        self._orbit, self._token, self._passes = orbit, token, passes
        self._kind = f"pass under {token}"
        """So a new token ends every pass."""

    def board_link(self) -> str:
        link = self._passes.issue(self._whole_board(LINK_MINUTES * 60))
        return f"{self._passes.board_address(self._orbit.root)}/#link={link}"

    def admit(self, request: Request) -> Grant | None:
        """What the request may see, which is nothing for the page itself. Refusals are raised."""
        path, is_remote = request.scope["path"], self._is_remote(request)
        if _PUBLIC.fullmatch(path):
            return None
        bearer = request.headers.get("authorization", "").partition(" ")[2].strip()
        given = (bearer, request.headers.get("x-api-key", ""))
        if not is_remote and any(map(self._is_token, given)):
            return self._whole_board(_PASS_SECONDS)
        grant = self._passes.find(bearer, self._kind) if path.startswith("/api/") else None
        wanted = _FOR_ONE_RUN.fullmatch(path)
        if is_remote and not wanted:
            raise HTTPException(403, "Through a tunnel, only an approval link's run is open.")
        if not grant or not self._holds(grant, is_remote):
            raise HTTPException(401, "Give the gateway's token. `orbit serve` says where it is.")
        if grant.run and not (wanted and wanted[1] == grant.run):
            raise HTTPException(403, "This link opens its own run, and nothing else.")
        return grant

    async def sign_in(self, request: Request) -> Response:
        """Trades a link or the token for a pass, so that the browser keeps neither."""
        secret = (await read_body(request, _SignIn, 1000)).secret
        is_token = self._is_token(secret)
        grant = self._whole_board(0) if is_token else self._passes.find(secret)
        is_good = grant and self._holds(grant, self._is_remote(request))
        if not (grant and is_good and (is_token or self._passes.use_up(secret))):
            raise HTTPException(401, "That link is used or has expired, or that token is wrong.")
        grant = grant if grant.run else self._whole_board(_PASS_SECONDS)
        return respond({"pass": self._passes.issue(grant, self._kind), "run": grant.run})

    def _holds(self, grant: Grant, is_remote: bool) -> bool:
        return bool(grant.run) or (not is_remote and grant.root == str(self._orbit.root))

    def _whole_board(self, seconds: float) -> Grant:
        return Grant(str(self._orbit.root), None, time.time() + seconds)

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self._token.encode())

    def _is_remote(self, request: Request) -> bool:
        """Refuses a request that a page elsewhere made, or that was meant for another host."""
        host, tunnel = request.headers.get("host", "").lower(), self._tunnel()
        is_tunnel = bool(tunnel) and host == urlsplit(tunnel).netloc
        if not (is_tunnel or _LOOPBACK.fullmatch(host)):
            raise HTTPException(403, "This gateway answers to 127.0.0.1 and localhost only.")
        is_remote = is_tunnel or any(name in request.headers for name in _FORWARDED)
        if is_remote and not tunnel:
            raise HTTPException(403, "To come through a tunnel, name it in notify.tunnel.")
        if request.headers.get("origin") not in (None, tunnel if is_remote else f"http://{host}"):
            raise HTTPException(403, "Pages of other origins may not use this gateway.")
        return is_remote

    def _tunnel(self) -> str:
        with contextlib.suppress(OrbitError, OSError):
            return (self._orbit.settings().notify.tunnel or "").rstrip("/").lower()
        return ""
