"""The workers that the user listed, in order, and which of them are fit to work."""

import asyncio
import math
import time
from dataclasses import dataclass, field

from orbit_lsp.core.errors import Cause, OrbitError, UsageError
from orbit_lsp.core.events import Decision, Emit, Notice, Progress
from orbit_lsp.core.printing import printable
from orbit_lsp.core.settings import ModelSettings, Settings
from orbit_lsp.core.tables.agents import PRESETS, AgentSettings
from orbit_lsp.core.validation import suggest
from orbit_lsp.models.choice import Chooser, obtain_model
from orbit_lsp.models.ledger import Ledger
from orbit_lsp.models.session import Session

# How long a worker is passed over. Other causes count against it for one task only.
_REST_SECONDS: dict[Cause, float] = {
    "quota": 3600,
    "no access": 3600,
    "crash": 300,
    "stall": 300,
    "rate limit": 60,
}
_MOST_OUTAGES = 3


@dataclass(eq=False)
class Worker:
    name: str
    settings: Settings
    """The run's, with this worker's model in them."""
    agent: AgentSettings | None = None
    session: Session | None = None
    rests_until: float = 0.0
    outages: list[OrbitError] = field(default_factory=list)
    """Since it last finished something."""
    failed_at: float = 0.0
    seats: asyncio.Semaphore = field(default_factory=asyncio.Semaphore)
    """One, until the first to take it has learnt how many there are."""
    seat_count: int = 1
    starting: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self.rests_until

    @property
    def is_down(self) -> bool:
        """It is not worth asking, even with nobody else left."""
        is_hopeless = any(isinstance(error, UsageError) for error in self.outages)
        return self.is_resting and (is_hopeless or len(self.outages) >= _MOST_OUTAGES)


class Crew:
    def __init__(
        self, settings: Settings, ledger: Ledger, choose: Chooser | None, emit: Emit
    ) -> None:
        self._ledger, self._choose, self._emit = ledger, choose, emit
        self._known: dict[str, Worker] = {}
        self._started: list[Session] = []
        self.decisions: list[Decision] = []
        self.muster(settings)

    def muster(self, settings: Settings) -> None:
        def named(name: str) -> Worker:
            worker, known = worker_named(name, settings), self._known.get(name)
            if known and known.settings == worker.settings:
                return known
            self._known[name] = worker
            return worker

        self.workers = [named(name) for name in dict.fromkeys(settings.workers)]
        planners = [named(settings.planner)] if settings.planner else []
        if planners and planners[0].agent:
            raise UsageError(f"The planner must be a model, and {settings.planner} is an agent.")
        self.planners = [w for w in dict.fromkeys(planners + self.workers) if not w.agent]

    @property
    def models(self) -> str:
        """A stored reply stands for a resumed run, whoever gave it, until this changes."""
        return " ".join(w.name if w.agent else w.settings.model or "" for w in self._known.values())

    async def session(self, worker: Worker) -> Session:
        async with worker.starting:
            if not worker.session:
                model = await obtain_model(worker.settings, self._choose, self._emit)
                self._emit(Progress("Starting the model"))
                worker.session = Session(model, worker.settings, self._ledger, self.models)
                worker.session.has_relief = worker is not self.workers[-1]
                self._started.append(worker.session)
        return worker.session

    async def slots(self, worker: Worker) -> int:
        """How many tasks it can work on at once."""
        if worker.agent:
            return worker.agent.slots
        return worker.settings.slots or await (await self.session(worker)).model.slots()

    async def widen(self, worker: Worker) -> None:
        slots = await self.slots(worker)
        for _ in range(slots - worker.seat_count):
            worker.seats.release()
        worker.seat_count = slots

    def rest(self, worker: Worker, error: OrbitError, began: float = math.inf) -> None:
        """Work that `began` before the last outage has met that one, and not another."""
        if error.cause in _REST_SECONDS:
            now = time.monotonic()
            worker.rests_until = now + (error.wait or _REST_SECONDS[error.cause])
            if began > worker.failed_at or not worker.outages:
                worker.outages.append(error)
                worker.failed_at = now

    def decide(self, task: str, worker: Worker, error: OrbitError, to: Worker | None) -> None:
        assert error.cause
        self.decisions.append(
            Decision(
                at=time.time(),
                task=task,
                worker=worker.name,
                cause=error.cause,
                successor=to.name if to else None,
                detail=printable(str(error)),
            )
        )
        if to:
            self._emit(Notice(str(self.decisions[-1])))

    async def close(self) -> None:
        for session in self._started:
            await session.model.close()


def worker_named(name: str, settings: Settings) -> Worker:
    agents = PRESETS | settings.agents
    if name in settings.profiles and name != "default":
        return Worker(name, settings.model_copy(update=dict(settings.profiles[name])))
    if name == "default" or (name == "embedded" and not settings.base_url):
        return Worker(name, settings)
    if name == "embedded":
        return Worker(name, settings.model_copy(update=dict(ModelSettings())))
    if name in agents:
        return Worker(name, settings, agents[name])
    known = ["default", "embedded", *settings.profiles, *agents]
    raise UsageError(
        f"No worker is named '{name}'.{suggest(name, known)} Choose from: {', '.join(known)}."
    )
