"""Orbit in a generated monorepo: `python -m benchmarks.monorepo FOLDER [--files 100000]`.

The files are small, and the model is the scripted server. FOLDER is made if it is missing, and each
step's row is added to FOLDER.jsonl. With over 250,000 files, the steps show the refusal.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.soak import started_with
from tests.conftest import ORBIT, QUIET_SETTINGS, Project
from tests.support.model_server import ModelServer, code

CART = "def shipping_fee(weight):\n    return weight * 2\n"
TEST = "from cart import shipping_fee\n\nassert shipping_fee(0) == 0\n"
MODULE = "def handle_{0}(order):\n    return order.total + {0}\n"
EDIT = ["edit", "cart.py::shipping_fee", "Triple the weight"]
CHECK = ["--check", f"{shlex.quote(sys.executable)} test_cart.py"]
STEPS = {
    "first search": ["search", "shipping fee"],
    "search": ["search", "handle_77777"],
    "edit": [*EDIT, "--no-check"],
    "checked edit": [*EDIT, *CHECK],
}


def generate(project: Project, files: int) -> None:
    project.write("cart.py", CART)
    project.write("test_cart.py", TEST)
    month_ago = time.time() - 30 * 86400
    for number in range(files - 2):
        name = f"team{number // 2000}/service{number // 20 % 100}/m{number}.py"
        os.utime(project.write(name, MODULE.format(number)), (month_ago, month_ago))
    project.git("init", "-q")
    project.git(
        "update-index",
        "--add",
        "--info-only",
        "--stdin",
        stdin=project.git("ls-files", "-o").encode(),
    )


def take(step: str, project: Project, home: str) -> dict[str, object]:
    def indexers_seconds() -> float:
        return sum(sum(process.cpu_times()[:4]) for process in started_with(home))

    before, started = indexers_seconds(), time.monotonic()
    command = [ORBIT, *STEPS[step], "--json"]
    front = subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE)
    result = json.load(front.stdout)
    _, _, usage = os.wait4(front.pid, 0)
    hits = [hit["symbol"] for hit in result.get("hits", [])]
    return {
        "step": step,
        "outcome": hits[0] if hits else result.get("error") or result.get("verdict"),
        "seconds": round(time.monotonic() - started, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime + indexers_seconds() - before, 1),
        "front_mb": round(usage.ru_maxrss / 1e3),
        "indexer_mb": round(sum(p.memory_info().rss for p in started_with(home)) / 1e6),
    }


def main(folder: Path, files: int) -> None:
    is_new, project, model = not folder.exists(), Project(folder), ModelServer()
    if is_new:
        generate(project, files)
    model.say(code(CART.replace("2", "3")))
    with tempfile.TemporaryDirectory() as home, folder.with_suffix(".jsonl").open("a") as rows:
        os.environ.update(ORBIT_HOME=home, ORBIT_BASE_URL=model.url, ORBIT_MODEL="scripted")
        Path(home, "config.toml").write_text(QUIET_SETTINGS)
        try:
            for step in STEPS:
                print(row := json.dumps(take(step, project, home)), flush=True)
                print(row, file=rows, flush=True)
        finally:
            project.cli("stop")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=100_000)
    options = parser.parse_args()
    main(options.folder.resolve(), options.files)
