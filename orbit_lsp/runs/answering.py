"""Explanations, and the questions that follow them."""

import asyncio

from orbit_lsp.context.citations import citations
from orbit_lsp.context.prompts import explain_request, follow_up_request
from orbit_lsp.core.chat import Request
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Notice, Progress, Text
from orbit_lsp.runs.engine import Engine
from orbit_lsp.store.runs import Record


async def explain(engine: Engine, record: Record, target: str, question: str) -> None:
    record.region = region = await engine.code_at(target)
    record.request = f"{region} {question}".strip()
    request = explain_request(await engine.view(region, echoed=False), question)
    engine.emit(Progress(f"Reading {region}"))
    await _answer(engine, record, request)


async def follow_up(engine: Engine, record: Record, earlier: Record, question: str) -> None:
    await _answer(engine, record, follow_up_request(earlier.messages, question))


async def _answer(engine: Engine, record: Record, request: Request) -> None:
    reply = await (await engine.session()).ask(request, lambda piece: engine.emit(Text(piece)))
    if not (answer := reply.text.strip()):
        raise OrbitError(
            "The model gave no answer. If it is a reasoning model, set thinking = true."
        )
    if reply.finish != "stop":
        engine.emit(Notice("The answer was cut off."))
    shown = [record.region.path] if record.region else []
    record.result.answer = answer
    record.result.citations = await asyncio.to_thread(citations, answer, engine.snapshot, shown)
    record.messages = [*request.conversation, {"role": "assistant", "content": reply.text}]
