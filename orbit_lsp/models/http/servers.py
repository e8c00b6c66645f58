"""Finds out which server is behind an address, what it serves, and how much context is loaded."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

from orbit_lsp.models.http.transport import Transport, is_loopback

Kind = Literal["Ollama", "llama-server", "LM Studio", "vLLM", "other"]


@dataclass(frozen=True)
class Server:
    kind: Kind
    models: list[str]
    context_size: int | None = None
    """Of the model asked about, as it is loaded: never the size it was trained for."""
    slots: int | None = None


async def identify(transport: Transport, model: str | None) -> Server:
    root = transport.root_url
    listing = await transport.listing()
    entries = _objects(listing.get("data"))
    names = [str(entry.get("id")) for entry in entries]
    model = model or next(iter(names), None)
    # Hosted providers are asked nothing but the standard question.
    if is_loopback(root) or not root.startswith("https:") or _is_self_hosted(entries):
        paths = ("api/version", "api/ps", "props", "api/v1/models")
        version, running, props, studio = await asyncio.gather(
            *(transport.probe(f"{root}/{path}") for path in paths)
        )
        if "default_generation_settings" in props:
            return await _llama_server(transport, props, names, model)
        if any("loaded_instances" in entry for entry in _objects(studio.get("models"))):
            return _lm_studio(_objects(studio["models"]), model)
        if "version" in version or "models" in running:
            return await _ollama(transport, _objects(running.get("models")), model)
    entry = next((entry for entry in entries if entry.get("id") == model), {})
    if "max_model_len" in entry:
        return Server("vLLM", names, entry["max_model_len"])
    return Server("other", names, entry.get("context_length"))


def _is_self_hosted(entries: list[dict[str, Any]]) -> bool:
    """Ollama's model names carry a tag; the other two say who they are."""
    return any(
        entry.get("owned_by") in ("llamacpp", "library", "organization_owner")
        or ("owned_by" in entry and ":" in str(entry.get("id")))
        for entry in entries
    )


async def _llama_server(
    transport: Transport, props: dict[str, Any], names: list[str], model: str | None
) -> Server:
    if props.get("role") == "router":  # Only a model that is loaded has a size.
        query = urlencode({"model": model, "autoload": "false"})
        props = await transport.probe(f"{transport.root_url}/props?{query}")
    size = props.get("default_generation_settings", {}).get("n_ctx")
    return Server("llama-server", names, size, props.get("total_slots"))


async def _ollama(transport: Transport, running: list[dict[str, Any]], model: str | None) -> Server:
    tags = _objects((await transport.probe(f"{transport.root_url}/api/tags")).get("models"))
    # A cloud model has a local address, yet its prompts leave the machine.
    names = [
        name
        for tag in tags
        if not tag.get("remote_host") and not (name := str(tag.get("name"))).endswith("cloud")
    ]
    loaded = (entry for entry in running if entry.get("name") in (model, f"{model}:latest"))
    return Server("Ollama", names, next(loaded, {}).get("context_length"))


def _lm_studio(entries: list[dict[str, Any]], model: str | None) -> Server:
    sizes = [
        instance.get("config", {}).get("context_length")
        for entry in entries
        for instance in _objects(entry.get("loaded_instances"))
        if model in (entry.get("key"), instance.get("id"))
    ]
    names = [str(entry.get("key")) for entry in entries if entry.get("type") != "embedding"]
    # A model that is loaded on demand gets LM Studio's default.
    return Server("LM Studio", names, next(iter(sizes), 4096))


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
