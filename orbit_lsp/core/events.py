"""What a run tells those who watch it, and the result it ends with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, field_serializer

from orbit_lsp.core.errors import Cause
from orbit_lsp.core.findings import Finding, Phase
from orbit_lsp.core.printing import printable

Status = Literal["queued", "running", "completed", "answered", "failed", "cancelled"]
Verdict = Literal["passed", "failed", "unchecked"]
SiteState = Literal["planned", "changed", "skipped", "failed"]
TaskState = Literal["waiting", "running", "written", "done", "skipped", "failed", "blocked"]


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float | None = None


@dataclass(frozen=True)
class Text:
    """The next piece of an answer."""

    text: str


@dataclass(frozen=True)
class Notice:
    """Something the user should read, though the run goes on."""

    message: str


@dataclass(frozen=True)
class Proposed:
    """A diff whose check is taking a while. It comes again with its verdict."""

    result: "Result"


@dataclass(frozen=True)
class Stepped:
    """A task of a plan has a new state."""

    task: "TaskReport"


@dataclass(frozen=True)
class Question:
    """The run waits for the user, who may answer from any process."""

    id: str
    text: str
    """It may quote code."""
    options: list[str]


Event = Progress | Text | Notice | Proposed | Stepped | Question
Emit = Callable[[Event], None]


class Metrics(BaseModel):
    seconds: float = 0.0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    generated_tokens: int = 0
    drafted: int = 0
    accepted: int = 0
    skipped_lines: int = 0
    check_seconds: float = 0.0
    model_seconds: float = 0.0
    wait_seconds: float = 0.0
    load_seconds: float = 0.0
    read_seconds: float = 0.0
    decode_seconds: float = 0.0


class Place(BaseModel):
    """A line that exists, counted from 1, and the words that refer to it."""

    text: str
    path: str
    line: int


class Check(BaseModel):
    """What the project's commands said of a change."""

    verdict: Verdict
    summary: str
    """A sentence that names the command and the counts, or says why nothing is known."""
    command: str | None = None
    passed: int | None = None
    failed: int | None = None
    failures: list[str] = []
    """The failing tests that are held against the change."""
    old_failures: list[str] = []
    card: str = ""
    """The first failure in a few lines."""
    evidence: str | None = None
    """The hash of the command's stored output."""


class Site(BaseModel):
    """A place that a refactor weighed, as it was before the change. Lines count from 1."""

    path: str
    line: int
    state: SiteState
    reason: str

    @field_serializer("reason", when_used="json")
    def _without_undecodable_bytes(self, text: str) -> str:
        return printable(text)


class TaskReport(BaseModel):
    """A node of a plan's graph."""

    id: str
    title: str
    after: list[str] = []
    scope: list[str] = []
    state: TaskState = "waiting"
    """What is "written" has no evidence yet. A check makes it "done"."""
    worker: str | None = None
    reason: str = ""
    checks: list[Check] = []


class Decision(BaseModel):
    """What the supervisor did about a worker's failure."""

    at: float
    task: str
    worker: str
    cause: Cause
    successor: str | None
    detail: str

    def __str__(self) -> str:
        what = f"task {self.task}" if self.task else "the work"
        then = {None: f"nobody is left for {what}", self.worker: f"{what} waits"}.get(
            self.successor, f"{self.successor} takes over {what}"
        )
        return f"{self.worker} failed ({self.cause}), so {then}. {self.detail}"


class Result(BaseModel):
    id: str
    status: Status
    answer: str | None = None
    citations: list[Place] = []
    tools: list[str] = []
    """What was looked up for the answer."""
    diff: str | None = None
    files: list[str] = []
    verdict: Verdict | None = None
    check: Check | None = None
    error: str | None = None
    bad_input: bool = False
    """The error lies in the request or the set-up."""
    plan: str | None = None
    """A refactor's plan, in the form that users edit."""
    sites: list[Site] = []
    tasks: list[TaskReport] = []
    decisions: list[Decision] = []
    summary: str | None = None
    """What was done, what is blocked and what to do next."""
    findings: list[Finding] = []
    phases: list[Phase] = []
    reports: list[str] = []
    """The files that present it."""
    pull_requests: list[str] = []
    notes: list[str] = []
    applied: bool = False
    metrics: Metrics = Metrics()

    @field_serializer("diff", "error", "plan", when_used="json-unless-none")
    def _without_undecodable_bytes(self, text: str) -> str:
        return printable(text)


class Suggestion(BaseModel):
    """Text to put at the cursor. It is empty when there is nothing to suggest."""

    text: str = ""
    replaces: int = 0
    """How many characters after the cursor it takes the place of."""
    metrics: Metrics = Metrics()


class Hit(BaseModel):
    """A place that a search found. Lines count from 1 and include both ends."""

    path: str
    symbol: str | None
    start: int
    end: int
    score: float
