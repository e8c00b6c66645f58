"""Chat and embeddings in OpenAI's form, with the few fields in which servers differ."""

import json
import mimetypes
import re
from collections.abc import Sequence
from typing import Any

import httpx2

from orbit_lsp.core.chat import Message, OnText, Reply, Request, Usage
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.settings import EmbeddingSettings, ModelSettings
from orbit_lsp.models.http.servers import Kind
from orbit_lsp.models.http.transport import Transport, encoded_image, finish_of

# Fields that a provider may refuse by name, and that a request can do without.
_OPTIONAL = ("response_format", "stream_options", "temperature", "reasoning_effort", "max_tokens")


async def chat(
    transport: Transport, settings: ModelSettings, kind: Kind, request: Request, on_text: OnText
) -> Reply:
    url, fields = (
        f"{transport.base_url}/chat/completions",
        _fields(transport, settings, kind, request),
    )
    messages = list(map(_with_parts, request.conversation))
    body = {"model": settings.model or "", "messages": messages, "stream": True}
    try:
        while True:
            async with transport.client.stream("POST", url, json=body | fields) as response:
                if response.is_success and "json" not in response.headers.get("content-type", ""):
                    return await _streamed(transport, response, on_text)
                await response.aread()
            if response.is_success:
                return _whole(transport, response, on_text)
            if response.status_code not in (400, 422) or not _drop_refused(fields, response.text):
                raise transport.refused(response)
    except httpx2.RequestError:
        raise transport.unreachable() from None


def _drop_refused(fields: dict[str, Any], refusal: str) -> bool:
    """Whether the request is worth sending again."""
    # "reasoning_effort" is refused in many words: as thinking, or for a bad value.
    said = re.sub("(?i)reasoning|thinking", "reasoning_effort", refusal)
    if not (refused := next((name for name in _OPTIONAL if name in fields and name in said), None)):
        return False
    value = fields.pop(refused)
    if refused == "max_tokens":
        fields["max_completion_tokens"] = value
        return "max_completion_tokens" in refusal
    return True


def _with_parts(turn: Message) -> object:
    if not (images := turn.get("images")):
        return turn
    urls = [f"data:{mimetypes.guess_type(file)[0]};base64,{encoded_image(file)}" for file in images]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": turn["role"], "content": [*parts, {"type": "text", "text": turn["content"]}]}


def _fields(
    transport: Transport, settings: ModelSettings, kind: Kind, request: Request
) -> dict[str, Any]:
    host = transport.name
    limit = "max_completion_tokens" if host.endswith(("openai.com", "azure.com")) else "max_tokens"
    fields: dict[str, Any] = {
        "temperature": request.temperature,
        "stream_options": {"include_usage": True},
    }
    if request.schema:
        schema = {"name": "reply", "schema": request.schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    if kind in ("llama-server", "vLLM"):
        fields["chat_template_kwargs"] = {"enable_thinking": settings.thinking}
        fields["seed"] = request.seed
    elif host.endswith("openrouter.ai"):
        fields["transforms"] = []  # By default it cuts the middle out of a long prompt.
        fields["reasoning"] = {"enabled": settings.thinking}
    else:
        fields["reasoning_effort"] = "medium" if settings.thinking else "none"
    return fields | {limit: request.max_tokens} | settings.options


async def _streamed(transport: Transport, response: httpx2.Response, on_text: OnText) -> Reply:
    text, reason, usage = "", None, Usage()
    response.headers["content-type"] = "text/event-stream"  # Not every server says so.
    try:
        async for sent in httpx2.EventSource(response):
            if not sent.data or sent.data.startswith("[DONE]"):
                continue  # Only a connection that is read to its end can be used again.
            event = json.loads(sent.data)
            if not isinstance(event, dict) or event.get("error"):
                raise transport.failure(200, sent.data)
            on_text("")
            usage = _usage(event) or usage
            for choice in event.get("choices") or []:
                reason = choice.get("finish_reason") or reason
                # Reasoning comes in fields of its own, and is left there.
                if piece := _text((choice.get("delta") or {}).get("content")):
                    text += piece
                    on_text(piece)
    except (httpx2.RequestError, json.JSONDecodeError):
        reason = None
    return Reply(text, finish_of(reason), usage)


def _whole(transport: Transport, response: httpx2.Response, on_text: OnText) -> Reply:
    """A server that did not stream: it sent the reply in one piece, or an error with status 200."""
    try:
        body = response.json()
        choice = body["choices"][0]
        text = _text(choice["message"]["content"])
    except (ValueError, LookupError, TypeError):
        raise transport.refused(response) from None
    on_text(text)
    return Reply(text, finish_of(choice.get("finish_reason")), _usage(body) or Usage())


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content if part.get("type") == "text")
    return content or ""


def _usage(event: dict[str, Any]) -> Usage | None:
    if not (usage := event.get("usage")):
        return None
    timings = event.get("timings") or {}
    speculation = (event.get("metrics") or {}).get("speculative_decoding") or {}
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Usage(
        prompt_tokens=usage.get("prompt_tokens") or 0,
        cached_tokens=cached or timings.get("cache_n") or 0,
        generated_tokens=usage.get("completion_tokens") or 0,
        drafted=timings.get("draft_n") or speculation.get("num_draft_tokens") or 0,
        accepted=timings.get("draft_n_accepted")
        or speculation.get("num_accepted_draft_tokens")
        or 0,
    )


class HttpEmbedder:
    def __init__(self, settings: EmbeddingSettings, key: str | None) -> None:
        self._model = settings.model
        self._timeout = settings.timeout
        self._transport = Transport(settings, key)

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        transport = self._transport
        body = {"model": self._model, "input": list(texts), "encoding_format": "float"}

        async def call() -> list[Sequence[float]]:
            url = f"{transport.base_url}/embeddings"
            try:
                response = await transport.client.post(url, json=body, timeout=self._timeout)
                rows = response.raise_for_status().json().get("data") or []
                return [row["embedding"] for row in sorted(rows, key=lambda r: r.get("index") or 0)]
            except httpx2.RequestError:
                raise transport.unreachable() from None
            except (httpx2.HTTPStatusError, ValueError, LookupError, TypeError, AttributeError):
                raise transport.refused(response) from None

        if len(found := await transport.retrying(call)) != len(texts):
            raise OrbitError(f"{self._model} gave {len(found)} vectors for {len(texts)} texts.")
        return found
