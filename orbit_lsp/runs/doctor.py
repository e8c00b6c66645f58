"""Looks for set-up faults, and names the cure for each."""

import asyncio
import contextlib
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from orbit_lsp.checks.discovery import find_commands
from orbit_lsp.checks.sandbox.walls import find_kind
from orbit_lsp.core import system
from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Event, Notice
from orbit_lsp.core.settings import Settings
from orbit_lsp.core.tables.agents import AgentSettings
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.models.choice import model_file
from orbit_lsp.models.host.client import host_service
from orbit_lsp.models.hub.catalogue import embedder_is_present
from orbit_lsp.reports.voices import find_voice
from orbit_lsp.runs.crew import worker_named
from orbit_lsp.runs.notifying import usable_services
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.tuning import INVITATION, calibration_in_use
from orbit_lsp.workspace.listing import holds_home

_BINDING = "llama-cpp-python"


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "hint", "fault"]
    message: str


_SANDBOXES = {
    "overlay": Finding("ok", "Checks run in bubblewrap, on an overlay of the workspace."),
    "copy": Finding(
        "hint",
        "Checks run in bubblewrap, on a copy of the workspace. For overlays, which are faster, "
        "install bubblewrap 0.11 or later; conda-forge has it.",
    ),
    "seatbelt": Finding("ok", "Checks run under Seatbelt, on a copy of the workspace."),
    "none": Finding(
        "hint",
        "No sandbox works here, so Orbit asks before each check. On Linux, install bubblewrap and "
        "allow it user namespaces; Ubuntu 24.04 and later need an AppArmor profile for that.",
    ),
}


async def examine(orbit: Orbit) -> list[Finding]:
    notices: list[Event] = []
    try:
        settings = orbit.settings(notices.append)
    except OrbitError as error:
        return [Finding("fault", str(error))]
    found = [Finding("ok", "The settings are valid.")]
    found += [Finding("hint", notice.message) for notice in notices if isinstance(notice, Notice)]
    for name in dict.fromkeys(filter(None, [*settings.workers, settings.planner])):
        found += await _worker(name, settings, orbit.root)
    found += await asyncio.to_thread(_checks, orbit, settings)
    return found + [Finding("hint", message) for message in _missing_extras(settings)]


def _missing_extras(settings: Settings) -> Iterator[str]:
    """Orbit works without each of these."""
    if not shutil.which("git"):
        yield "git is missing. Install it for --commit and global ignores."
    if not shutil.which("gh"):
        yield "gh is missing. Install GitHub's command line for --pr."
    embedding = settings.embedding
    if embedding.enabled and not embedding.base_url and not embedder_is_present(embedding.model):
        yield "Search goes by words alone. Run `orbit index` to add meaning."
    try:
        find_voice(settings.speech)
    except OrbitError as error:
        yield f"Reports will have no narration. {error}"
    try:
        usable_services(settings.notify)
    except OrbitError as error:
        yield f"No notifications will be sent. {error}"


async def _worker(name: str, settings: Settings, root: Path) -> list[Finding]:
    try:
        worker = worker_named(name, settings)
        if worker.agent:
            return await asyncio.to_thread(_agent, name, worker.agent, root)
    except OrbitError as error:
        return [Finding("fault", str(error))]
    try:
        found = await (_server if worker.settings.base_url else _embedded)(worker.settings)
    except OrbitError as error:
        found = [Finding("fault", str(error))]
    label = "" if name == "default" else f"{name}: "
    return [Finding(item.level, label + item.message) for item in found]


def _agent(name: str, agent: AgentSettings, root: Path) -> list[Finding]:
    """It is not started, as that may reach its provider."""
    found = [Finding("ok", f"{name} is {agent.program(name)}. Its first task tries its sign-in.")]
    if not agent.wall or find_kind(root) not in ("overlay", "copy"):
        cure = "Bubblewrap would hide them, on Linux." if agent.wall else "Remove wall = false."
        found.append(
            Finding("hint", f"{name} works in a copy, but can reach the real files. {cure}")
        )
    return found


