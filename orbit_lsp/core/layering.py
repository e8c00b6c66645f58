"""Reads settings: the order in which their sources win, and what an untrusted one may set."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.formats import require_format
from orbit_lsp.core.saving import save_whole
from orbit_lsp.core.settings import ModelSettings, Settings
from orbit_lsp.core.tables.agents import PRESETS
from orbit_lsp.core.trust import is_trusted
from orbit_lsp.core.validation import describe, suggest

_FORMAT = 1
"""Also that of a file which names none."""

# All that a repository may set before the user trusts it: none of it names a place or a program.
_HARMLESS = frozenset({"attempts", "context_budget", "memory_budget", "rounds", "thinking"})
_TABLES = ("embedding", "completion", "sandbox", "mcp", "agents", "notify", "hunt", "speech")
_ENVIRONMENT = {"ORBIT_MODEL": "model", "ORBIT_BASE_URL": "base_url", "ORBIT_PROFILE": "profile"}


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
    is_restricted = any(layer.get("restricted") for layer in (*layers, flags or {}))
    carried = {name: _read(root / name) for name in ("orbit.toml", "orbit.local.toml")}
    # A repository can carry the editor's settings too, so they are trusted no further.
    carried["the editor's settings"] = checked(editor or {}, "the editor's settings")
    for source, layer in carried.items():
        harmless = {key: value for key, value in layer.items() if _is_harmless(key, value)}
        ignored = sorted(layer.keys() - harmless.keys())
        if ignored and (is_restricted or not is_trusted(root)):
            why = "this workspace is not trusted. Run `orbit trust` in it if you know its authors"
            why = "Orbit is in restricted mode" if is_restricted else why
            notices.append(f"Ignored {', '.join(ignored)} in {source}: {why}.")
            layer = harmless
        layers.append(layer)
    environment = {key: os.environ[var] for var, key in _ENVIRONMENT.items() if os.getenv(var)}
    layers.append(checked(environment, "the environment"))
    layers.append(checked(flags or {}, "the options"))
    settings, asked = _combine(layers), layers[-2].keys() | layers[-1].keys()
    if asked & {"model", "base_url", "profile"} and "workers" not in asked:
        workers = list(dict.fromkeys(["default", *settings.workers]))
        settings = settings.model_copy(update={"workers": workers})
    return _without_programs(settings) if settings.restricted else settings, notices


def _without_programs(settings: Settings) -> Settings:
    agents = (PRESETS | settings.agents).keys() - settings.profiles.keys()
    workers = [name for name in settings.workers if name not in agents] or ["default"]
    return settings.model_copy(update={"check": False, "mcp": {}, "workers": workers})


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
    save_whole(path, tomlkit.dumps(document))


def _is_harmless(key: str, value: object) -> bool:
    return key in _HARMLESS or (key, value) == ("completion", {"enabled": False})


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
        layer = tomllib.loads(path.read_text("utf-8-sig"))
        if type(layer.get("format")) is int:
            require_format(path, layer.pop("format"), _FORMAT)
        return checked(layer, str(path))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not in UTF-8, as TOML must be. Save it as UTF-8.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be settings.") from None


def checked(layer: Mapping[str, Any], source: str) -> dict[str, Any]:
    try:
        return Settings.model_validate(layer).model_dump(exclude_unset=True)
    except ValidationError as error:
        fault = describe(error, Settings)
        raise UsageError(f"In {source}: {fault}") from None
