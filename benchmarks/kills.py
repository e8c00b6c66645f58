"""Kills Orbit as it applies or undoes a change: `python benchmarks/kills.py --rows kills.jsonl`.

A forked process stores a run, and writes a change that edits, creates, moves and deletes files. It
gets SIGKILL at a random moment, and every other time so does the process that then recovers. After
that the files must be all old or all new, as the run says, and the stores must be whole.

With `--each-step`, the kills come before each operation on a file or a store in turn.
"""

import argparse
import contextlib
import itertools
import json
import logging
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock  # noqa: F401  Orbit imports it when it writes, which each fork would repeat.

from orbit_lsp.core import folders
from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.events import Result
from orbit_lsp.runs.history import History
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.deltas import deltas_of
from orbit_lsp.workspace.text import encode

Kill = Callable[[Callable[[], None]], bool]
"""Does some work in another process, and says whether that was killed before its end."""

_STEPS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "sqlite3.connect"}


def change_with(edits: int) -> Change:
    text = "".join(f"value_{n} = {n}\n" for n in range(400))
    return (
        FileChange("run.sh", "caf\udce9\r\nold\r\n", "caf\udce9\r\nnew\r\n"),
        FileChange("linked.py", text * 40, "import os\n" + text * 40),
        FileChange("made/deep/new.py", None, text),
        FileChange("emptied/gone.py", text, None, mode=0o600),
        FileChange("made/moved.py", text, text + "moved = True\n", "from.py"),
        *(FileChange(f"pkg/m{n}.py", text, text.replace("= 7\n", "= 0\n")) for n in range(edits)),
    )


def lay_out(root: Path, change: Change, *, is_new: bool) -> None:
    for file in change:
        path, text = (file.path, file.after) if is_new else (file.old_path, file.before)
        if text is not None:
            (place := root / path).parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(encode(text))
            place.chmod(file.mode or (0o750 if path.endswith(".sh") else place.stat().st_mode))
    (root / "twin.py").hardlink_to(root / "linked.py")
    (root / "pointer.sh").symlink_to("run.sh")


def state_of(root: Path) -> dict[str, object]:
    return {
        str(path.relative_to(root)): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in root.rglob("*")
    }


@contextlib.contextmanager
def history_of(root: Path) -> Iterator[History]:
    """A connection to SQLite must not cross a fork."""
    with contextlib.closing((history := History(root)).store):
        yield history


def trial(change: Change, is_undo: bool, kill: Kill, kill_again: Kill | None) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        os.environ["ORBIT_HOME"], root = str(folder / "home"), folder / "work"
        for name, is_new in (("old", False), ("new", True), ("work", is_undo)):
            lay_out(folder / name, change, is_new=is_new)
        states = {name: state_of(folder / name) for name in ("old", "new")}
        with history_of(root) as history:
            result = Result(id="change", status="completed", applied=is_undo)
            history.store.save(Record("refactor", "Change it", result, deltas_of(change)))
            history.memory.add("Keep this rule.")

        def work() -> None:
            history = History(root)
            history.store.save(Record("ask", "Why?", Result(id="other", status="running")))
            history.store.keep("other", "before", "pytest", "1 passed")
            (history.undo if is_undo else history.apply)("change")

        def recover() -> None:
            History(root)

        is_killed = kill(work)
        left = [entry.suffix[1:] for entry in folders.data().glob("journal/*.*")]
        row = {"killed": is_killed, "undo": is_undo, "phase": left[0] if left else "outside"}
        row["recovery_killed"] = bool(left and kill_again and kill_again(recover))
        return row | {"fault": fault_in(root, states)}


def fault_in(root: Path, states: dict[str, dict[str, object]]) -> str | None:
    with history_of(root) as history:
        is_applied = history.find("change").result.applied
        if state_of(root) != states["new" if is_applied else "old"]:
            return f"the files are not all {'new' if is_applied else 'old'}"
        if list(folders.data().glob("journal/*.*")):
            return "the journal is left"
        for file in folders.data().glob("*.sqlite"):
            with contextlib.closing(sqlite3.connect(file)) as database:
                if database.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                    return f"{file.name} is damaged"
        outputs = set(map(history.store.output, history.store.evidence("other")))
        if outputs - {"1 passed"} or history.memory.entries()[-1].text != "Keep this rule.":
            return "a store has lost something"
        if any(record.result.status == "running" for record in history.recent(2)):
            return "a dead run counts as running"
        (history.undo if is_applied else history.apply)("change")
        return None if state_of(root) == states["old" if is_applied else "new"] else "no way back"


def forked(work: Callable[[], None], meanwhile: Callable[[int], None]) -> bool:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writing, b".")
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.read(reading, 1)
    meanwhile(child)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.close(reading)
    os.close(writing)
    if status > 0:
        sys.exit("The work failed by itself.")
    return status == -signal.SIGKILL


def after(seconds: float) -> Kill:
    def kill(child: int) -> None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)

    return lambda work: forked(work, kill)


def at_step(number: int) -> Kill:
    def doomed(work: Callable[[], None]) -> None:
        steps = itertools.count()

        def count(event: str, _: object) -> None:
            if event in _STEPS and next(steps) == number:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        work()

    return lambda work: forked(lambda: doomed(work), lambda _: None)


def at_random(change: Change, seed: int, done: int) -> Iterator[dict[str, object]]:
    """The span that a moment is drawn from follows the machine's speed, to cover all the work.

    A trial whose work ends before its kill is checked too, but does not count.
    """
    span = 0.1
    for number in itertools.count(done):
        chance = random.Random(f"{seed} {number}")
        again = after(chance.uniform(0, span / 4)) if chance.random() < 0.5 else None
        yield (row := trial(change, bool(number % 2), after(chance.uniform(0, span)), again))
        span *= 1.1 if row["killed"] else 0.7


def at_each_step(change: Change, seed: int) -> Iterator[dict[str, object]]:
    chance = random.Random(seed)
    for step in itertools.count():
        again = at_step(chance.randrange(40)) if chance.random() < 0.5 else None
        yield (row := trial(change, chance.random() < 0.5, at_step(step), again))
        if not row["killed"]:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--edits", type=int, default=25, help="files to edit, beside five others")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each-step", action="store_true")
    parser.add_argument("--rows", type=Path, default=Path(os.devnull), help="a file to resume from")
    options = parser.parse_args()
    logging.disable()
    change = change_with(options.edits)
    with options.rows.open("a+", encoding="utf-8") as saved:
        saved.seek(0)
        rows = list(map(json.loads, saved))
        trials = (
            at_each_step(change, options.seed)
            if options.each_step
            else at_random(change, options.seed, len(rows))
        )
        while sum(row["killed"] for row in rows) < options.kills and (row := next(trials, None)):
            rows.append(row)
            print(json.dumps(row), file=saved, flush=True)
    killed = [row for row in rows if row["killed"]]
    faults = Counter(row["fault"] for row in rows if row["fault"])
    summary = {
        "kills": len(killed),
        "phases": Counter(row["phase"] for row in killed),
        "recoveries_killed": sum(row["recovery_killed"] for row in killed),
        "faults": faults,
    }
    print(json.dumps(summary))
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
