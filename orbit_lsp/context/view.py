"""A region as a model is shown it, with as much of its surroundings as the budget allows."""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath

from orbit_lsp.context.memory import Recall
from orbit_lsp.core.change import Region
from orbit_lsp.core.chat import estimate_tokens
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.plan import Brief
from orbit_lsp.index.client import IndexClient
from orbit_lsp.workspace.languages import fence_label, language_of
from orbit_lsp.workspace.snapshot import Draft, Snapshot
from orbit_lsp.workspace.syntax import Definition, Outline, outline
from orbit_lsp.workspace.targets import surrounding
from orbit_lsp.workspace.text import dedent, join_lines, plain_lines, words

# An index that is still being built must not hold up an edit.
_INDEX_SECONDS = 2
_LINES_BEFORE_INSERTION = 12
_NAMES_LOOKED_UP = 40
_NAMESAKES = 2


@dataclass
class View:
    path: str
    label: str
    code: str
    """Without the indentation that all its lines share."""
    inside: str = ""
    imports: list[str] = field(default_factory=list)
    signatures: list[str] = field(default_factory=list)
    related: list[tuple[str, str]] = field(default_factory=list)
    """Places, and the code there."""
    lead: str = ""
    """How new code should begin."""
    after: str = ""
    """The line that will follow it."""
    part: str = ""
    """The lines of `code` that are to be rewritten, if not all are."""
    is_bare: bool = False
    """Nothing is told of where the code stands."""
    recall: Recall = field(default_factory=Recall)
    brief: Brief = field(default_factory=Brief)

    @cached_property
    def rules(self) -> list[str]:
        return self.recall.standing(self.code)

    def of_part(self, code: str, *, alone: bool) -> "View":
        """Shown any more than a part, a small model writes out the function around it."""
        if not alone:
            return replace(self, part=code)
        return View(self.path, self.label, code, is_bare=True, recall=self.recall, brief=self.brief)

    @property
    def fence(self) -> str:
        """Longer than any run of backticks that the code has, or is likely to get."""
        longest = max(map(len, re.findall("`+", self.code)), default=0)
        return "`" * max(longest + 1, 4 if self.label in ("md", "markdown", "mdx") else 3)


async def view_of(
    draft: Draft,
    region: Region,
    index: IndexClient | None,
    budget: int,
    *,
    is_growing: bool = False,
) -> View:
    """`budget` is in tokens, and limits everything but the region itself.

    Code that `is_growing` may come to use anything that its file imports.
    """
    file = await asyncio.to_thread(_parsed, draft, region.path)
    code = code_of(draft.read(region.path) or "", region)
    view = View(region.path, fence_label(region.path), code)
    view.inside = " > ".join(item.signature.rstrip(":") for item in surrounding(file, region))
    used = _used_here(file, region, code)
    if index:
        names = _called(code) | (file.imported_words if is_growing else set())
        used += await _used_from_elsewhere(draft, region.path, file, names, index)

    def fits(text: str) -> bool:
        nonlocal budget
        cost = estimate_tokens(text) + 2
        budget -= cost if (affordable := cost <= budget) else 0
        return affordable

    imports = [
        " ".join(file.text_of(span).split())
        for span in file.imports
        if not region.start <= span.start < region.end
    ]
    named = words(code) - {"import", "from", "as", "use", "const", "include"}
    wanted = [text for text in imports if words(text) & named and fits(text)]
    view.signatures = [item.signature.rstrip(":") for item in used if fits(item.signature)]
    view.imports = [text for text in imports if text in wanted or fits(text)]
    view.related = [(place, text) for place, text in _related(file, region) if fits(text)]
    return view


def code_of(text: str, region: Region) -> str:
    code = join_lines(dedent(outline(region.path, text).lines[region.start : region.end]))
    return code if code.strip() else ""


def excerpts(snapshot: Snapshot, regions: list[Region], budget: int) -> list[tuple[str, str]]:
    """As many of the regions as fit. A new file is mostly made of code that moves out of them."""
    found = []
    for region in regions:
        code = "\n".join(plain_lines(snapshot.read(region.path) or "")[region.start : region.end])
        if (cost := estimate_tokens(code)) <= budget:
            budget -= cost
            found.append((str(region), code))
    return found


def _parsed(draft: Draft, path: str) -> Outline:
    file = outline(path, draft.read(path) or "")
    _ = file.definitions, file.imports  # Computed here, off the event loop.
    return file


def _used_here(file: Outline, region: Region, code: str) -> list[Definition]:
    if region.is_empty:
        nearest = sorted(file.definitions, key=lambda item: abs(item.start - region.start))
        return nearest[:6]
    found = []
    for name in _called(code):
        namesakes = file.by_name.get(name, ())
        others = [
            item for item in namesakes if item.end <= region.start or item.start >= region.end
        ]
        found += sorted(others, key=lambda item: abs(item.start - region.start))[:_NAMESAKES]
    return sorted(found, key=lambda item: item.start)


async def _used_from_elsewhere(
    draft: Draft, path: str, file: Outline, wanted: set[str], index: IndexClient
) -> list[Definition]:
    """The definitions behind the names that the file's imports bring in."""
    imported = file.imported_words
    names = wanted - {item.name for item in file.definitions}
    if not imported or not names:
        return []
    hits = []
    with contextlib.suppress(TimeoutError, OrbitError):
        async with asyncio.timeout(_INDEX_SECONDS):
            hits = await index.definitions(sorted(names)[:_NAMES_LOOKED_UP], apart_from=path)
    found = []
    for hit in hits:
        other = PurePosixPath(hit.path)
        module = other.parent.name if other.stem in ("__init__", "index", "mod") else other.stem
        reachable = module in imported or (other.suffix == ".go" and other.parent.name in imported)
        if reachable and language_of(hit.path) is file.language:
            # The index only points the way: the text comes from the draft, so it is never stale.
            definitions = (await asyncio.to_thread(_parsed, draft, hit.path)).definitions
            found += [item for item in definitions if item.symbol == hit.symbol][:1]
    return found


def _called(code: str) -> set[str]:
    return set(re.findall(r"\b([^\W\d]\w*)\(", code))


def _related(file: Outline, region: Region) -> Iterator[tuple[str, str]]:
    """What leads up to new text, and the constants that the region uses."""
    if region.is_empty and not file.language and region.start:
        before = file.lines[max(0, region.start - _LINES_BEFORE_INSERTION) : region.start]
        yield "the lines before", "\n".join(before)
    code = words(" ".join(file.lines[region.start : region.end]))
    for span in file.statements:
        constant = re.match(r"(?:[a-z#]+ )*([A-Z_][A-Z\d_]+)\b", file.lines[span.start])
        if constant and constant[1] in code and not region.start <= span.start < region.end:
            yield f"line {span.start + 1}", file.text_of(span)
