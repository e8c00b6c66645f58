"""The command lines that confine a check: bubblewrap on Linux, and Seatbelt on macOS."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from orbit_lsp.checks.sandbox.access import SYSTEM
from orbit_lsp.core import folders
from orbit_lsp.core.settings import SandboxSettings

Kind = Literal["overlay", "copy", "seatbelt", "none"]
"""The first two are bubblewrap, which has overlays from version 0.11."""

_SEATBELT = "/usr/bin/sandbox-exec"
_PRIVATE = ("/etc/ssh", "/etc/ssl/private", "/etc/pip.conf", "/etc/npmrc", "/etc/environment")


@dataclass(frozen=True)
class Layout:
    root: Path
    files: Path
    """The candidate's files for an overlay, and otherwise a copy of the workspace with them."""
    readable: list[Path]
    writable: list[Path]
    borrowed: dict[str, Path] = field(default_factory=dict)
    """What a copy lacks: for each place in it, what is mounted there. The user's is read-only."""
    go_cache: Path | None = None


def find_kind(root: Path) -> Kind:
    """Found by trying: a system may forbid namespaces, and a file system overlays."""
    if sys.platform == "win32":
        return "none"
    if sys.platform == "darwin":
        return "seatbelt" if _works([_SEATBELT, "-p", "(version 1)(allow default)"]) else "none"
    with tempfile.TemporaryDirectory() as empty:
        layout = Layout(root, Path(empty), [], [])
        kinds: tuple[Kind, ...] = ("overlay", "copy")
        usable = (k for k in kinds if _works(bubblewrap(k, layout, SandboxSettings())))
        return next(usable, "none")


def _works(wall: list[str]) -> bool:
    if not shutil.which(wall[0]):
        return False
    return not subprocess.run([*wall, "/bin/sh", "-c", ":"], capture_output=True).returncode


def bubblewrap(kind: Kind, layout: Layout, settings: SandboxSettings) -> list[str]:
    """The root starts empty and in memory, so a check sees what is named here and no more."""
    line: list[object] = [bwrap(), "--unshare-all", "--unshare-user"]
    line += ["--share-net"] * settings.network
    line += ["--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
    line += ["--dir", "/tmp", "--dir", "/var/tmp"]
    for path in SYSTEM:
        line += ["--ro-bind-try", path, path]
    if settings.network:
        line += ["--ro-bind-try", *[Path("/etc/resolv.conf").resolve()] * 2]
    home = Path.home()
    line += _masked([home, *_private()], list(map(Path, SYSTEM)))
    line += ["--dir", home] if not any(map(home.is_relative_to, SYSTEM)) else []
    inside = [path for path in layout.readable if path.is_relative_to(layout.root)]
    for readable in sorted(set(layout.readable) - set(inside)):
        line += ["--ro-bind", readable, readable]
    if kind == "overlay":
        line += ["--overlay-src", layout.root, "--overlay-src", layout.files]
        line += ["--tmp-overlay", layout.root]
    else:
        line += ["--bind", layout.files, layout.root]
        for name, source in layout.borrowed.items():
            line += [
                "--ro-bind" if source.is_relative_to(layout.root) else "--bind",
                source,
                layout.root / name,
            ]
    if (built := home / ".cache" / "go-build").is_dir() and kind == "overlay":
        line += ["--overlay-src", built, "--tmp-overlay", built]
    elif layout.go_cache:
        line += ["--bind", layout.go_cache, built]
    ours = [folders.cache(), folders.data()]
    line += _masked(ours, [*layout.readable, layout.root, *map(Path, SYSTEM)])
    for writable in layout.writable:
        line += ["--bind", writable, writable]
    return [*map(str, line), "--chdir", str(layout.root), "--"]


def bwrap() -> str:
    """An editor may start Orbit without the environment that holds both on its PATH."""
    return shutil.which("bwrap") or str(Path(sys.prefix, "bin", "bwrap"))


def _private() -> list[Path]:
    """Settings of the system that hold secrets, some of which only root could read."""
    closed = [
        e.path
        for e in os.scandir("/etc")
        if not e.stat(follow_symlinks=False).st_mode & stat.S_IROTH
    ]
    return [Path(name) for name in sorted({*closed, *_PRIVATE}) if not os.path.islink(name)]  # noqa: PTH114


def _masked(paths: list[Path], visible: list[Path]) -> list[object]:
    line: list[object] = []
    for path in paths:
        if any(map(path.is_relative_to, visible)) and os.path.exists(path):  # noqa: PTH110
            line += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
    return line


def seatbelt(layout: Layout, settings: SandboxSettings) -> list[str]:
    """Later rules win. Paths travel as parameters, so that none can be read as a rule."""
    parameters: list[Path] = []

    def under(*paths: Path) -> str:
        start = len(parameters)
        parameters.extend(path.resolve() for path in paths)
        return " ".join(f'(subpath (param "P{n}"))' for n in range(start, len(parameters)))

    personal = map(Path, ("/Users", "/Volumes", "/tmp", "/var/folders", "/Library/Keychains"))
    shared = [*layout.readable, *layout.borrowed.values()]
    spare = [path for path in layout.borrowed.values() if not path.is_relative_to(layout.root)]
    own = [layout.files, *layout.writable, *spare, *filter(None, [layout.go_cache])]
    rules = [
        "(version 1) (allow default)",
        "(deny file-write* appleevent-send lsopen mach-lookup signal network*)",
        "(allow signal (target same-sandbox))",
        '(allow mach-lookup (global-name-prefix "com.apple.system."))',
        f"(deny file-read-data {under(Path.home(), layout.root, *personal)})",
        f"(allow file-read-data network-outbound {under(*shared, *own)})",
        f'(allow file-write* network-bind (subpath "/dev") {under(*own)})',
        *(f'(allow network-outbound (remote ip "localhost:{port}"))' for port in settings.ports),
        *["(allow network* mach-lookup)"] * settings.network,
    ]
    defined = [part for n, path in enumerate(parameters) for part in ("-D", f"P{n}={path}")]
    return [_SEATBELT, *defined, "-p", "\n".join(rules)]
