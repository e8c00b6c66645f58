"""What all HTTP backends share: the connection, reading errors, and bounded retries."""

import asyncio
import base64
import contextlib
import ipaddress
import json
import re
import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2

from orbit_lsp.core.chat import Finish
from orbit_lsp.core.errors import Cause, OrbitError, Overflow, UsageError
from orbit_lsp.core.settings import Endpoint
from orbit_lsp.workspace.secrets import conceal

T = TypeVar("T")

_PROBE_SECONDS = 10
_LONGEST_WAIT = 30
_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|context (length|window|size)"
    r"|prompt is too long|input token count|maximum model length|too large to process"
    r"|reduce the length",
    re.I,
)
# llama-server's slots share one cache. This says that they filled it together.
_CROWDED = "Context size has been exceeded"
_NO_MODEL = re.compile(r"model \S+ not found|model is not loaded", re.I)
_BLIND = re.compile(
    r"image.{0,40}(not |un|only )supported|not (support|a) (image|vision|multimodal)", re.I
)
WITHOUT_IMAGES = "Leave the image out, or choose a vision model."
_QUOTA = re.compile(
    r"insufficient_quota|PerDay|limit: 0\b|insufficient (balance|credit)|balance is too low", re.I
)
_FINISHES: dict[str | None, Finish] = {"stop": "stop", "eos": "stop", "length": "length"}


class Transient(OrbitError):
    """A failure that may pass by itself."""

    def __init__(self, message: str, cause: Cause = "crash", wait: float | None = None) -> None:
        super().__init__(message, cause)
        self.wait = wait


class Unreachable(Transient, UsageError):
    pass


class Transport:
    def __init__(self, endpoint: Endpoint, key: str | None) -> None:
        assert endpoint.base_url
        self._endpoint = endpoint
        url = urlsplit(endpoint.base_url.rstrip("/"))
        self.name = url.netloc.rpartition("@")[2]
        self.base_url = url.geturl() + ("" if url.path else "/v1")
        self.root_url = self.base_url.removesuffix("/v1")
        self.key = key
        self.client = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {self.key}"} if self.key else None,
            # Reading a long prompt can take minutes; the session limits the whole call.
            timeout=httpx2.Timeout(None, connect=10),
            # A proxy would take a local request off the machine. A named transport uses none.
            transport=_direct(url.scheme) if is_loopback(self.base_url) else None,
        )

    async def listing(self) -> dict[str, Any]:
        """The server's list of models. A server that is loading tells nothing about itself."""
        response = await self._get(f"{self.base_url}/models")
        if response.status_code == 503:
            said = self._said(503, response.text)
            raise Unreachable(f"{said} Try again soon, or set ready_timeout to wait for it.")
        return _object_in(response)

    async def probe(self, url: str) -> dict[str, Any]:
        """The JSON object at `url`, or an empty one if the server has none there."""
        return _object_in(await self._get(url))

    async def _get(self, url: str) -> httpx2.Response:
        try:
            return await self.client.get(url, timeout=_PROBE_SECONDS)
        except httpx2.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise UsageError(
                    f"The certificate of {self.name} is not trusted. If it is your own, "
                    "set SSL_CERT_FILE to the file of its authority.",
                    "no access",
                ) from None
            raise self.unreachable() from None

    async def retrying(self, call: Callable[[], Awaitable[T]]) -> T:
        for attempt in range(self._endpoint.retries):
            try:
                return await call()
            except Transient as error:
                wait = 0.5 * 2**attempt if error.wait is None else error.wait
                if wait > _LONGEST_WAIT:
                    raise
                await asyncio.sleep(wait)
        return await call()

    def unreachable(self) -> OrbitError:
        return Unreachable(f"Cannot reach the server at {self.name}. Start it, or fix base_url.")

    def refused(self, response: httpx2.Response) -> OrbitError:
        wait = re.fullmatch(r"\d+(\.\d+)?", response.headers.get("retry-after", ""))
        return self.failure(response.status_code, response.text, float(wait[0]) if wait else None)

    def failure(self, status: int, body: str, wait: float | None = None) -> OrbitError:
        """The error for what a server said, whether as a status or inside a stream."""
        said = self._said(status, body)
        if status == 200 and (code := re.search(r'"code": ?([45]\d\d)\b', body)):
            status = int(code[1])
        if status == 413 or (status != 429 and _CROWDED not in body and _OVERFLOW.search(body)):
            return Overflow(f"{said} Choose a smaller region, or give the model more context.")
        if _BLIND.search(body):
            return UsageError(f"{said} {WITHOUT_IMAGES}")
        if status in (401, 403):
            variable = self._endpoint.api_key_env
            cure = f"Put a valid key in {variable}, or run `orbit keys set {variable}`."
            return UsageError(f"{said} {cure}", "no access")
        if status == 402 or _QUOTA.search(body):
            return OrbitError(
                f"{said} The quota is spent: add credit or choose another profile.", "quota"
            )
        if status in (404, 501) or status // 100 == 3 or _NO_MODEL.search(said):
            return UsageError(f"{said} Check the model's name and base_url.", "no access")
        if status in (408, 409, 429) or status >= 500:
            return Transient(
                f"{said} Try again later.", "rate limit" if status == 429 else "crash", wait
            )
        return OrbitError(said, "crash")

    def _said(self, status: int, body: str) -> str:
        words = body.strip()
        if message := re.search(r"""["'](?:message|error)["']:\s*((["']).+?(?<!\\)\2)""", body):
            words = message[1][1:-1]
            with contextlib.suppress(ValueError):
                words = json.loads(message[1])
        words = words.replace(self.key, "[key]") if self.key else words
        return f"{self.name} said: {conceal(words)[:300] or status}".rstrip(".") + "."


def _direct(scheme: str) -> httpx2.AsyncHTTPTransport:
    """Plain HTTP trusts no authority, and so saves the 20 ms that it takes to read them all."""
    return httpx2.AsyncHTTPTransport(
        verify=scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )


def _object_in(response: httpx2.Response) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if response.is_success and isinstance(found := response.json(), dict):
            return found
    return {}


def encoded_image(file: str) -> str:
    try:
        return base64.b64encode(Path(file).read_bytes()).decode()
    except OSError:
        raise UsageError("An image of this conversation is gone. Start a new one.") from None


def finish_of(reason: str | None) -> Finish:
    if reason == "content_filter":
        raise OrbitError(
            "The provider's content filter stopped the reply. Choose another region or model.",
            "bad output",
        )
    return _FINISHES.get(reason, "broken")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
