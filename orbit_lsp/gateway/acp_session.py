"""One conversation in an ACP editor: each prompt is a run, and each proposal a question."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

from orbit_lsp.core.change import Change, FileChange
from orbit_lsp.core.errors import Conflict, OrbitError, UsageError
from orbit_lsp.core.events import Notice, Progress, Result, Stepped, Text
from orbit_lsp.core.graph import draw
from orbit_lsp.core.plan import Plan
from orbit_lsp.gateway.acp_editor import Editor, fenced
from orbit_lsp.gateway.acp_prompts import Prompt, read_prompt
from orbit_lsp.runs.history import inverse
from orbit_lsp.runs.orbit import Orbit
from orbit_lsp.runs.run import Run
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.targets import path_in

_LONGEST_LIVE_PLAN = 200
"""Each update repeats the whole plan."""


class Session:
    def __init__(self, editor: Editor, options: dict[str, Any]) -> None:
        self._editor = editor
        self._unsaved: dict[str, str] = {}
        self.orbit = Orbit(
            editor.folder, choose=editor.choose, buffers=lambda: self._unsaved, **options
        )
        self._turn: asyncio.Task[None] | None = None
        self._known: set[str] = set()
        """The files met so far. An editor does not say which it has open."""
        self._answer: str | None = None
        self._proposal: str | None = None
        self._applied: list[str] = []

    async def take_turn(self, blocks: list[Any]) -> bool:
        """False if it was cancelled, which a new prompt also does."""
        await self.stop()
        self._turn = turn = asyncio.create_task(self._reply(blocks))
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            turn.cancel()
            raise
        return not turn.cancelled() and turn.result() is None

    async def stop(self) -> None:
        if turn := self._turn:
            if not turn.cancelling():
                turn.cancel()
            await asyncio.wait([turn])

    async def _reply(self, blocks: list[Any]) -> None:
        try:
            prompt = read_prompt(blocks, self.orbit.snapshot())
            if prompt.command == "undo":
                return await self._undo()
            self._known.update(map(path_in, prompt.targets))
            self._unsaved = await self._editor.unsaved(self._known)
            with tempfile.TemporaryDirectory() as folder:
                result = await self._watch(self._start(prompt, Path(folder)))
            await self._conclude(self.orbit.history.find(result.id))
        except OrbitError as error:
            await self._say_error(str(error))

    def _start(self, prompt: Prompt, scratch: Path) -> Run:
        orbit, words = self.orbit, prompt.words
        match prompt.command:
            case "explain" | "edit" | "document" | "tests":
                run: Run = getattr(orbit, prompt.command)(prompt.target, words)
                return run
            case "fix":
                return orbit.fix(next(iter(prompt.targets), None), words)
            case "refine" if not self._proposal:
                raise UsageError("There is nothing to refine yet. Start with /edit.")
            case "refine":
                return orbit.refine(prompt.text, self._proposal)
            case "refactor":
                return orbit.refactor(prompt.text, review=self._review)
            case "hunt":
                return orbit.hunt(list(map(path_in, prompt.targets)))
        selections = [target for target in prompt.targets if target != path_in(target)]
        if len(prompt.targets) == len(selections) == 1 and not prompt.images:
            return orbit.explain(prompt.target, words)
        images = [scratch / f"image-{number}" for number, _ in enumerate(prompt.images, 1)]
        for file, data in zip(images, prompt.images, strict=True):
            file.write_bytes(data)
        return orbit.ask(prompt.text, self._answer, images=images)

    async def _watch(self, run: Run) -> Result:
        editor, streamed, result = self._editor, "", run.record.result
        call = await editor.begin("Starting", "think")
        try:
            async for event in run:
                match event:
                    case Text(text):
                        streamed += text
                        await editor.say(text)
                    case Progress(message):
                        await editor.retitle(call, message)
                    case Notice(message):
                        await editor.say(f"\n\n{fenced(message)}\n\n")
                    case Stepped() if len(result.tasks) <= _LONGEST_LIVE_PLAN:
                        await editor.show_plan(result.tasks)
        finally:
            run.cancel()
            await run
            await editor.end(call, went_well=result.status in ("completed", "answered"))
        if result.answer and result.answer.strip() not in streamed:
            await editor.say("\n\n" * bool(streamed) + result.answer)
        return result

    async def _review(self, plan: str) -> str | None:
        tasks = Plan.from_toml(plan).reports()
        await self._editor.show_plan(tasks)
        question = f"Follow this plan?\n{draw(tasks, width=200)}"
        return plan if await self._editor.choose(question, ["Reject", "Follow it"]) == 1 else None

    async def _conclude(self, record: Record) -> None:
        editor, result = self._editor, record.result
        if result.status == "cancelled":
            return await editor.say("Cancelled.")
        if result.answer and record.messages:
            self._answer = result.id
        places = [editor.link(place.text, place.path, place.line) for place in result.citations]
        places += [editor.link(found.title, found.path, found.line) for found in result.findings]
        if places:
            await editor.say("\n" + "".join(f"\n- {place}" for place in dict.fromkeys(places)))
        if result.tasks:
            await editor.show_plan(result.tasks)
        if result.summary:
            await editor.say(f"\n\n{fenced(result.summary)}")
        if result.error:
            await self._say_error(result.error)
        if record.change:
            self._proposal = result.id
            await self._offer(record)
        return None

    async def _offer(self, record: Record) -> None:
        editor, history, result = self._editor, self.orbit.history, record.result
        lines = [result.check.summary, result.check.card] if result.check else []
        lines += [f"Moves {f.moved_from} to {f.path}." for f in record.change if f.moved_from]
        lines += [f"Deletes {file.path}." for file in record.change if file.new_digest is None]
        title = f"{' '.join(record.request.split())[:80]} ({result.verdict})"
        call = await editor.begin(
            title, "edit", "\n".join(filter(None, lines)), self._change_of(record)
        )
        try:
            options = ["Reject", "Apply anyway" if result.verdict == "failed" else "Apply"]
            if (answer := await editor.ask(call, options)) == 1:
                await self._apply(record)
            elif answer == 0:
                history.mark_rejected(record)
        finally:
            await editor.end(call, went_well=record.result.applied)
        if record.result.applied:
            self._applied.append(result.id)
            standing = record.result.check.summary if record.result.check else ""
            await editor.say(f"\n\nApplied. {standing} /undo takes it back.")
        else:
            await editor.say(f"\n\nNot applied. `orbit runs show {result.id}` still has it.")

    async def _apply(self, record: Record) -> None:
        history = self.orbit.history
        history.to_apply(record.result.id, force=True)
        if written := await self._through_editor(self._change_of(record)):
            history.mark_applied(record, written, self.orbit.snapshot())
        else:
            record.result = await self.orbit.apply(record.result, force=True)

    async def _undo(self) -> None:
        history = self.orbit.history
        records = map(history.find, reversed(self._applied))
        if not (record := next((record for record in records if record.result.applied), None)):
            raise UsageError("Nothing has been applied here. See `orbit runs undo` for other runs.")
        if await self._through_editor(inverse(self._change_of(record))):
            history.mark_undone(record)
        else:
            await self.orbit.undo(record.result)
        await self._editor.say("Taken back.")

    def _change_of(self, record: Record) -> Change:
        return self.orbit.snapshot().restore(record.change)

    async def _through_editor(self, change: Change) -> Change:
        """What was written, merged with unsaved text. Nothing, if it is for Orbit to write."""
        editor, paths = self._editor, [file.old_path for file in change]
        self._known.update(paths)
        unsaved = await editor.unsaved(paths)
        if not editor.can_write(change):
            if unsaved:
                raise Conflict(
                    f"This must be written to disk, and {', '.join(unsaved)} has unsaved text. "
                    "Save it, then use `orbit runs apply` or `orbit runs undo`."
                )
            return ()
        if not (change := Snapshot(self.orbit.root, unsaved).rebase(change)):
            raise Conflict("The text already reads that way.")
        written: list[FileChange] = []
        try:
            for file in change:
                await editor.write(file)
                written.append(file)
        except (OrbitError, asyncio.CancelledError):
            for file in inverse(tuple(written)):  # A new file can only be emptied.
                await editor.write(file)
            raise
        return change

    async def _say_error(self, error: str) -> None:
        first, _, card = error.partition("\n")
        await self._editor.say(f"\n\n{first}" + f"\n\n{fenced(card)}" * bool(card))
