"""Speech from a program or an endpoint. Piper and espeak-ng are GPL, so they are only run."""

import asyncio
import io
import os
import shutil
import tempfile
import wave
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.settings import Endpoint
from orbit_lsp.core.tables.speech import SpeechSettings

_PATIENCE_SECONDS = 300
# Without a gap between its words, espeak-ng is much harder to follow.
_ESPEAK_PACE = "-s", "155", "-g", "2"


@dataclass(frozen=True)
class Clip:
    channels: int
    width: int
    rate: int
    frames: bytes

    @property
    def seconds(self) -> float:
        return len(self.frames) / (self.channels * self.width * self.rate)


Voice = Callable[[list[str]], Awaitable[list[Clip]]]
"""Gives a clip for each line, or raises OrbitError."""


def find_voice(settings: SpeechSettings) -> Voice:
    if (name := settings.chosen) == "endpoint":
        return partial(_endpoint, settings)
    if not (program := shutil.which(str(Path(settings.program or name).expanduser()))):
        raise OrbitError(
            f"{settings.program or name} is not installed. Install it, or name a voice in [speech]."
        )
    if name == "espeak-ng":
        return partial(_espeak, program, settings.voice or "en-us")
    if not (voice := Path(settings.voice or "").expanduser().absolute()).is_file():
        raise OrbitError(f"Piper's voice {voice} is missing. Download it, or fix speech.voice.")
    return partial(_piper, program, voice)


async def _espeak(program: str, voice: str, lines: list[str]) -> list[Clip]:
    command = [program, "-v", voice, *_ESPEAK_PACE, "-b", "1", "--stdin", "--stdout"]
    return [_clip(await _run(command, line)) for line in lines]


async def _piper(program: str, voice: Path, lines: list[str]) -> list[Clip]:
    """It loads its voice once, and writes a file for each line, named by the time."""
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "--model", str(voice), "--output_dir", folder]
        await _run([*command, "--sentence_silence", "0.25"], "\n".join(lines))
        files = sorted(Path(folder).glob("*.wav"), key=lambda file: (len(file.name), file.name))
        if len(files) != len(lines):
            raise OrbitError(f"Piper spoke {len(files)} of {len(lines)} lines. Try another voice.")
        return [_clip(file.read_bytes()) for file in files]


async def _endpoint(settings: SpeechSettings, lines: list[str]) -> list[Clip]:
    import httpx2

    from orbit_lsp.models.http.transport import Transport

    endpoint = Endpoint(base_url=settings.base_url, api_key_env=settings.api_key_env)
    transport = Transport(endpoint, endpoint.api_key)
    asked = {"model": settings.model, "voice": settings.voice or "alloy", "response_format": "wav"}

    async def speak(line: str) -> Clip:
        url, request = f"{transport.base_url}/audio/speech", asked | {"input": line}
        try:
            reply = await transport.client.post(url, json=request, timeout=_PATIENCE_SECONDS)
        except httpx2.HTTPError:
            raise transport.unreachable() from None
        if not reply.is_success:
            raise transport.refused(reply)
        return _clip(reply.content)

    async with transport.client:
        return [await transport.retrying(partial(speak, line)) for line in lines]


async def _run(command: list[str], text: str) -> bytes:
    pipe, name = asyncio.subprocess.PIPE, Path(command[0]).name
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe
        )
    except OSError as error:
        raise OrbitError(f"{name} cannot start: {error.strerror}.") from None
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            sound, said = await process.communicate(f"{text}\n".encode())
    except TimeoutError:
        raise OrbitError(f"{name} did not finish in {_PATIENCE_SECONDS} s.") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        last = os.fsdecode(said).strip().rpartition("\n")[2][:200]
        raise OrbitError(f"{name} failed: {last or process.returncode}")
    return sound


def _clip(data: bytes) -> Clip:
    """A streamed file's header overstates its length, so the frames are counted."""
    try:
        with wave.open(io.BytesIO(data)) as file:
            channels, width, rate = file.getparams()[:3]
            frames = file.readframes(len(data))
    except (wave.Error, EOFError, RuntimeError):
        frames = b""
    if not frames or not rate:
        raise OrbitError("The voice gave no PCM sound in a WAV file. Check the [speech] settings.")
    return Clip(channels, width, rate, frames[: len(frames) - len(frames) % (channels * width)])
