"""The state of things, found without starting anything."""

import contextlib
from typing import Any

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Metrics, Result
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.models.host.calibration import Calibration
from orbit_lsp.models.host.client import host_service
from orbit_lsp.models.hub import catalogue
from orbit_lsp.reports.timings import phases, timings
from orbit_lsp.runs.crew import Worker, worker_named
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.tuning import calibration_in_use, summary_of

_PHASES = {"reading": "reading the prompt", "orbit": "Orbit's own"}


async def current_status(orbit: Orbit, emit: Emit | None = None) -> dict[str, Any]:
    settings = orbit.settings(emit)
    workers = {name: _describe(worker_named(name, settings)) for name in settings.workers}
    recent = [record.result for record in orbit.history.recent(20)]
    calibration = None
    with contextlib.suppress(UsageError):  # A model that cannot be found is the doctor's to report.
        calibration = calibration_in_use(settings)
    return {
        "workspace": str(orbit.root),
        "trusted": is_trusted(orbit.root),
        "model": workers[settings.workers[0]],
        "workers": workers,
        "completion": settings.completes,
        "host": await host_service().call_if_running("status"),
        "calibration": calibration and calibration.model_dump(mode="json"),
        "running": [result.id for result in recent if result.status == "running"],
        "last": _last(recent[0]) if recent else None,
    }


def tuning_lines(status: dict[str, Any]) -> list[str]:
    return summary_of(Calibration(**status["calibration"])) if status["calibration"] else []


def time_lines(status: dict[str, Any]) -> list[str]:
    """Of the last run."""
    if not (last := status["last"]):
        return []
    times = [f"{_PHASES.get(name, name)} {s:.2f} s" for name, s in last["phases"].items() if s]
    return [timings(Metrics(**last["metrics"])), *filter(None, [", ".join(times)])]


def _last(result: Result) -> dict[str, Any]:
    return result.model_dump(include={"id", "status", "metrics"}) | {
        "phases": phases(result.metrics)
    }


def _describe(worker: Worker) -> str | None:
    settings = worker.settings
    if worker.agent:
        return f"the agent {worker.agent.command[0]}"
    if settings.base_url:
        return f"{settings.model or 'the model'} at {settings.base_url.rpartition('@')[2]}"
    return settings.model or ((entry := catalogue.best_present()) and entry.name) or None
