"""The state of things, found without starting anything."""

from typing import Any

from orbit_lsp.core.events import Emit
from orbit_lsp.core.settings import is_trusted
from orbit_lsp.models.host.client import host_service
from orbit_lsp.models.hub import catalogue
from orbit_lsp.runs.crew import Worker, worker_named
from orbit_lsp.runs.orbit import Orbit


async def current_status(orbit: Orbit, emit: Emit | None = None) -> dict[str, Any]:
    settings = orbit.settings(emit)
    workers = {name: _describe(worker_named(name, settings)) for name in settings.workers}
    recent = [record.result for record in orbit.history.recent(20)]
    return {
        "workspace": str(orbit.root),
        "trusted": is_trusted(orbit.root),
        "model": workers[settings.workers[0]],
        "workers": workers,
        "completion": settings.completes,
        "host": await host_service().call_if_running("status"),
        "running": [result.id for result in recent if result.status == "running"],
        "last": recent[0].model_dump(include={"id", "status", "metrics"}) if recent else None,
    }


def _describe(worker: Worker) -> str | None:
    settings = worker.settings
    if worker.agent:
        return f"the agent {worker.agent.command[0]}"
    if settings.base_url:
        return f"{settings.model or 'the model'} at {settings.base_url.rpartition('@')[2]}"
    return settings.model or ((entry := catalogue.best_present()) and entry.name) or None
