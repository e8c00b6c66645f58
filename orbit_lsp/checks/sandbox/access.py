"""What a check may see of this machine: toolchains and a few variables, and no credentials."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from orbit_lsp.core import system
from orbit_lsp.core.settings import SandboxSettings
from orbit_lsp.workspace.languages import language_of
from orbit_lsp.workspace.listing import holds_home

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/sys")

# Each folder is named below the level at which its tool keeps tokens.
_IN_HOME = """
    .pyenv .rbenv .nvm .volta/tools .asdf .sdkman .rustup .bun/install .local/lib go/pkg/mod
    .cargo/bin .cargo/registry .cargo/git .cargo/config.toml .m2/repository .gradle/caches
    .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/pipx
    .local/share/mise/installs .local/share/virtualenvs .cache/pypoetry/virtualenvs .tool-versions
""".split()  # noqa: SIM905
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "GOROOT", "GOMODCACHE", "JAVA_HOME")
_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(ROOT|VERSION)"
    r"|GOPATH|GOFLAGS|CGO_ENABLED|CARGO_HOME|RUSTUP_(HOME|TOOLCHAIN)|RUSTFLAGS|CC|CXX|"
    + "|".join(_SEARCH_PATHS)
)
_ON_WINDOWS = re.compile(r"SYSTEM(ROOT|DRIVE)|COMSPEC|PATHEXT|TE?MP|USERPROFILE|(LOCAL)?APPDATA")
_FIXED = {"NO_COLOR": "1", "TERM": "dumb", "CARGO_NET_OFFLINE": "true", "UV_NO_SYNC": "1"}


def environment(settings: SandboxSettings) -> dict[str, str]:
    kept = {k: v for k, v in os.environ.items() if _VARIABLES.fullmatch(k) or k in settings.env}
    if system.IS_WINDOWS:  # Without these, a program there cannot even open a socket.
        kept |= {k: v for k, v in os.environ.items() if _ON_WINDOWS.fullmatch(k)}
    # Go names the tests that pass only when it is verbose.
    return _FIXED | kept | {"GOFLAGS": f"-v {kept.get('GOFLAGS', '')}".strip()}


def opened(root: Path, names: list[str]) -> list[Path]:
    """The paths that a setting names."""
    paths = ((root / os.path.expanduser(name)).resolve() for name in names)  # noqa: PTH111 (never raises)
    return [path for path in paths if path.exists()]


def toolchains(root: Path, command: str, environments: list[Path]) -> list[Path]:
    """What `command` needs to read beyond the system's folders. `environments` are virtual ones."""
    found = {Path.home() / name for name in _IN_HOME}
    found.update(folder / "node_modules" for folder in root.parents)
    programs = {Path(name) for name in os.get_exec_path()} | {env / "bin" for env in environments}
    for name in _SEARCH_PATHS:
        given = [os.getenv(name, ""), *re.findall(rf"\b{name}=['\"]?([^\s'\"]+)", command)]
        found.update(map(Path, os.pathsep.join(given).split(os.pathsep)))
    for word in set(re.findall(r"[^\s'\";&|()=<>]+", command)[:200]):
        if program := shutil.which(root / word if "/" in word else word):
            found.add(Path(program))
            programs |= {p.parent for p in _links(Path(program)) if p.parent.name == "bin"}
        elif language_of(word) or word.endswith(".sh"):
            found.add(Path(word))
    # A virtual environment's Python is a link into the installation that it was made from.
    programs |= {step.parent for folder in programs for step in _links(folder / "python")}
    found.update(map(_installation, programs))
    found |= {path.resolve() for path in found if path.is_absolute()}
    return outermost([path for path in found if _is_shareable(path, root)])


def outermost(paths: list[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not kept or not path.is_relative_to(kept[-1]):
            kept.append(path)
    return kept


def _links(path: Path) -> Iterator[Path]:
    """Each step from a link to its file."""
    for _ in range(8):
        yield path
        if not os.path.islink(path):  # noqa: PTH114 (never raises)
            return
        path = Path(os.path.normpath(path.parent / path.readlink()))


def _installation(programs: Path) -> Path:
    """A folder of programs, with the libraries beside it if it heads an installation."""
    prefix = programs.parent
    installed = any(os.path.exists(prefix / name) for name in ("lib", "pkg"))  # noqa: PTH110
    personal = holds_home(prefix) or prefix == Path.home() / ".local"
    is_project = os.path.exists(prefix / ".git") and not os.path.exists(prefix / "Cellar")  # noqa: PTH110
    return (
        prefix
        if programs.name == "bin" and installed and not (personal or is_project)
        else programs
    )


def _is_shareable(path: Path, root: Path) -> bool:
    return (
        path.is_absolute()
        and os.path.exists(path)  # noqa: PTH110
        and not any(map(path.is_relative_to, (str(root), *SYSTEM)))
        and not holds_home(path)
        and path != Path(tempfile.gettempdir())
    )