def _checks(orbit: Orbit, settings: Settings) -> list[Finding]:
    try:
        system.shell()
    except OrbitError as error:
        return [Finding("hint", str(error))]
    if holds_home(orbit.root):
        return [Finding("hint", "Run this in a project to learn about its checks and the sandbox.")]
    checks = ", ".join(f"`{c}`" for c in find_commands(orbit.snapshot(), settings).checks)
    if settings.check is False:
        found = Finding("hint", "Checks are turned off. Remove check = false to have them run.")
    elif not checks:
        found = Finding(
            "hint", 'No test command was found. Name one with check = "…" in orbit.toml.'
        )
    elif is_trusted(orbit.root):
        found = Finding("ok", f"Changes are checked with {checks}.")
    else:
        found = Finding("hint", f"Run `orbit trust` to have changes checked with {checks}.")
    return [_SANDBOXES[find_kind(orbit.root)], found]


async def _server(settings: Settings) -> list[Finding]:
    from orbit_lsp.models.http.model import HttpModel

    model = HttpModel(settings)
    try:
        await model.generate(
            Request([{"role": "user", "content": "Hi"}], max_tokens=1), lambda _: None
        )
        return [
            Finding(
                "ok", f"The server answers, with {await model.context_size():,} tokens of context."
            )
        ]
    finally:
        await model.close()


async def _embedded(settings: Settings) -> list[Finding]:
    try:
        build = await host_service().call("status")
    except OrbitError as error:  # As when llama.cpp was built for another CPU.
        found = [Finding("fault", f"{error} If llama.cpp is to blame, run: {_rebuild()}")]
    else:
        vectors = system.vector_instructions()
        found = build_findings(
            build["features"], build["gpu"], vectors, find_gpu(), settings.gpu_layers
        )
    if file := model_file(settings):
        tuned = Finding("ok", "The model is tuned for this machine.")
        found.append(tuned if calibration_in_use(settings) else Finding("hint", INVITATION))
        return [Finding("ok", f"The model is {file}."), *found]
    return [Finding("fault", "No model is downloaded. Run `orbit model pull`."), *found]


def _rebuild(gpu: tuple[str, str] | None = None) -> str:
    """The command that compiles llama.cpp anew in Orbit's environment. One from uv has no pip.

    It ends by stopping the host, which would go on with the old build.
    """
    (wanted,) = (line for line in metadata.requires("orbit-lsp") or () if line.startswith(_BINDING))
    python = shlex.quote(sys.executable)
    is_uv = (metadata.distribution("orbit-lsp").read_text("INSTALLER") or "").strip() == "uv"
    install = f"uv pip install --python {python}" if is_uv else f"{python} -m pip install"
    anew = f"--force-reinstall --no-deps --no-cache-dir --no-binary {_BINDING}"
    backend = f'CMAKE_ARGS="-DGGML_{gpu[1]}=on" ' if gpu else ""
    return f"{backend}{install} {anew} {wanted} && orbit stop"


def build_findings(
    features: str, can_offload: bool, vectors: set[str], gpu: tuple[str, str] | None, layers: int
) -> list[Finding]:
    """`vectors` are the CPU's, and `gpu` is a card's name and the llama.cpp backend for it."""
    built = set(re.findall(r"(\w+) = 1", features))
    found = [Finding("ok", f"llama.cpp uses {', '.join(sorted(built)) or 'no CPU extension'}.")]
    if unused := ", ".join(sorted(vectors - built)):
        slow = f"llama.cpp is slow, as it does not use this CPU's {unused}."
        found.append(Finding("hint", f"{slow} Run: {_rebuild(gpu if can_offload else None)}"))
    if gpu and not can_offload:
        idle = f"The GPU ({gpu[0]}) is idle, as llama.cpp cannot use it."
        found.append(Finding("hint", f"{idle} Run: {_rebuild(gpu)}"))
    elif gpu and layers == 0:
        found.append(
            Finding("hint", f"The GPU ({gpu[0]}) is idle. Remove gpu_layers = 0 from the settings.")
        )
    elif gpu:
        found.append(Finding("ok", f"The model runs on the GPU ({gpu[0]})."))
    return found


def find_gpu() -> tuple[str, str] | None:
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return "Apple silicon", "METAL"
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        if names := subprocess.run(
            query, capture_output=True, text=True, timeout=10, check=True
        ).stdout:
            return names.splitlines()[0], "CUDA"
    return ("AMD", "HIP") if Path("/dev/kfd").exists() else None
