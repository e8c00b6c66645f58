"""The commands that set Orbit up: models, diagnosis, trust and the background processes."""

from argparse import Namespace
from dataclasses import asdict

from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.core import folders
from orbit_lsp.core.service import stop_all
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.models.choice import fetch, model_file
from orbit_lsp.models.hub import catalogue
from orbit_lsp.runs import tuning
from orbit_lsp.runs.orbit import Orbit


async def model(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    return await (
        _pull(orbit, arguments.name, terminal) if arguments.action == "pull" else _list(terminal)
    )


async def _pull(orbit: Orbit, name: str | None, terminal: Terminal) -> int:
    settings = orbit.settings(terminal.show)
    chosen = None if settings.base_url else settings.model
    name = name or chosen or catalogue.ranked()[0].name
    file = await fetch(name, terminal.choose if terminal.interactive else None, terminal.show)
    if settings.base_url or file != model_file(settings):
        terminal.note(
            f'To use it, set ORBIT_MODEL, or model = "{name}" in {folders.config_file()}.'
        )
    elif not tuning.calibration_in_use(settings):
        terminal.note(tuning.INVITATION)
    terminal.result({"path": str(file)}, str(file))
    return 0


async def _list(terminal: Terminal) -> int:
    fitting = catalogue.ranked()
    rows, lines = [], [f"{'':<20}{'download':>9}{'memory':>8}"]
    for entry in catalogue.CATALOGUE:
        present, fits, best = entry.path.exists(), entry in fitting, entry is fitting[0]
        rows.append(asdict(entry) | {"present": present, "fits": fits, "best": best})
        marks = {"downloaded": present, "best for this machine": best, "too large": not fits}
        sizes = f"{entry.download_gb:>6g} GB{entry.memory_gb:>5} GB"
        lines.append(f"{entry.name:<20}{sizes}  {', '.join(filter(marks.get, marks))}".rstrip())
    terminal.result({"models": rows}, "\n".join(lines))
    return 0


async def tune(orbit: Orbit, _: Namespace, terminal: Terminal) -> int:
    found = await tuning.tune(orbit.settings(terminal.show), terminal.show)
    lines = [f"{'Tried':<32}Time, against the default"]
    for trial in found.trials:
        drift = "" if trial.drift is None else f"  drift {trial.drift:.3f}"
        lines.append(f"{trial.name:<32}{trial.ratio:.2f}x{drift}{'  chosen' * trial.chosen}")
    lines += ["", *tuning.summary_of(found), *filter(None, [found.advice])]
    terminal.result(found.model_dump(mode="json"), "\n".join(lines))
    return 0


async def doctor(orbit: Orbit, _: Namespace, terminal: Terminal) -> int:
    from orbit_lsp.runs.doctor import examine

    findings = await examine(orbit)
    lines = [f"{item.level:<5} {item.message}" for item in findings]
    terminal.result({"findings": list(map(asdict, findings))}, "\n".join(lines))
    return 2 if any(item.level == "fault" for item in findings) else 0


async def trust(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    set_trusted(orbit.root, trusted := not arguments.revoke)
    said = f"{orbit.root} is {'trusted' if trusted else 'no longer trusted'}."
    terminal.result({"workspace": str(orbit.root), "trusted": trusted}, said)
    return 0


async def stop(_: Orbit, __: Namespace, terminal: Terminal) -> int:
    stopped = await stop_all()
    terminal.result({"stopped": stopped}, "Stopped." if stopped else "Nothing was running.")
    return 0
