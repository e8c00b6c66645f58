"""`orbit memory`."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import PurePosixPath

from orbit_lsp.cli.terminal import Terminal
from orbit_lsp.context.memory import RULES_FILE, account, rules_in
from orbit_lsp.core.errors import UsageError
from orbit_lsp.runs.orbit import Orbit


async def memory(orbit: Orbit, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.action == "add":
        entry = orbit.memory.add(" ".join(arguments.text))
        terminal.result(asdict(entry), f"Remembered as {entry.id}.")
    elif arguments.action == "list":
        _list(orbit, terminal)
    elif arguments.all or arguments.text:
        if arguments.all:
            count = await orbit.memory.forget_all()
        else:
            count = sum([await orbit.memory.forget(name) for name in arguments.text])
        terminal.result({"forgotten": count}, f"Forgot {count}.")
    else:
        raise UsageError("Give an id from `orbit memory list`, or --all.")
    return 0


def _list(orbit: Orbit, terminal: Terminal) -> None:
    entries, snapshot = orbit.memory.entries(), orbit.snapshot()
    # One may be a link, or ignored by git, and so not be among the files.
    holders = {"."} | {str(up) for path in snapshot.files() for up in PurePosixPath(path).parents}
    candidates = sorted(str(PurePosixPath(folder, RULES_FILE)) for folder in holders)
    paths = [path for path in candidates if (orbit.root / path).exists()]
    written = [{"path": path, "text": rule} for path in paths for rule in rules_in(snapshot, path)]
    lines = [f"{entry.id}  {entry.kind:<8}  {account(entry)}" for entry in entries]
    lines += [f"{rule['path']}: {rule['text']}" for rule in written]
    found = {"entries": list(map(asdict, entries)), "written": written}
    terminal.result(found, "\n".join(lines) or "Nothing is remembered yet.")
