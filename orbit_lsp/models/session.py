"""One run's use of a model: time limits, token counts, clean answers and valid JSON."""

import asyncio
import json
import time
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from orbit_lsp.core.chat import ChatModel, Message, OnText, Reply, Request, Usage
from orbit_lsp.core.errors import BadReply, OrbitError
from orbit_lsp.core.settings import ModelSettings
from orbit_lsp.core.validation import describe
from orbit_lsp.models.reasoning import AnswerStream, strip_reasoning

Shape = TypeVar("Shape", bound=BaseModel)

_THINKING_TOKENS = 4096


class Session:
    def __init__(self, model: ChatModel, settings: ModelSettings, usage: Usage) -> None:
        self.model = model
        self._settings = settings
        self.usage = usage

    async def ask(self, request: Request, on_text: OnText = lambda _: None) -> Reply:
        if self._settings.thinking:
            request = replace(request, max_tokens=request.max_tokens + _THINKING_TOKENS)
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._settings.timeout):
                reply = await self.model.generate(request, AnswerStream(request.text, on_text))
        except TimeoutError:
            raise OrbitError(
                f"The model did not finish within {self._settings.timeout:g} s. "
                "Choose a smaller region or model, or raise the timeout setting."
            ) from None
        self.usage.add(replace(reply.usage, model_seconds=time.monotonic() - started))
        return replace(reply, text=strip_reasoning(reply.text, request.text))

    async def ask_for(self, shape: type[Shape], request: Request) -> Shape:
        """A reply of the given shape. Servers may ignore a schema, so it gets one repair."""
        request = replace(request, schema=shape.model_json_schema())
        fault = ""
        for _ in range(2):
            reply = await self.ask(request)
            try:
                return shape.model_validate(_first_object(reply.text))
            except ValidationError as error:
                fault = describe(error)
            except ValueError as error:
                fault = f"{error}." if reply.finish == "stop" else "it was cut off."
            said: Message = {"role": "assistant", "content": reply.text}
            repair: Message = {
                "role": "user",
                "content": f"That is not valid: {fault} Reply with JSON alone, in this schema:\n"
                + json.dumps(request.schema),
            }
            request = replace(request, messages=[*request.conversation, said, repair], tail="")
        raise BadReply(f"The model gave invalid JSON twice: {fault} Try a larger model.")


def _first_object(text: str) -> Any:
    return json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0]
