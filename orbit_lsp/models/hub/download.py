"""Fetches files from the Hugging Face hub. Its own client starts a broken download over."""

import asyncio
import hashlib
import os
import re
import shutil
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2
import huggingface_hub

from orbit_lsp.core.errors import OrbitError, Unavailable
from orbit_lsp.core.events import Emit, Progress

_RETRIES = 4
_WORTH_TELLING = 5_000_000


class Repository:
    def __init__(self, name: str, client: httpx2.AsyncClient) -> None:
        self._name = name
        self._client = client
        self._endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        self._revision = "main"
        self._reached = 0
        """How much of the present file has arrived."""

    @staticmethod
    def client() -> httpx2.AsyncClient:
        # A compressed body would make byte ranges meaningless.
        headers = {"Accept-Encoding": "identity"}
        if token := huggingface_hub.get_token():
            headers["Authorization"] = f"Bearer {token}"
        timeout = float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", 60))
        return httpx2.AsyncClient(headers=headers, timeout=timeout, follow_redirects=True)

    async def files(self) -> list[str]:
        """Also pins the revision, so that later downloads belong together."""
        info = await self._json(f"{self._endpoint}/api/models/{self._name}")
        self._revision = info.get("sha", "main")
        return [entry["rfilename"] for entry in info.get("siblings", [])]

    async def read_json(self, file: str) -> Any:
        return await self._json(self._url(file))

    async def download(self, file: str, target: Path, emit: Emit) -> None:
        if target.exists():
            return None
        cached = huggingface_hub.try_to_load_from_cache(self._name, file, revision=self._revision)
        if isinstance(cached, str):
            target.unlink(missing_ok=True)
            target.symlink_to(cached)
            return None
        failures = furthest = self._reached = 0
        while True:
            try:
                return await self._resume(file, target, emit)
            except httpx2.TransportError as error:
                # Gigabytes over a poor line break often, so only breaks that gain nothing count.
                failures = 0 if self._reached > furthest else failures + 1
                furthest = max(furthest, self._reached)
                if failures > _RETRIES:
                    raise self._offline(error) from None

    async def _resume(self, file: str, target: Path, emit: Emit) -> None:
        head = await self._client.head(self._url(file), follow_redirects=False)
        # A redirect's own length is not the file's, and only a large file's gives that.
        if head.is_redirect and "x-linked-size" not in head.headers:
            head = await self._client.head(self._url(file))
        self._check(head)
        # For a large file the tag is its SHA-256. It names the part, so versions never mix.
        tag = re.sub(r"\W", "", head.headers.get("x-linked-etag", head.headers.get("etag", "")))
        size = int(head.headers.get("x-linked-size", head.headers.get("content-length", 0)))
        part = target.with_name(f"{target.name}.{tag[:16]}.part")
        part.touch()
        done = part.stat().st_size
        if size - done > shutil.disk_usage(part).free:
            raise OrbitError(f"{file} needs {size / 1e9:.1f} GB. Make room in {target.parent}.")
        if not size or done < size:
            await self._append(file, part, size, emit)
        if len(tag) == 64 and await asyncio.to_thread(_sha256, part) != tag:
            part.unlink()
            raise OrbitError(f"{file} arrived damaged and was removed. Try again.")
        part.replace(target)

    async def _append(self, file: str, part: Path, size: int, emit: Emit) -> None:
        done = part.stat().st_size
        headers = {"Range": f"bytes={done}-"} if done and size else {}
        async with self._client.stream("GET", self._url(file), headers=headers) as response:
            self._check(response)
            told = 0.0
            with part.open("ab" if response.status_code == 206 else "wb") as stream:
                async for piece in response.aiter_bytes():
                    stream.write(piece)
                    self._reached = stream.tell()
                    if size > _WORTH_TELLING and time.monotonic() - told > 0.25:
                        told = time.monotonic()
                        emit(
                            Progress(
                                f"Downloading {file} ({size / 1e6:,.0f} MB)", stream.tell() / size
                            )
                        )

    async def _json(self, url: str) -> Any:
        try:
            self._check(response := await self._client.get(url))
            return response.json()
        except httpx2.TransportError as error:
            raise self._offline(error) from None
        except ValueError:
            raise OrbitError(
                f"{self._endpoint} did not answer as a model hub does. "
                "Sign in to your network if it asks for that, or check HF_ENDPOINT."
            ) from None

    def _url(self, file: str) -> str:
        return f"{self._endpoint}/{self._name}/resolve/{self._revision}/{quote(file)}"

    def _check(self, response: httpx2.Response) -> None:
        if response.status_code in (401, 403, 404, 451):
            raise Unavailable(
                f"The hub refused {self._name} (HTTP {response.status_code}): "
                "it may be gated, blocked here, or misspelt."
            )
        if response.is_error:
            raise OrbitError(f"The hub answered HTTP {response.status_code}. Try again later.")

    def _offline(self, error: Exception) -> OrbitError:
        return OrbitError(
            f"Cannot download {self._name} ({error or type(error).__name__}). "
            "Check the network and try again: the download resumes."
        )


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
