"""One visit of an outside agent: a copy, a process, a session and a prompt."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from dataclasses import astuple
from operator import sub
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, RequestError, connect_to_agent
from acp import schema as acp
from acp.connection import StreamEvent
from acp.core import ClientSideConnection
from pydantic import ValidationError

from orbit_lsp.checks.sandbox.sandbox import scratch_folder
from orbit_lsp.core import VERSION
from orbit_lsp.core.change import Change
from orbit_lsp.core.chat import Usage
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Notice, Progress
from orbit_lsp.core.tables.agents import AgentSettings
from orbit_lsp.models.choice import Chooser
from orbit_lsp.models.ledger import Ledger
from orbit_lsp.workers.agents.client import Client
from orbit_lsp.workers.agents.copy import Copy
from orbit_lsp.workers.agents.faults import STOPS, cause_in, fault
from orbit_lsp.workers.agents.process import AgentProcess
from orbit_lsp.workspace.snapshot import Draft

_POLL_SECONDS = 0.1


async def run_agent(
    name: str,
    agent: AgentSettings,
    draft: Draft,
    prompt: str,
    approve: Chooser,
    emit: Emit,
    ledger: Ledger,
) -> Change:
    """The whole draft's change, with the agent's work in it."""
    process = await asyncio.to_thread(AgentProcess, name, agent)
    emit(Progress(f"Starting {name}"))
    async with _copy_of(draft) as copy:
        client = Client(process, copy, approve, emit)
        await _Visit(process, client, ledger).run(draft.snapshot.root, copy.folder, prompt)
        change, left_out = await asyncio.to_thread(copy.harvest, prompt, process.keys)
    if left_out:
        more = f" and {len(left_out) - 5} more" * (len(left_out) > 5)
        emit(Notice(f"Left out of {name}'s work: {', '.join(left_out[:5])}{more}."))
    if change == draft.change and (said := client.shown(client.said).strip()):
        if not client.calls and (cause := cause_in(said)):
            raise fault(process, cause, "said", said)
        emit(Notice(f"{name} said: {said}"))
    return change


@contextlib.asynccontextmanager
async def _copy_of(draft: Draft) -> AsyncIterator[Copy]:
    scratch = scratch_folder()
    folder = Path(scratch.name).resolve() / draft.snapshot.root.name
    laying = asyncio.ensure_future(asyncio.to_thread(Copy, draft, folder))
    try:
        yield await asyncio.shield(laying)
    finally:
        await asyncio.wait([laying])  # A thread cannot be cancelled.
        await asyncio.to_thread(scratch.cleanup)


class _Visit:
    def __init__(self, agent: AgentProcess, client: Client, ledger: Ledger) -> None:
        self._agent, self._client, self._ledger = agent, client, ledger
        self._heard = time.monotonic()
        self._counted = Usage()

    async def run(self, root: Path, copy: Path, prompt: str) -> None:
        agent = self._agent
        try:
            async with agent.running(root, copy) as streams:
                link = connect_to_agent(cast(Any, self._client), *streams, observers=[self._hear])
                talk = asyncio.create_task(self._talk(link, copy, prompt))
                started = time.monotonic()
                try:
                    await self._watch(talk)
                finally:
                    self._ledger.usage.decode_seconds += time.monotonic() - started
                    talk.cancel()
                    with contextlib.suppress(ConnectionError):
                        await link.close()
        except RequestError as error:
            said = f"{error} {json.dumps(error.data) if error.data else ''}"
            raise fault(agent, cause_in(said, error.code) or "crash", "said", said) from None
        except ConnectionError:
            said = "\n".join(agent.stderr.strip().splitlines()[-3:])
            raise fault(agent, cause_in(said) or "crash", "ended early", said) from None
        except ValidationError:
            raise fault(agent, "bad output", "does not keep to the protocol") from None

    async def _talk(self, link: ClientSideConnection, copy: Path, prompt: str) -> None:
        agent, mode = self._agent, self._agent.settings.mode
        files = acp.FileSystemCapabilities(read_text_file=True, write_text_file=True)
        orbit = acp.Implementation(name="orbit", version=VERSION)
        hello = await link.initialize(PROTOCOL_VERSION, acp.ClientCapabilities(fs=files), orbit)
        if hello.protocol_version != PROTOCOL_VERSION:
            raise fault(agent, "bad output", f"speaks version {hello.protocol_version} of ACP")
        session = await link.new_session(str(copy))
        if mode:
            modes = [offer.id for offer in session.modes.available_modes] if session.modes else []
            if mode not in modes:
                raise UsageError(
                    f"{agent.name} has no mode '{mode}'. Change agents.{agent.name}.mode; "
                    f"it offers {', '.join(modes) or 'none'}.",
                    "no access",
                )
            await link.set_session_mode(session_id=session.session_id, mode_id=mode)
        blocks: list[Any] = [acp.TextContentBlock(text=prompt)]
        reply = await link.prompt(session_id=session.session_id, prompt=blocks)
        if reply.stop_reason in STOPS:
            cause, what = STOPS[reply.stop_reason]
            said = self._client.shown(self._client.said)
            raise fault(agent, cause_in(said) or cause, what, said)

    async def _watch(self, talk: asyncio.Task[None]) -> None:
        """Until the agent is done, is silent for too long, or has spent the budget."""
        patience, self._heard = self._agent.settings.stall_timeout, time.monotonic()
        while not (await asyncio.wait([talk], timeout=_POLL_SECONDS))[0]:
            usage = self._ledger.usage
            if usage.prompt_tokens + usage.generated_tokens > self._ledger.budget:
                raise self._ledger.spent()
            if self._agent.has_exited and not (await asyncio.wait([talk], timeout=1))[0]:
                raise ConnectionError  # Something that it started keeps its output open.
            if self._client.questions:
                self._heard = time.monotonic()
            if time.monotonic() - self._heard > patience:
                raise fault(self._agent, "stall", f"said nothing for {patience:g} s")
        talk.result()

    def _hear(self, event: StreamEvent) -> None:
        """Tokens are read off the wire, as the library drops those that come with a reply."""
        if "error" not in event.message:  # What is no JSON is answered with an error.
            self._heard = time.monotonic()
        match event.message:
            case {"result": {"usage": {"totalTokens": int(total)} as usage}} | {
                "params": {"update": {"cumulativeUsage": {"totalTokens": int(total)} as usage}}
            }:
                self._count(total, usage.get("outputTokens"), usage.get("cachedReadTokens"))
            case {"params": {"update": {"sessionUpdate": "usage_update", "used": int(used)}}}:
                self._count(used, 0, 0)  # It has read at least what its context holds.

    def _count(self, total: int, generated: int | None, cached: int | None) -> None:
        """Each report covers the whole visit so far."""
        old, new = self._counted, Usage(total - (generated or 0), cached or 0, generated or 0)
        if total >= old.prompt_tokens + old.generated_tokens:
            self._ledger.usage.add(Usage(*map(sub, astuple(new), astuple(old))))
            self._counted = new
