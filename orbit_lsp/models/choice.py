"""Which model a request uses: the one in the settings, one that is here, or one the user picks."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from orbit_lsp.core.chat import ChatModel
from orbit_lsp.core.errors import Unavailable, UsageError
from orbit_lsp.core.events import Emit, Notice
from orbit_lsp.core.layering import save_user_settings
from orbit_lsp.core.settings import Endpoint, Settings
from orbit_lsp.models.host.client import EmbeddedModel
from orbit_lsp.models.hub import catalogue
from orbit_lsp.models.hub.catalogue import Entry

Chooser = Callable[[str, list[str]], Awaitable[int | None]]
"""Asks the user a question, and returns the index of the answer they picked."""

_OFFERED_PER_SERVER = 4


def present_model(settings: Settings) -> ChatModel | None:
    """The model to use, if that takes no question and no download."""
    if settings.base_url:
        from orbit_lsp.models.http.model import HttpModel

        return HttpModel(settings)
    file = model_file(settings)
    return EmbeddedModel(file, settings) if file else None


def is_present(settings: Settings) -> bool:
    return bool(settings.base_url or model_file(settings))


def completion_model(settings: Settings) -> ChatModel | None:
    """None if there is no model yet. One that is named for completions must be there."""
    if not (name := settings.completion.model):
        return present_model(settings)
    named = settings.model_copy(update={"model": name})
    if settings.base_url:
        return present_model(named)
    if not (file := model_file(named)):
        raise UsageError(f"Completions need {name}. Run `orbit model pull {name}`.")
    return EmbeddedModel(file, settings, is_second=file != model_file(settings))


def model_file(settings: Settings) -> Path | None:
    found = catalogue.lookup(settings.model) if settings.model else catalogue.best_present()
    file = found.path if isinstance(found, Entry) else found
    return file if file and file.exists() else None


async def obtain_model(settings: Settings, choose: Chooser | None, emit: Emit) -> ChatModel:
    if model := await asyncio.to_thread(present_model, settings):
        return model
    if settings.model:
        return EmbeddedModel(await fetch(settings.model, choose, emit), settings)
    if not choose:
        served, best = await _served_locally(settings), catalogue.ranked()[0]
        use = [f"set ORBIT_BASE_URL={url} ORBIT_MODEL={name}, or " for _, url, name in served[:1]]
        raise UsageError(
            f"No model is set up yet. To get one, {''.join(use)}run `orbit model pull` "
            f"({best.name}, {best.download_gb:g} GB).",
            "no access",
        )
    chosen = await choose_model(settings, choose, emit)
    if chosen["base_url"]:
        save_user_settings(chosen)
    return await obtain_model(settings.model_copy(update=chosen), choose, emit)


async def choose_model(settings: Settings, choose: Chooser, emit: Emit) -> dict[str, str | None]:
    """Ask which model to use, and download it if need be. Returns the settings that name it."""
    served, entries = await _served_locally(settings), catalogue.ranked()
    labels = [f"Use {name} from {kind}" for kind, _, name in served] + list(map(_offer, entries))
    picked = await choose("Orbit needs a model. It will run on this machine.", labels)
    if picked is None:
        raise UsageError("No model was chosen. Ask again, or run `orbit model pull`.", "no access")
    if picked < len(served):
        _, url, name = served[picked]
        return {"base_url": url, "model": name}
    file = await fetch(entries[picked - len(served)].name, choose, emit)
    return {"base_url": None, "model": next(e.name for e in entries if e.path == file)}


async def fetch(name: str, choose: Chooser | None, emit: Emit) -> Path:
    """The file of the named model, downloaded if need be. If the hub refuses, offer the next."""
    entry = catalogue.lookup(name)
    if isinstance(entry, Path):
        return entry
    if entry.path.exists():
        return entry.path
    from orbit_lsp.models.hub.pull import pull

    try:
        return await pull(entry, emit)
    except Unavailable as refusal:
        others = catalogue.ranked()
        others = others[others.index(entry) + 1 :] if entry in others else others
        if not others:
            raise
        picked = (
            await choose(f"{refusal} Try another?", list(map(_offer, others))) if choose else None
        )
        if picked is None:
            names = ", ".join(other.name for other in others)
            raise Unavailable(
                f"{refusal} Next, try `orbit model pull NAME` with: {names}."
            ) from None
        emit(Notice(f"{refusal} Getting {others[picked].name} instead."))
        return await fetch(others[picked].name, choose, emit)


def _offer(entry: Entry) -> str:
    if entry.path.exists():
        return f"Use {entry.name}"
    return f"Download {entry.name} ({entry.download_gb:g} GB)"


async def _served_locally(settings: Settings) -> list[tuple[str, str, str]]:
    """The kind, address and name of each chat model that a server on this machine has."""
    from orbit_lsp.models.http.servers import identify
    from orbit_lsp.models.http.transport import Transport, Unreachable, is_loopback

    found: list[tuple[str, str, str]] = []
    for url in filter(is_loopback, settings.local_servers):
        transport = Transport(Endpoint(base_url=url), None)
        try:
            server = await identify(transport, None)
        except Unreachable:
            continue
        finally:
            await transport.client.aclose()
        names = [name for name in server.models if "embed" not in name.lower()]
        if server.kind != "other":
            found += [(server.kind, transport.base_url, n) for n in names[:_OFFERED_PER_SERVER]]
    return found
