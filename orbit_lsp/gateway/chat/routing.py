"""Takes each chat down the user's list of workers, and remembers which of them are down."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import urlsplit

from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Emit, Notice
from orbit_lsp.core.settings import Settings
from orbit_lsp.gateway.chat.forms import Chat, Outcome, Piece
from orbit_lsp.gateway.chat.prompting import request_for
from orbit_lsp.gateway.chat.replying import reply_to, require_valid_schemas
from orbit_lsp.models.http.transport import is_loopback
from orbit_lsp.models.ledger import Ledger
from orbit_lsp.models.session import Session
from orbit_lsp.runs.crew import Worker
from orbit_lsp.runs.engine import Engine
from orbit_lsp.runs.orbit import Orbit


class Router:
    def __init__(self, orbit: Orbit, port: int, emit: Emit) -> None:
        self._orbit, self._port, self._emit = orbit, port, emit
        self._engine = orbit.engine(emit)
        self._ignored: set[str] = set()

    async def aclose(self) -> None:
        await self._engine.aclose()

    def names(self) -> list[str]:
        return [worker.name for worker in self._ready().crew.workers if self._serves(worker)]

    def ignore(self, fields: Iterable[str]) -> None:
        """Each is told of once."""
        if new := sorted({name[:40] for name in fields} - self._ignored):
            self._ignored.update(new)
            self._emit(Notice(f"These fields of a chat request have no effect: {str(new)[1:-1]}."))

    async def answer(self, chat: Chat, on_piece: Callable[[Piece], None] | None) -> Outcome:
        """Once a piece has gone to `on_piece`, no other worker takes over."""
        require_valid_schemas(chat)
        engine = self._ready().fork()
        workers = self._workers_for(chat.model, engine)
        ledger, has_spoken = Ledger(engine.settings.token_budget), False

        def on_text(text: str) -> None:
            nonlocal has_spoken
            if on_piece and text:
                has_spoken = True
                on_piece(Piece(engine.worker.name, text))

        async def turn() -> Outcome:
            worker = engine.worker
            session = Session((await engine.crew.session(worker)).model, worker.settings, ledger)
            session.has_relief = worker is not workers[-1]
            try:
                return await reply_to(chat, request, session, worker.name, on_text)
            except OrbitError as error:
                if has_spoken:
                    engine.crew.rest(worker, error)
                    error.is_final = True
                raise

        engine.crew.decisions.clear()  # Each was told as it was made.
        with tempfile.TemporaryDirectory() as folder:
            request = request_for(chat, Path(folder))
            return await engine.relay(turn, among=workers)

    def _ready(self) -> Engine:
        self._engine.reconfigure(_without_retries(self._orbit.settings(self._emit)))
        return self._engine

    def _workers_for(self, name: str, engine: Engine) -> list[Worker]:
        listed = engine.crew.workers
        named = [worker for worker in listed if worker.name == name] or listed
        if not (workers := list(filter(self._serves, named))):
            if named[0].agent:
                raise UsageError(f"{named[0].name} is an agent, and a chat needs a model.")
            raise UsageError(
                f"The worker '{named[0].name}' is this gateway itself. Start `orbit serve` "
                "without that base_url or ORBIT_BASE_URL."
            )
        if all(worker.is_resting for worker in workers):  # One of them may be back.
            for worker in workers:
                worker.rests_until, worker.outages = 0, []
        return workers

    def _serves(self, worker: Worker) -> bool:
        url = worker.settings.base_url
        is_this = url and is_loopback(url) and urlsplit(url).netloc.endswith(f":{self._port}")
        return not (worker.agent or is_this)


def _without_retries(settings: Settings) -> Settings:
    """A second try would send a reply's start twice. The next worker, or the client, tries."""
    once = {"retries": 0}
    profiles = {name: keys.model_copy(update=once) for name, keys in settings.profiles.items()}
    return settings.model_copy(update=once | {"profiles": profiles})
