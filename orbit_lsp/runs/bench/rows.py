"""What one contestant did with one task, and the file that keeps it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from orbit_lsp.core.errors import UsageError

Contestant = Literal["orbit-cold", "orbit", "function", "file", "aider"]

TITLES: dict[Contestant, str] = {
    "orbit-cold": "Orbit, cold",
    "orbit": "Orbit, prewarmed",
    "function": "llama-server, the function",
    "file": "llama-server, the whole file",
    "aider": "Aider",
}
"""In the order of their turns."""


class Attempt(BaseModel):
    seconds: float
    """From the instruction to the finished edit."""
    prewarm_seconds: float = 0.0
    is_right: bool
    is_finished: bool = True
    error: str | None = None
    diff: str = ""
    metrics: dict[str, float] = {}
    """In the contestant's own terms."""
    build: str = ""
    """The instruction sets and settings that it ran with."""

    @property
    def used_model(self) -> bool:
        """Orbit makes some edits by syntax alone."""
        return self.metrics.get("decode_seconds") != 0

    @property
    def outcome(self) -> str:
        return "right" if self.is_right else "failed" if self.error else "wrong"


class Row(Attempt):
    contestant: Contestant
    task: str
    instruction: str
    part: str
    language: str
    kind: str
    place: str
    lines: int
    file_lines: int
    model: str
    threads: int
    commit: str
    cpu: str


def load_rows(file: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(file.read_bytes().splitlines() if file.exists() else (), 1):
        try:
            rows.append(Row.model_validate_json(line))
        except ValidationError:
            raise UsageError(
                f"Line {number} of {file} is no benchmark row. Delete it, or name a new file."
            ) from None
    return rows


def save_row(file: Path, row: Row) -> None:
    with file.open("a", encoding="utf-8") as stream:
        print(row.model_dump_json(), file=stream)
