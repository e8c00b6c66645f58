"""Ollama's own chat API. Its OpenAI form cuts a long prompt without a word, and this one won't."""

import json
from typing import Any

import httpx2

from orbit_lsp.core.chat import OnText, Reply, Request, Usage
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.models.http.transport import Transport, encoded_image, finish_of

NO_PENALTY = {"repeat_penalty": 1.0}
"""Ollama's default of 1.1 steers a model away from the very code that it is meant to repeat."""


async def chat(
    transport: Transport,
    settings: ModelSettings,
    context_size: int,
    request: Request,
    on_text: OnText,
) -> Reply:
    options = {"temperature": request.temperature, "seed": request.seed}
    if request.draft:
        options |= NO_PENALTY
    options |= settings.options
    body: dict[str, Any] = {
        "model": settings.model,
        "messages": [
            {**turn, "images": list(map(encoded_image, turn["images"]))}
            if "images" in turn
            else turn
            for turn in request.conversation
        ],
        # A model that cannot think would refuse the request.
        "think": settings.thinking and not await lacks(transport, settings.model, "thinking"),
        "truncate": False,
        "shift": False,
        "options": options | {"num_ctx": context_size, "num_predict": request.max_tokens},
    }
    if "keep_alive" in options:
        body["keep_alive"] = body["options"].pop("keep_alive")
    if request.schema:
        body["format"] = request.schema
    text = ""
    try:
        async with transport.client.stream(
            "POST", f"{transport.root_url}/api/chat", json=body
        ) as http:
            if not http.is_success:
                await http.aread()
                raise transport.refused(http)
            async for line in http.aiter_lines():
                event = json.loads(line or "{}")
                if "error" in event:
                    raise transport.failure(200, line)
                text += (piece := (event.get("message") or {}).get("content") or "")
                on_text(piece)
                if event.get("done"):
                    return Reply(text, finish_of(event.get("done_reason")), _usage(event))
    except (httpx2.TransportError, json.JSONDecodeError):
        if not text:
            raise transport.unreachable() from None
    return Reply(text, "broken")


async def lacks(transport: Transport, model: str | None, capability: str) -> bool:
    try:
        shown = await transport.client.post(f"{transport.root_url}/api/show", json={"model": model})
        return capability not in shown.json()["capabilities"]
    except (httpx2.HTTPError, ValueError, LookupError, TypeError):
        return False


def _usage(event: dict[str, Any]) -> Usage:
    return Usage(
        prompt_tokens=event.get("prompt_eval_count", 0),
        cached_tokens=event.get("prompt_eval_cached_count", 0),
        generated_tokens=event.get("eval_count", 0),
    )
