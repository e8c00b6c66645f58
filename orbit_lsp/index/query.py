"""Reads what a query says about code: its words, names, paths, stack frames and quoted text."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from orbit_lsp.index.terms import FILLER, exact, terms

_LONGEST = 20_000
_MOST_PHRASES = 40

# What a word counts for in the first line, in a code sample and in a stack trace. Prose counts 1.
_TITLE, _SAMPLE, _TRACE = 3.0, 0.35, 0.2
# A name counts this much more when it is the whole query.
_ALONE = 3.0
# A report starts with its point, so a word this many characters in counts half.
_HALF_WAY = 1000
# As in BM25, a repeated word counts for less each time, and never for more than this.
_REPEATS = 9
# Up to so many words of prose make a question, and from so many on a report.
_QUESTION, _REPORT = 12, 36

_PATH = r"(?<![\w./\\-])[\w./\\-]+\.[A-Za-z]{1,6}\b"
_FRAME = re.compile(
    rf"""(?P<path>{_PATH})
    (?: ",\ line\ (?P<python>\d{{1,7}}) (?:,\ in\ (?P<function>\w+))?
      | (?: : | :line\ | \( ) (?P<line>\d{{1,7}})
      | \ in\ (?P<notebook>\w+)\( )""",
    re.VERBOSE,
)
_CODE = re.compile(
    r"^(\s\s|\t|>>>|\.\.\.|In \[|Out\[|\$ |(from \S+ )?import |class |def |[\w.\[\], ]+ = )|[;{}(]$"
)
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:(?:\.|::|#)[^\W\d]\w*)*")
_ANNOUNCED = r"(?i:error|exception|warning|panic|fatal|message|say|log)\w{0,20}: (.*)"
_QUOTED = re.compile(_ANNOUNCED + r"""|["`]([^"`\n]{12,})["`]""")


class Frame(NamedTuple):
    path: str
    line: int | None
    function: str | None


class Query:
    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:  # A long log has its cause at one end or the other.
            text = f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
        self.text = text.strip()
        self.title = self.text.partition("\n")[0]

    @cached_property
    def terms(self) -> dict[int, float]:
        """With their weights. Two words side by side also stand for the name they would make."""
        counts: dict[int, float] = defaultdict(float)
        read = 0
        for line, weight in self._lines:
            words = re.findall(r"\w+", line)
            found = list(terms(" ".join(filter(_is_telling, words))))
            if weight >= 1:
                found += [term for pair in pairwise(words) for term in _joined(*pair)]
            for term in found:
                counts[term] += weight / (1 + read / _HALF_WAY)
            read += len(line)
        counts = counts or dict.fromkeys(terms(self.text), 1.0)
        return {term: _REPEATS * n / (n + _REPEATS - 1) for term, n in counts.items()}

    @cached_property
    def report(self) -> float:
        """From 0 for a question, a name or a bare stack trace, to 1 for a report in prose."""
        words = sum(len(line.split()) for line, weight in self._lines if weight >= 1)
        return min(max((words - _QUESTION) / (_REPORT - _QUESTION), 0), 1)

    @cached_property
    def names(self) -> dict[str, float]:
        """The words written as code, with their weights. In `a.b.c`, `b.c` counts most."""
        found: dict[str, float] = {}
        for line, weight in self._lines:
            for match in _NAME.finditer(line) if weight > _TRACE else ():
                steps = re.split(r"\W+", match[0])
                if len(steps) > 1 or _is_code(match) or match[0] == self.text:
                    worth = _ALONE if match[0] == self.text else weight / _TITLE
                    for name in (*steps, *map(".".join, pairwise(steps))):
                        share = 1 if name == ".".join(steps[-2:]) else 0.5
                        found[name] = max(found.get(name, 0), share * worth)
        return found

    @cached_property
    def paths(self) -> set[str]:
        """What may be a file's path or a module's dotted name, outside any stack trace."""
        lines = (line for line, weight in self._lines if weight > _TRACE)
        return {path for line in lines for path in re.findall(rf"{_PATH}|\b\w+(?:\.\w+)+", line)}

    @cached_property
    def frames(self) -> list[Frame]:
        """Innermost first."""
        matches = list(_FRAME.finditer(self.text))
        if any(match["python"] or match["notebook"] for match in matches):
            matches.reverse()
        found = [
            Frame(
                m["path"],
                int(m["python"] or m["line"] or 0) or None,
                m["function"] or m["notebook"],
            )
            for m in matches
        ]
        return list(dict.fromkeys(found))

    @cached_property
    def phrases(self) -> list[str]:
        """Each three words in a row of what may be a message. Values break up a longer run."""
        quotes = ["".join(groups) for groups in _QUOTED.findall(self.text)]
        if self.text == self.title and not self.text.endswith("?"):
            quotes.append(self.text)
        runs = (words[n : n + 3] for words in map(str.split, quotes) for n in range(len(words) - 2))
        telling = (" ".join(run) for run in runs if any(map(_is_telling, run)))
        return list(dict.fromkeys(telling))[:_MOST_PHRASES]

    def asks_for(self, pattern: str) -> bool:
        """Whether this is a question, and holds one of some words."""
        return self.report < 0.5 and bool(re.search(rf"(?i)\b({pattern})\b", self.title))

    @cached_property
    def _lines(self) -> list[tuple[str, float]]:
        found, is_fenced, was_frame = [], False, False
        for number, line in enumerate(self.text.split("\n")):
            is_frame = number > 0 and bool(_FRAME.search(line))
            if is_frame or line.startswith("Traceback (") or (was_frame and line[:1].isspace()):
                weight = _TRACE
            elif number == 0:
                weight = _TITLE
            else:
                weight = _SAMPLE if is_fenced or _CODE.search(line.rstrip()) else 1.0
            found.append((line, weight))
            is_fenced ^= line.lstrip().startswith("```")
            was_frame = is_frame
        return found


def _is_telling(word: str) -> bool:
    return word.lower() not in FILLER and not (word.isdigit() and len(word) < 3)


def _is_code(match: re.Match[str]) -> bool:
    """Whether a word's spelling, or what follows it, marks it as a name."""
    word, after = match[0], match.string[match.end() : match.end() + 1]
    is_capitalised = word[0].isupper() and match.start() > 0
    is_compound = "_" in word or word[1:] != word[1:].lower()
    return _is_telling(word) and (is_compound or is_capitalised or after in ("(", "`"))


def _joined(first: str, second: str) -> set[int]:
    if not (first + second).isalpha() or not _is_telling(first):
        return set()
    names = (f"{first}{second}".lower(), f"{first}_{second}".lower())
    return {exact(form) for name in names for form in (name, name.removesuffix("s"))}
