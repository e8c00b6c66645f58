"""Settings, the order in which their sources win, and which sources are trusted."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.keys import key_named
from orbit_lsp.core.tables import Url
from orbit_lsp.core.tables.agents import AgentSettings
from orbit_lsp.core.tables.hunt import HuntSettings
from orbit_lsp.core.tables.mcp import McpServer
from orbit_lsp.core.tables.notify import NotifySettings
from orbit_lsp.core.tables.speech import SpeechSettings
from orbit_lsp.core.validation import describe, suggest

# All that a repository may set before the user trusts it: none of it names a place or a program.
_HARMLESS = frozenset({"attempts", "context_budget", "memory_budget", "rounds", "thinking"})
_TABLES = ("embedding", "completion", "sandbox", "mcp", "agents", "notify", "hunt", "speech")
_ENVIRONMENT = {"ORBIT_MODEL": "model", "ORBIT_BASE_URL": "base_url", "ORBIT_PROFILE": "profile"}


class Endpoint(BaseModel, extra="forbid", frozen=True):
    base_url: Url | None = None
    api_key_env: str = "ORBIT_API_KEY"
    retries: int = Field(default=2, ge=0, le=10)
    timeout: float = Field(default=600, gt=0)

    @property
    def api_key(self) -> str | None:
        return key_named(self.api_key_env)


class ModelSettings(Endpoint, frozen=True):
    """What a profile holds."""

    model: str | None = None
    context_size: int | None = Field(default=None, ge=512)
    context_budget: int = Field(default=300, ge=0, le=32_000)
    memory_budget: int = Field(default=200, ge=0, le=32_000)
    projector: str | None = None
    thinking: bool = False
    answers_first: bool | None = None
    prewarm: bool | None = None
    options: dict[str, Any] = {}
    ready_timeout: float = Field(default=0, ge=0)
    threads: int | None = Field(default=None, ge=1)
    gpu_layers: int = -1
    slots: int | None = Field(default=None, ge=1, le=64)
    stall_timeout: float = Field(default=120, gt=0)


class EmbeddingSettings(Endpoint, frozen=True):
    model: str = "ibm-granite/granite-embedding-30m-english"
    api_key_env: str = "ORBIT_EMBEDDING_API_KEY"
    enabled: bool = True
    background: bool | None = None


class CompletionSettings(BaseModel, extra="forbid", frozen=True):
    enabled: bool | None = None
    model: str | None = None


class SandboxSettings(BaseModel, extra="forbid", frozen=True):
    timeout: float = Field(default=120, gt=0)
    memory_mb: int = Field(default=4096, ge=16)
    processes: int = Field(default=256, ge=4)
    read: list[str] = []
    write: list[str] = []
    env: list[str] = []
    ports: list[Annotated[int, Field(ge=1024, le=65535)]] = []
    network: bool = False
    required: bool = True


class Settings(ModelSettings, frozen=True):
    profile: str | None = None
    profiles: dict[str, ModelSettings] = {}
    embedding: EmbeddingSettings = EmbeddingSettings()
    completion: CompletionSettings = CompletionSettings()
    mcp: dict[str, McpServer] = {}
    agents: dict[str, AgentSettings] = {}
    workers: list[str] = Field(default=["default"], min_length=1)
    planner: str | None = None
    token_budget: int = Field(default=2_000_000, ge=1)
    time_budget: float = Field(default=8 * 3600, gt=0)
    approval_timeout: float = Field(default=300, gt=0)
    notify: NotifySettings = NotifySettings()
    hunt: HuntSettings = HuntSettings()
    speech: SpeechSettings = SpeechSettings()
    attempts: int = Field(default=3, ge=1, le=10)
    allow_delete: bool = False
    check: str | Literal[False] | None = None
    linters: list[str] | None = None
    formatters: dict[str, str] | None = None
    rounds: int = Field(default=3, ge=1, le=10)
    sandbox: SandboxSettings = SandboxSettings()
    local_servers: list[Url] = ["http://127.0.0.1:11434", "http://127.0.0.1:1234"]

    @property
    def completes(self) -> bool:
        """Nobody asks for a completion, so it reaches a server only if told to."""
        return not self.base_url if self.completion.enabled is None else self.completion.enabled


def load_settings(
    root: Path,
    *,
    config: Path | None = None,
    editor: Mapping[str, Any] | None = None,
    flags: Mapping[str, Any] | None = None,
) -> tuple[Settings, list[str]]:
    """The settings for a workspace, and a notice for each source that was partly ignored."""
    if config and not config.is_file():
        raise UsageError(f"There is no settings file at {config}.")
    notices = []
    layers = [_read(config or folders.config_file())]
    carried = {name: _read(root / name) for name in ("orbit.toml", "orbit.local.toml")}
    # A repository can carry the editor's settings too, so they are trusted no further.
    carried["the editor's settings"] = checked(editor or {}, "the editor's settings")
    for source, layer in carried.items():
        harmless = {key: value for key, value in layer.items() if _is_harmless(key, value)}
        ignored = sorted(layer.keys() - harmless.keys())
        if ignored and not is_trusted(root):
            notices.append(
                f"Ignored {', '.join(ignored)} in {source}: this workspace is not trusted. "
                "Run `orbit trust` in it if you know its authors."
            )
            layer = harmless
        layers.append(layer)
    environment = {key: os.environ[var] for var, key in _ENVIRONMENT.items() if os.getenv(var)}
    layers.append(checked(environment, "the environment"))
    layers.append(checked(flags or {}, "the options"))
    settings, asked = _combine(layers), layers[-2].keys() | layers[-1].keys()
    if asked & {"model", "base_url", "profile"} and "workers" not in asked:
        workers = list(dict.fromkeys(["default", *settings.workers]))
        settings = settings.model_copy(update={"workers": workers})
    return settings, notices


def save_user_settings(values: Mapping[str, Any]) -> None:
    """Set top-level keys in the user's own file, keeping its layout. None removes a key."""
    import tomlkit

    path = folders.config_file()
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    for key, value in values.items():
        if value is not None:
            document[key] = value
        elif key in document:
            del document[key]
    path.write_text(tomlkit.dumps(document), "utf-8")


