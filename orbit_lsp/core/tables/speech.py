"""`[speech]`: the voice that reads a report."""

from typing import Literal, Self

from pydantic import BaseModel, model_validator

from orbit_lsp.core.tables import Url


class SpeechSettings(BaseModel, extra="forbid", frozen=True):
    """The voice that reads a [report](reports.md)."""

    engine: Literal["auto", "piper", "espeak-ng", "endpoint", "none"] = "auto"
    """`piper`, `espeak-ng`, `endpoint` or `none`. `auto` is the endpoint if there is a `base_url`,
    Piper if the voice ends in `.onnx`, and else espeak-ng."""
    program: str | None = None
    """Where Piper or espeak-ng is, if not on `PATH`."""
    voice: str | None = None
    """Piper's `.onnx` file, or a voice's name. Unset: `en-us`, or `alloy` for an endpoint."""
    base_url: Url | None = None
    """A server whose OpenAI-compatible `/audio/speech` returns WAV. It gets the narration, which
    quotes your code."""
    model: str = "tts-1"
    """That server's model."""
    api_key_env: str = "ORBIT_SPEECH_API_KEY"
    """The variable or stored key that holds that server's key."""

    @property
    def chosen(self) -> str:
        if self.engine != "auto":
            return self.engine
        if self.base_url:
            return "endpoint"
        return "piper" if (self.voice or "").endswith(".onnx") else "espeak-ng"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.engine == "endpoint" and not self.base_url:
            raise ValueError("the endpoint needs a base_url")
        if self.engine == "piper" and not self.voice:
            raise ValueError("Piper needs a voice: the path of an .onnx file")
        return self
