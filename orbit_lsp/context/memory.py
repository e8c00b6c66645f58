"""Chooses what a prompt is reminded of: lasting rules, and lessons from earlier runs."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from orbit_lsp.context.relevance import likeness, topics
from orbit_lsp.core.chat import estimate_tokens
from orbit_lsp.core.errors import UsageError
from orbit_lsp.store.memory import LASTING, Entry
from orbit_lsp.workspace.snapshot import MAX_FILE_BYTES, Snapshot
from orbit_lsp.workspace.text import decode_document, plain_lines

RULES_FILE = "AGENTS.md"
_MOST_LESSONS = 2
# How alike two requests must be for a lesson to carry over, in its own place and elsewhere.
_ALIKE_HERE = 0.5
_ALIKE_ELSEWHERE = 0.6
_ITEM = re.compile(r"\s{0,1}(?:[-*+]|\d+[.)])\s+")
# A rule with one of these words bears on any code that is written.
_STYLE = topics(
    "always never prefer avoid must style naming docstring comments annotations hints quotes "
    "imports functions variables exceptions logging"
)
_CHORES = topics("run commit branch install build deploy pull push release review")


@dataclass
class Recall:
    """All that might be said for one place, and the tokens that it may take."""

    budget: int = 0
    place: str = ""
    own_rules: list[str] = field(default_factory=list)
    written_rules: list[str] = field(default_factory=list)
    lessons: list[Entry] = field(default_factory=list)

    def standing(self, code: str) -> list[str]:
        """The rules for writing this code, known before the request is."""
        subject = topics(f"{self.place} {code}")

        def weight(rule: str) -> int:
            said = topics(rule)
            return len(said & subject) + 2 * len(said & _STYLE) - 2 * len(said & _CHORES)

        written = [
            rule for rule in self.written_rules if weight(rule) > 0 or not topics(rule) & _CHORES
        ]
        ranked = [sorted(rules, key=weight, reverse=True) for rules in (self.own_rules, written)]
        return _within(self.budget * 2 // 3, [*ranked[0], *ranked[1]])

    def for_edit(self, request: str, said: list[str]) -> list[str]:
        """What bears on a request, beyond the rules `said` already."""
        lessons = [
            advice(entry)
            for entry in self.lessons
            if entry.kind != "accepted" and self._carries_over(entry, request)
        ]
        rules = _matching(request, [*self.own_rules, *self.written_rules], least=2)
        left = self.budget - sum(map(estimate_tokens, said))
        return _within(left, [*lessons[:_MOST_LESSONS], *(r for r in rules if r not in said)])

    def for_question(self, question: str) -> list[str]:
        rules = _matching(question, [*self.own_rules, *self.written_rules], least=1)
        told = _matching(question, list(map(account, self.lessons)), least=2)
        return _within(self.budget, [*rules[:3], *told[:_MOST_LESSONS], *self.own_rules])

    def _carries_over(self, entry: Entry, request: str) -> bool:
        """What went wrong is about one place. What the user added is about their taste."""
        is_here = entry.place == self.place
        if not is_here and entry.kind != "refined":
            return False
        return likeness(entry.request, request) >= (_ALIKE_HERE if is_here else _ALIKE_ELSEWHERE)


def recall(snapshot: Snapshot, entries: list[Entry], place: str, budget: int) -> Recall:
    """Rules files are read from the place's folder upwards, so the nearest comes first."""
    folders = PurePosixPath(place.partition("::")[0] or "top").parents
    written = [rule for folder in folders for rule in rules_in(snapshot, str(folder / RULES_FILE))]
    own = [entry.text for entry in entries if entry.kind == "rule"]
    recipes = [account(entry) for entry in entries if entry.kind == "recipe"]
    lessons = [entry for entry in entries if entry.kind not in LASTING]
    return Recall(budget, place, own, written + recipes, lessons)


def rules_in(snapshot: Snapshot, path: str) -> list[str]:
    with contextlib.suppress(UsageError, OSError):
        path = snapshot.resolve(path)
        text, file = snapshot.buffers.get(path), snapshot.root / path
        if text is None and file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
            text = decode_document(file.read_bytes())
        return list(_items(plain_lines(text or "")))
    return []


def advice(entry: Entry) -> str:
    """A lesson as an editing model reads it."""
    if entry.kind == "refined":
        return f"For such a change the user also wants: {entry.text}"
    if entry.kind == "failed":
        return f"An earlier try {entry.text}"
    return f"The user turned down `{entry.text}`. Do it another way."


def account(entry: Entry) -> str:
    """An entry as a person reads it."""
    if entry.kind in LASTING:
        return entry.text if entry.kind == "rule" else f"The tests run with `{entry.text}`."
    outcome = {
        "refined": f"the user then asked: {entry.text}",
        "failed": f"the change {entry.text}",
    }.get(entry.kind, f"the change `{entry.text}` was {entry.kind}.")
    return f'Asked "{entry.request}" in {entry.place}, {outcome}'


def _items(lines: list[str]) -> Iterator[str]:
    """Each paragraph or list item of some Markdown, on one line. A code block joins its lead-in."""
    item: list[str] = []
    is_code = is_over = False
    for line in lines:
        if line.lstrip().startswith(("```", "~~~")):
            is_code, is_over = not is_code, is_code
        elif is_code:
            item += [f"`{line.strip()}`"] if line.strip() else []
        elif not line.strip() or line.startswith("#"):
            is_over = True
        else:
            if item and (is_over or _ITEM.match(line)):
                yield " ".join(item)
                item = []
            item.append(line[mark.end() :].strip() if (mark := _ITEM.match(line)) else line.strip())
            is_over = False
    if item:
        yield " ".join(item)


def _matching(request: str, texts: list[str], least: int) -> list[str]:
    asked = topics(request)
    shared = {text: len(asked & topics(text)) for text in texts}
    return sorted((text for text in shared if shared[text] >= least), key=lambda t: -shared[t])


def _within(budget: int, texts: Iterable[str]) -> list[str]:
    chosen = []
    for text in dict.fromkeys(texts):
        if (cost := estimate_tokens(text)) <= budget:
            budget -= cost
            chosen.append(text)
    return chosen
