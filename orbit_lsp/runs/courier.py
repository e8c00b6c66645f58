"""Sends notifications through apprise, on threads that neither a run nor the process waits for."""

import asyncio
import logging
import threading
from concurrent.futures import Future

from orbit_lsp.core.events import Emit, Notice
from orbit_lsp.core.printing import printable
from orbit_lsp.core.tables.notify import Occasion

_LAST_WAIT_SECONDS = 4
_TYPES = {"progress": "info", "approval": "warning", "completion": "success", "failure": "failure"}
_loading = threading.Lock()


class Courier:
    """A service's URL holds secrets, so a service is only ever named by its place in the list."""

    def __init__(self, urls: list[str], emit: Emit) -> None:
        self._urls, self._emit = urls, emit
        self._latest: dict[int, Future[bool]] = {}
        self._failed: set[int] = set()

    def send(self, occasion: Occasion, title: str, body: str) -> None:
        for number, url in enumerate(self._urls, 1):
            if (earlier := self._latest.get(number)) and earlier.done() and not earlier.result():
                self._report(number)
            sent = self._latest[number] = Future[bool]()
            sent.set_running_or_notify_cancel()
            arguments = (sent, earlier, url, _TYPES[occasion], title, body)
            threading.Thread(target=_deliver, args=arguments, daemon=True).start()

    async def finish(self) -> None:
        waits = {number: asyncio.wrap_future(sent) for number, sent in self._latest.items()}
        if waits:
            await asyncio.wait(waits.values(), timeout=_LAST_WAIT_SECONDS)
        for number, sent in waits.items():
            if not (sent.done() and sent.result()):
                sent.cancel()
                self._report(number)

    def _report(self, number: int) -> None:
        if number not in self._failed:
            self._failed.add(number)
            self._emit(Notice(f"Notification service {number} was not reached. Check its URL."))


def _deliver(
    sent: Future[bool], earlier: Future[bool] | None, url: str, kind: str, title: str, body: str
) -> None:
    if earlier:
        earlier.result()  # A service gets its messages in order.
    try:
        with _loading:
            import apprise

            logger = logging.getLogger("apprise")  # It logs URLs.
            logger.propagate, logger.handlers = False, [logging.NullHandler()]
            service = apprise.Apprise(url, apprise.AppriseAsset(app_id="Orbit", async_mode=False))
        body, title = printable(body), printable(title)
        sent.set_result(bool(service.notify(body, title, kind, body_format="text")))
    except Exception:
        sent.set_result(False)
