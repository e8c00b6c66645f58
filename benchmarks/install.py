"""Installs Orbit as users do, and edits with each: `python benchmarks/install.py GGUF ROWS.jsonl`.

It installs the last commit as a wheel and as a git URL, with pip, pipx and uv. The last two must be
on the PATH. The installers' own variables, such as PIP_FIND_LINKS and UV_FIND_LINKS, can spare them
compiling llama.cpp. Each edit runs under strace, in a network namespace with no way out.
Installers named after ROWS.jsonl are the only ones tried.
"""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
CODE = "def total(prices):\n    result = 0\n    for price in prices:\n        result += price\n"
CODE += "    return result\n"


def run(*command: str | Path, **options: object) -> str:
    return subprocess.check_output(command, text=True, **options)


def source_of(kind: str, folder: Path) -> str:
    if kind == "git":
        return f"git+{REPOSITORY.as_uri()}"
    run("git", "clone", "--quiet", REPOSITORY, folder / "clone")
    run("uv", "build", "--quiet", "--out-dir", folder / "dist", folder / "clone")
    return str(next(folder.glob("dist/*.whl")))


def install(installer: str, source: str, folder: Path) -> Path:
    programs = folder / "env" / "bin"
    if installer == "pip":
        run(sys.executable, "-m", "venv", folder / "env")
        run(programs / "pip", "install", "--quiet", source)
    elif installer == "pipx":
        places = {"PIPX_HOME": str(folder / "tools"), "PIPX_BIN_DIR": str(programs)}
        run("pipx", "install", "-q", "--python", sys.executable, source, env=os.environ | places)
    else:
        places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(programs)}
        run("uv", "tool", "install", "-q", "-p", sys.executable, source, env=os.environ | places)
    return programs / "orbit"


def edit(orbit: Path, model: Path, folder: Path) -> dict[str, object]:
    (project := folder / "project").mkdir()
    (project / "cart.py").write_text(CODE)
    script = '"$0" edit cart.py::total "Use the built-in sum" --apply --json; "$0" stop >&2'
    sealed = ["unshare", "--net", "--map-root-user", "strace", "-f", "--seccomp-bpf"]
    sealed += ["-o", str(folder / "calls"), "-e", "connect,sendto,sendmsg"]
    env = os.environ | {"ORBIT_HOME": str(folder / "home"), "ORBIT_MODEL": str(model)}
    result = json.loads(run(*sealed, "sh", "-c", script, orbit, cwd=project, env=env))
    names: dict[str, object] = {}
    exec(text := (project / "cart.py").read_text(), names)
    return {
        "version": run(orbit, "--version").strip(),
        "status": result["status"],
        "right": "sum(" in text and names["total"]([1, 2, 4]) == 7,
        "network_calls": len(re.findall("AF_INET", (folder / "calls").read_text())),
    }


def main(model: Path, rows: Path, installers: list[str]) -> None:
    rows.touch()
    done = {(row["installer"], row["source"]) for row in map(json.loads, rows.open())}
    for installer, kind in itertools.product(installers, ("wheel", "git")):
        if (installer, kind) not in done:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                orbit = install(installer, source_of(kind, folder), folder)
                row = {"installer": installer, "source": kind} | edit(orbit, model, folder)
            with rows.open("a") as stream:
                print(json.dumps(row), file=stream)
    print(rows.read_text(), end="")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:] or ["uv", "pip", "pipx"])
