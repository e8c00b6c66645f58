"""What an instruction allows a reply to take away. Anything else that goes missing is a fault."""

import re
from dataclasses import dataclass
from functools import cached_property

from orbit_lsp.workspace.text import words

_REWRITES = re.compile(
    r"\b(rewrit|simplif|shorte|condens|reimplement|refactor|inlin|merg|combin|one-?liner|dedup"
    r"|optimi[sz]|vectori[sz]|comprehension|restructur|clean)",
    re.I,
)
_REMOVES = re.compile(
    r"\b(remov|delet|drop|strip|get rid|eliminat|unused|dead|no longer|only)", re.I
)
_REPLACES = re.compile(
    r"\b(us(e|ing)\b|replac|instead|convert|switch|turn|make|chang|fix|extract|mov(e|ing)\b|split"
    r"|implement|return|call)",
    re.I,
)
_RENAMES = re.compile(r"renam|\bnam(e|es|ing)\b|\bcall it\b|snake.?case|camel.?case|split", re.I)
_REFORMATS = re.compile(r"whitespace|trailing space|(blank|empty) line|reformat|pep ?8|W29", re.I)
_PROSE = re.compile(r"comment|docstring|\bdocs?\b|document|todo|noqa|jsdoc", re.I)
_NAME = r"[`'\"]?([^\W\d]\w*(?:\.\w+)*)(?:\(\))?[`'\"]?"
_RENAME = re.compile(
    rf"\s*rename\s+(?:[a-z]+\s+){{0,3}}?{_NAME}\s+(?:to|as|into)\s+{_NAME}"
    r"(?:,?\s+(?:everywhere|throughout|across|in all|in every|and update)\b[\w\s']*)?\.?\s*",
    re.I,
)
_DOCUMENTS = re.compile(
    r"\s*(document\b|(add|write|update|improve|fix)( \S+){0,3}? (docstring|comment|jsdoc)s?\b)",
    re.I,
)
_SECOND_REQUEST = re.compile(r"\b(and|also|then|plus)\b|[,;+&]|\.\s+\w|hint|annotat", re.I)
_FILLER = frozenset({"the", "and", "for", "not", "with", "from", "that", "this", "self", "add"})


@dataclass(frozen=True)
class Intent:
    instruction: str

    @cached_property
    def words(self) -> set[str]:
        return words(self.instruction)

    @cached_property
    def plain_rename(self) -> tuple[str, str] | None:
        """The old name and the new, if the instruction asks for nothing else."""
        if not (match := _RENAME.fullmatch(self.instruction)):
            return None
        return match[1].rpartition(".")[2], match[2].rpartition(".")[2]

    @property
    def rewrites(self) -> bool:
        return bool(_REWRITES.search(self.instruction))

    @property
    def removes(self) -> bool:
        return bool(_REMOVES.search(self.instruction))

    @property
    def renames(self) -> bool:
        return bool(_RENAMES.search(self.instruction))

    @property
    def reformats(self) -> bool:
        return bool(_REFORMATS.search(self.instruction))

    @property
    def concerns_prose(self) -> bool:
        return bool(_PROSE.search(self.instruction))

    @property
    def only_documents(self) -> bool:
        return bool(_DOCUMENTS.match(self.instruction)) and not _SECOND_REQUEST.search(
            self.instruction
        )

    @property
    def may_drop_prose(self) -> bool:
        return self.concerns_prose and (self.removes or self.rewrites)

    def may_lose(self, lines: list[str], replaced_by: int) -> bool:
        """Whether one run of code lines may give way to `replaced_by` new ones."""
        loss = len(lines) - replaced_by
        if loss <= 0 or self.rewrites:
            return True
        named = {word for word in self.words - _FILLER if len(word) > 2} & words(" ".join(lines))
        if self.removes:
            return loss <= 8 or bool(named)
        if _REPLACES.search(self.instruction):
            return loss <= (12 if replaced_by else 4 if named else 2)
        return bool(replaced_by) and loss <= 2
