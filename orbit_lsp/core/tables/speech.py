"""`[speech]`: the voice that reads a report."""

from typing import Literal, Self

from pydantic import BaseModel, model_validator

from orbit_lsp.core.tables import Url


class SpeechSettings(BaseModel, extra="forbid", frozen=True):
    engine: Literal["auto", "piper", "espeak-ng", "endpoint", "none"] = "auto"
    program: str | None = None
    """Where Piper or espeak-ng is, if not on PATH."""
    voice: str | None = None
    """Piper's .onnx file, or a name that espeak-ng or the endpoint knows."""
    base_url: Url | None = None
    model: str = "tts-1"
    api_key_env: str = "ORBIT_SPEECH_API_KEY"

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
