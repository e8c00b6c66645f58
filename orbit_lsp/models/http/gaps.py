"""Completions from a server: filled in where it offers that, and otherwise a plain continuation."""

import re
from typing import Any

import httpx2

from orbit_lsp.core.chat import Gap, Reply, Usage
from orbit_lsp.models.http.ollama import NO_PENALTY
from orbit_lsp.models.http.servers import Kind
from orbit_lsp.models.http.transport import Transport, finish_of

_STOP = ["\n\n"]
# What each server answers when the model has no tokens for filling in.
_CANNOT_FILL = re.compile(r"infill is not supported|does not support insert", re.I)


class Gaps:
    def __init__(self, transport: Transport, kind: Kind, model: str, context_size: int) -> None:
        self._transport = transport
        self._kind = kind
        self._model = model
        self._context_size = context_size
        self._fills = kind in ("llama-server", "Ollama")

    async def complete(self, gap: Gap) -> Reply:
        transport = self._transport
        try:
            url, body = self._request(gap)
            response = await transport.client.post(url, json=body)
            if self._fills and response.is_error and _CANNOT_FILL.search(response.text):
                self._fills = False
                return await self.complete(gap)
            return _reply(response.raise_for_status().json())
        except httpx2.TransportError:
            raise transport.unreachable() from None
        except (httpx2.HTTPStatusError, ValueError, LookupError, TypeError):
            raise transport.refused(response) from None

    def _request(self, gap: Gap) -> tuple[str, dict[str, Any]]:
        root, text = self._transport.root_url, gap.before + gap.typed
        common = {"temperature": 0, "stop": _STOP}
        if self._kind == "Ollama":
            # Another size, or shifting, would have Ollama load the model again.
            sizes = {"num_predict": gap.max_tokens, "num_ctx": self._context_size}
            options = common | NO_PENALTY | sizes
            body = {"model": self._model, "prompt": text, "stream": False, "shift": False}
            how = {"suffix": gap.after} if self._fills else {"raw": True}
            return f"{root}/api/generate", body | how | {"options": options}
        common |= {"model": self._model, "max_tokens": gap.max_tokens}
        if self._fills:
            parts = {"input_prefix": text, "input_suffix": gap.after}
            return f"{root}/infill", common | parts | {"t_max_predict_ms": gap.seconds * 1000}
        return f"{self._transport.base_url}/completions", common | {"prompt": text}


def _reply(body: dict[str, Any]) -> Reply:
    if "response" in body:
        return Reply(body["response"], finish_of(body.get("done_reason")))
    timings = body.get("timings") or {}
    cached = timings.get("cache_n", 0)
    usage = Usage(cached + timings.get("prompt_n", 0), cached, timings.get("predicted_n", 0))
    if "content" in body:
        return Reply(
            body["content"], "length" if body.get("stop_type") == "limit" else "stop", usage
        )
    choice = body["choices"][0]
    return Reply(choice["text"], finish_of(choice.get("finish_reason")), usage)
