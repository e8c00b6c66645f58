"""What a user gets from the package. benchmarks/install.py installs it for real."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from orbit_lsp import __version__
from orbit_lsp.workspace.languages import _LANGUAGES
from tests.conftest import ORBIT

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "orbit_lsp"
COMPLETE = {
    "bash": """eval "$(orbit completions bash)"; COMP_LINE=$1; COMP_POINT=${#1}; COMP_WORDS=($1)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); $(complete -p orbit | grep -o '_shtab\\w*')
        printf '%s\\n' "${COMPREPLY[@]}" """,
    "fish": "orbit completions fish | source; complete -C $argv[2] | cut -f1",
    # Zsh completes only in its line editor, so one is started on a terminal of its own.
    "zsh": """zmodload zsh/zpty; zpty z zsh -f
        zpty -w z 'autoload -U compinit; compinit -Du; eval "$(orbit completions zsh)"'
        zpty -w z 'show() { print -r -- ${${(z)BUFFER}[-1]} >line; exit }; zle -N show'
        zpty -w z 'bindkey ^G show; print RE""ADY'; zpty -r z seen '*READY*'
        zpty -wn z "$1"$'\\t\\a'; while zpty -r z seen; do :; done; cat line""",
}


def test_the_wheel_holds_every_prompt_page_and_probe(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (f for f in PACKAGE.rglob("*") if f.is_file() and "__pycache__" not in f.parts)
    assert shipped == {file.relative_to(ROOT).as_posix() for file in files}


def test_the_dependencies_are_those_that_are_imported():
    modules = {f"tree_sitter_{language.package or language.name}" for language in _LANGUAGES}
    for file in PACKAGE.rglob("*.py"):
        if "probe" not in file.parts:  # Those run in the project's own Python.
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import):
                    modules.update(alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    modules.add(node.module.partition(".")[0])
    owners = packages_distributions()
    modules -= {*sys.stdlib_module_names, "orbit_lsp", "pydantic_core"}
    imported = {owners[module][0].lower().replace("_", "-") for module in modules}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["notify"]
    indirect = {"fontpkg-ibm-plex-mono", "protobuf", "sentencepiece"}
    assert {re.match(r"[\w-]+", line)[0] for line in wanted} == imported | indirect


def test_help_and_version_load_no_library(project, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    version, usage = project.cli("--version"), project.cli("--help")
    assert (version.stdout, "completions" in usage.stdout) == (f"orbit {__version__}\n", True)
    assert not re.search("shtab|pydantic|asyncio", version.stderr + usage.stderr)


@pytest.mark.parametrize("shell", COMPLETE)
def test_a_shell_completes_commands_options_and_files(project, shell, monkeypatch):
    if not shutil.which(shell) and not os.getenv("CI"):
        pytest.skip(f"{shell} is not installed")
    monkeypatch.setenv("PATH", str(Path(ORBIT).parent), prepend=":")
    monkeypatch.setenv("HOME", str(project.root))
    project.write("cart.py", "")

    def completed(line):
        command = [shell, "-c", COMPLETE[shell], "name", line]
        return subprocess.check_output(command, cwd=project.root, text=True, timeout=60).split()

    lines = ("orbit refa", "orbit edit --no-c", "orbit explain ca")
    assert list(map(completed, lines)) == [["refactor"], ["--no-check"], ["cart.py"]]


@pytest.mark.skipif(not (shutil.which("strace") or os.getenv("CI")), reason="needs strace")
def test_with_a_model_present_no_process_opens_a_network_socket(project, home, tiny_model):
    (home / "config.toml").write_text(f'model = "{tiny_model}"\nattempts = 1\n')
    project.write("a.py", "def f():\n    return 1\n")
    script = "$0 edit a.py 'Return 2' --json; $0 search f; $0 doctor; $0 model list; $0 stop"
    watch = ["strace", "-f", "--seccomp-bpf", "-o", home / "calls", "-e", "connect,sendto,sendmsg"]
    said = subprocess.check_output([*watch, "sh", "-c", script, ORBIT], cwd=project.root, text=True)
    assert re.search(r'"generated_tokens": [1-9]', said) and "a.py:1-2" in said
    families = set(re.findall(r"sa_family=(\w+)", (home / "calls").read_text()))
    assert families - {"AF_NETLINK"} == {"AF_UNIX"}