def is_trusted(root: Path) -> bool:
    return _mark(root, True).exists()


def is_distrusted(root: Path) -> bool:
    """The user has said no, and is not asked again."""
    return _mark(root, False).exists()


def set_trusted(root: Path, trusted: bool) -> None:
    mark = _mark(root, trusted)
    mark.parent.mkdir(exist_ok=True)
    mark.write_bytes(os.fsencode(root.resolve()))
    _mark(root, not trusted).unlink(missing_ok=True)


def _is_harmless(key: str, value: object) -> bool:
    return key in _HARMLESS or (key, value) == ("completion", {"enabled": False})


def _mark(root: Path, trusted: bool) -> Path:
    folder = folders.data() / ("trusted" if trusted else "distrusted")
    return folder / folders.short_hash(root.resolve())


def _combine(layers: list[dict[str, Any]]) -> Settings:
    profiles = {name: keys for layer in layers for name, keys in layer.get("profiles", {}).items()}
    merged: dict[str, Any] = {}
    for layer in layers:
        tables = {key: merged.get(key, {}) | layer.get(key, {}) for key in _TABLES}
        if name := layer.get("profile"):
            if name not in profiles:
                raise UsageError(
                    f"No profile is named '{name}'.{suggest(name, profiles)} "
                    f"Profiles are tables such as [profiles.{name}] in {folders.config_file()}."
                )
            # A profile is whole: a local one must not inherit another model's address.
            merged |= layer | ModelSettings(**profiles[name]).model_dump()
            if "profiles" not in layer:
                merged |= layer
        else:
            merged |= layer
        merged |= tables
    return Settings.model_validate(merged | {"profiles": profiles})


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        return checked(tomllib.loads(path.read_text("utf-8-sig")), str(path))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def checked(layer: Mapping[str, Any], source: str) -> dict[str, Any]:
    try:
        return Settings.model_validate(layer).model_dump(exclude_unset=True)
    except ValidationError as error:
        fault = describe(error, Settings)
        raise UsageError(f"In {source}: {fault}") from None
