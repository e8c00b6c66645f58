"""Fills the small disk that it is given, then frees a page at a time until a change applies."""

import contextlib
import json
import os
import sys
from pathlib import Path

from orbit_lsp.core.change import FileChange
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.runs.history import History
from tests.support.proposals import contents, propose

PAGE = 4096
OLD = {"a.py": "old\n", "big.py": "old\n" * 3000, "linked.py": "old\n", "gone.py": "old\n"}
NEW = {"a.py": "new\n", "big.py": "new\n" * 3000, "linked.py": "new\n" * 3000, "made.py": "new\n"}


def main(disk):
    os.environ["ORBIT_HOME"] = str(disk / "home")
    (root := disk / "work").mkdir()
    for name, text in OLD.items():
        (root / name).write_text(text)
    (disk / "twin").hardlink_to(root / "linked.py")
    history = History(root)
    run = propose(history, *(FileChange(name, OLD.get(name), NEW.get(name)) for name in OLD | NEW))
    with (
        (filler := disk / "filler").open("wb", buffering=0) as stream,
        contextlib.suppress(OSError),
    ):
        while True:
            stream.write(bytes(PAGE))
    tries = []
    while not tries or tries[-1][0]:
        error = None
        try:
            history.apply(run)
        except OrbitError as refusal:
            error = str(refusal)
        now = {name: data.decode() for name, data in contents(root).items()}
        files = "old" if now == OLD else "new" if now == NEW else "mixed"
        tries.append([error, files, history.find(run).result.applied])
        os.truncate(filler, filler.stat().st_size - PAGE)
    print(json.dumps(tries))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
