"""Fits a script into 60 to 90 seconds. Voices differ in pace, so each passage is measured."""

import io
import wave
from dataclasses import dataclass

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.reports.script import FILLER, Passage
from orbit_lsp.reports.voices import Clip, Voice

_SHORTEST, _ENOUGH, _LONGEST = 62.0, 74.0, 88.0
_PAUSE, _LONGEST_PAUSE = 0.45, 2.5
_LETTERS_A_SECOND = 16


@dataclass(frozen=True)
class Narration:
    sound: bytes
    transcript: str


async def narrate(script: list[Passage], voice: Voice) -> Narration:
    waiting = sorted(range(len(script)), key=lambda number: script[number].rank)
    spoken: dict[int, Clip] = {}
    seconds = 0.0
    while batch := _next_batch(script, waiting, seconds):
        del waiting[: len(batch)]
        for number, clip in zip(batch, await voice([script[n].text for n in batch]), strict=True):
            if seconds + clip.seconds + _PAUSE <= _LONGEST:
                spoken[number] = clip
                seconds += clip.seconds + _PAUSE
    pause = _PAUSE + max(_SHORTEST - seconds, 0) / max(len(spoken), 1)
    if pause > _LONGEST_PAUSE:
        raise OrbitError("The voice is far too fast or too slow for 60 to 90 s. Try another.")
    order = sorted(spoken)
    transcript = "".join(f"{script[number].text}\n" for number in order)
    return Narration(_joined([spoken[number] for number in order], pause), transcript)


def _next_batch(script: list[Passage], waiting: list[int], seconds: float) -> list[int]:
    """As many of the passages that matter most as are likely to fill the time."""
    batch: list[int] = []
    for number in waiting:
        rank = script[number].rank
        if seconds >= (_SHORTEST if rank >= FILLER else _ENOUGH if rank > 2 else _LONGEST - 3):
            break
        if rank >= FILLER and batch and script[batch[0]].rank < FILLER:
            break  # Only a measurement can tell that it is needed.
        batch.append(number)
        seconds += len(script[number].text) / _LETTERS_A_SECOND + _PAUSE
    return batch


def _joined(clips: list[Clip], pause: float) -> bytes:
    if len(forms := {(clip.channels, clip.width, clip.rate) for clip in clips}) > 1:
        raise OrbitError("The voice changed its sound format midway. Try another.")
    channels, width, rate = forms.pop()
    silence = (b"\x80" if width == 1 else b"\0") * (round(pause * rate) * channels * width)
    with wave.open(whole := io.BytesIO(), "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        file.writeframes(b"".join(clip.frames + silence for clip in clips))
    return whole.getvalue()
