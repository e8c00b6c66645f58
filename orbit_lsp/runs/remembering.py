"""Turns what becomes of runs into lessons, and lets the user read and delete them."""

import shutil
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.core.change import Change, Region
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Check
from orbit_lsp.models.host.client import forget_prompts
from orbit_lsp.runs.images import images_folder
from orbit_lsp.runs.pruning import drop_files_of
from orbit_lsp.store.memory import Entry, Kind, MemoryStore
from orbit_lsp.store.runs import Record, RunStore
from orbit_lsp.workspace.parts import parts_of
from orbit_lsp.workspace.secrets import conceal, conceal_lines
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import plain_lines

MAX_RULE = 400
_BRIEF = 160


class Memory:
    def __init__(self, root: Path, runs: RunStore) -> None:
        self._store = MemoryStore(root)
        self._root = root
        self._runs = runs
        self.prompt_history = folders.data() / f"questions-{folders.short_hash(root)}.txt"

    def entries(self) -> list[Entry]:
        return self._store.entries()

    def add(self, rule: str) -> Entry:
        if not 0 < len(rule := " ".join(rule.split())) <= MAX_RULE:
            raise UsageError(f"A rule is some text of up to {MAX_RULE:,} characters.")
        return self._store.add(Entry("rule", conceal(rule)))

    async def forget(self, name: str) -> int:
        """Delete an entry, or a run with all that was learned from it. Returns how many."""
        entries = [entry for entry in self.entries() if name and name in (entry.id, entry.run)]
        runs = [self._runs.get(name)] if self._runs.holds(name) else []
        if talk := runs and runs[0].conversation:  # Each later answer holds all that came before.
            runs = [record for record in self._runs.newest_first() if record.conversation == talk]
        if not entries and not runs:
            raise UsageError(f"Nothing is remembered as {name}. See `orbit memory list`.")
        return await self._delete(entries, runs)

    async def forget_all(self) -> int:
        """Conversations go too. Proposals stay, for undo, and no prompt is made from them."""
        self.prompt_history.unlink(missing_ok=True)
        shutil.rmtree(images_folder(self._root), ignore_errors=True)
        talks = [record for record in self._runs.newest_first() if record.conversation]
        return await self._delete(self.entries(), talks)

    def learn(self, kind: Kind, record: Record, text: str | None = None) -> None:
        """The user's latest word on a run replaces what they said of it before."""
        if not record.change:
            return
        if kind in (verdicts := ("accepted", "rejected", "undone")):
            old = [e for e in self.entries() if e.run == record.result.id and e.kind in verdicts]
            self._store.forget(old)
        place = place_of(record.region) if record.region else record.change[0].path
        text = text or _written(Snapshot(self._root).restore(record.change[:1]))
        text = _brief(text, 2 * _BRIEF)
        self._store.add(Entry(kind, text, _brief(record.request), place, record.result.id))

    def learn_from_check(
        self, record: Record, change: Change, check: Check, *, is_given: bool
    ) -> None:
        """`is_given` says that the user named the command for this run."""
        command = check.command
        if check.verdict == "passed" and is_given and command and conceal(command) == command:
            self._store.add(Entry("recipe", command, run=record.result.id))
        elif check.verdict == "failed" and check.failures:
            error = _brief(check.card.rpartition("\n")[2])
            self.learn(
                "failed", record, f"`{_written(change)}` failed {check.failures[0]}: {error}"
            )

    def recipe(self) -> str | None:
        """The last check that the user named and that passed."""
        return next((entry.text for entry in self.entries() if entry.kind == "recipe"), None)

    async def _delete(self, entries: list[Entry], runs: list[Record]) -> int:
        if running := [record for record in runs if record.result.status == "running"]:
            raise UsageError(f"Run {running[0].result.id} is still going. Cancel it first.")
        self._store.forget(entries)
        for record in runs:
            self._runs.delete(record.result.id)
            drop_files_of(record.result.id)
        if images := _images(runs):
            for image in images - _images(list(self._runs.newest_first())):
                Path(image).unlink(missing_ok=True)
        await forget_prompts()  # Any of them may quote a rule or a conversation.
        return len(entries) + len(runs)


def place_of(region: Region) -> str:
    """Lines move, so they are no part of it."""
    return f"{region.path}::{region.symbol}" if region.symbol else region.path


def _images(runs: list[Record]) -> set[str]:
    return {image for run in runs for turn in run.messages for image in turn.get("images", [])}


def _written(change: Change) -> str:
    lines, parts = plain_lines(change[0].after or ""), parts_of(change[0])[: _BRIEF // 2]
    added = [line.strip() for p in parts for line in conceal_lines(lines, p.new_start, p.new_end)]
    return _brief("; ".join(filter(None, added)) or "a removal")


def _brief(text: str, length: int = _BRIEF) -> str:
    return " ".join(conceal(text).split())[:length]
