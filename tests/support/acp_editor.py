"""An editor for `orbit acp`, on the protocol's own client library."""

import asyncio
import contextlib
import os
from pathlib import Path

import acp
from acp import schema

from tests.conftest import ORBIT


class Editor:
    """Like Zed, it keeps text with plain line ends. It saves nothing."""

    def __init__(self, project):
        self.project = project
        self.buffers, self.updates, self.asked, self.answers = {}, [], [], []
        self.read_only = set()
        self.heard = asyncio.Event()

    @contextlib.asynccontextmanager
    async def opened(self, *arguments, reads=True, writes=True):
        started = acp.spawn_agent_process(self, ORBIT, "acp", *arguments, env=dict(os.environ))
        async with started as (self.agent, self.process):
            files = schema.FileSystemCapabilities(read_text_file=reads, write_text_file=writes)
            await self.agent.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities(fs=files))
            self.session = (await self.agent.new_session(str(self.project.root))).session_id
            yield self

    def mention(self, name, fragment=""):
        uri = self.project.uri(name) + fragment
        return schema.ResourceContentBlock(name=name, uri=uri)

    async def prompt(self, *parts, answers=()):
        """What the agent said. Each answer is an option's name, or a function that gives one."""
        start, self.answers = len(self.updates), list(answers)
        blocks = [schema.TextContentBlock(text=p) if isinstance(p, str) else p for p in parts]
        self.stop_reason = (await self.agent.prompt(self.session, blocks)).stop_reason
        return "".join(u.content.text for u in self.told("agent_message_chunk", start)).strip()

    def told(self, kind, start=0):
        return [update for update in self.updates[start:] if update.session_update == kind]

    async def session_update(self, update, **_):
        self.updates.append(update)
        if update.session_update == "agent_message_chunk":
            self.heard.set()

    async def request_permission(self, tool_call, options, **_):
        self.asked.append((tool_call, {option.name: option.kind for option in options}))
        answer = self.answers.pop(0)
        name = await answer() if callable(answer) else answer
        chosen = [schema.AllowedOutcome(option_id=o.option_id) for o in options if o.name == name]
        return schema.RequestPermissionResponse(outcome=[*chosen, schema.DeniedOutcome()][0])

    async def read_text_file(self, path, **_):
        name = self._name(path)
        if name not in self.buffers and not Path(path).is_file():
            raise acp.RequestError.resource_not_found(path)
        text = self.buffers.get(name) or Path(path).read_text("utf-8-sig", "replace")
        return schema.ReadTextFileResponse(content=text)

    async def write_text_file(self, path, content, **_):
        if self._name(path) in self.read_only:
            raise acp.RequestError(-32603, "It is read-only")
        self.buffers[self._name(path)] = content

    def _name(self, path):
        return Path(path).relative_to(self.project.root).as_posix()
