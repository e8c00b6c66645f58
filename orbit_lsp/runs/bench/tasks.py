"""Draws the benchmark's tasks from folders of real code."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from orbit_lsp.core.errors import UsageError
from orbit_lsp.runs.bench import held, kinds
from orbit_lsp.runs.bench.kinds import Edit, Kind
from orbit_lsp.runs.bench.rows import Attempt
from orbit_lsp.runs.bench.shapes import is_solved
from orbit_lsp.runs.bench.sources import Function, Splice, files_in, functions_in
from orbit_lsp.workspace.text import dedent, join_lines, plain_lines

COUNTS = {"all": 63, "tuning": 42, "held": 21}
LONG_REGION = 100
LONG_FILE = 200

# In characters. With its echo, each fits a context of 8,192 tokens.
_LARGEST_REGION = 8_000
_LARGEST_WHOLE_FILE = 11_000

# Each part goes round these, so that its first few tasks are as mixed as all of them.
_XS, _S, _M, _L, _XL, _XXL = (10, 19), (20, 39), (40, 69), (70, 99), (100, 159), (160, 300)
_SIZES = (
    *(_S, _XS, _XL, _M, _XS, _S, _L),
    *(_M, _XS, _XXL, _S, _M, _XS, _XL),
    *(_S, _M, _L, _XS, _S, _XL, _M),
)
_IN_MIDDLING_FILES = (0, 4, 11, 14, 17)
_TUNING_KINDS = (*kinds.KINDS, *kinds.KINDS[:2])


@dataclass(frozen=True)
class Task:
    part: str
    """`tuning` or `held`."""
    language: str
    path: str
    """Within the folder that it was drawn from."""
    text: str
    """The whole file, with any slip that was planted in it."""
    name: str
    line: int
    """The function's heading, from 1."""
    start: int
    end: int
    """The function is lines `start` up to but not including `end`, from 0."""
    kind: str
    place: str
    instruction: str
    solutions: tuple[str, ...]

    @property
    def target(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def key(self) -> str:
        return f"{self.target} {self.kind}"

    @property
    def instruction_in_file(self) -> str:
        """For a contestant that has no cursor."""
        return f"In the function `{self.name}`: {self.instruction}"

    @property
    def code(self) -> str:
        """The function, without the indentation that all its lines share."""
        return join_lines(dedent(plain_lines(self.text)[self.start : self.end]))

    @property
    def lines(self) -> int:
        return self.end - self.start

    @property
    def file_lines(self) -> int:
        return self.text.count("\n")

    @property
    def file_fits(self) -> bool:
        """Whether the context holds the file and a rewrite of it."""
        return len(self.text) <= _LARGEST_WHOLE_FILE

    @property
    def suits_whole_file(self) -> bool:
        return self.file_fits and self.file_lines >= LONG_FILE

    def is_done_in(self, text: str) -> bool:
        return is_solved(self.path, text, self.solutions)

    def judged(self, text: str, seconds: float, **more: Any) -> Attempt:
        """The same test for every contestant, of the file as it left it."""
        diff = unified_diff(self.text.splitlines(True), text.splitlines(True), n=1)
        return Attempt(seconds=seconds, is_right=self.is_done_in(text), diff="".join(diff), **more)

    def write_in(self, root: Path) -> Path:
        (file := root / self.path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(self.text.encode())
        return file


def draw_tasks(
    folders: Mapping[str, Path], count: int, seed: int = 0, part: str = "all"
) -> list[Task]:
    """The first `count` tasks of a part. Every third task of all is held aside."""
    files = {language: files_in(folder, language) for language, folder in folders.items()}
    for listed in files.values():
        random.Random(seed).shuffle(listed)
    functions = cache(functions_in)
    tasks: list[Task] = []
    for number in range(3 * count):
        rounds, turn = divmod(number, 3)
        own_part, index = ("held", rounds) if turn == 2 else ("tuning", 2 * rounds + turn)
        if len(tasks) < count and part in ("all", own_part):
            language = list(folders)[index % len(folders)]
            # The parts share no file, and neither depends on whether the other is drawn.
            own_files = files[language][turn == 2 :: 2]
            used = {folders[language] / task.path for task in tasks}
            unused = (file for file in own_files if file not in used)
            tasks.append(_draw(folders[language], unused, functions, own_part, index, seed))
    return tasks


def _draw(
    folder: Path,
    files: Iterable[Path],
    functions: Callable[[Path], list[Function]],
    part: str,
    index: int,
    seed: int,
) -> Task:
    chance = random.Random(f"{seed} {part} {index}")
    mix = held.KINDS if part == "held" else _TUNING_KINDS
    kind = mix[index % len(mix)]
    slot = (index + index // len(_SIZES) + 2 * (part == "held")) % len(_SIZES)
    # Few long functions lend themselves to some kinds, and one of any length must then do.
    for (shortest, longest), file in product((_SIZES[slot], (_XS[0], _XXL[1])), files):
        for function in functions(file):
            if slot in _IN_MIDDLING_FILES and not _is_middling(function.source):
                break
            size = function.definition.end - function.definition.start
            if shortest <= size <= longest and (edit := kind.make(function, chance)):
                path = file.relative_to(folder).as_posix()
                task = _task(part, path, function, kind, edit, chance)
                if _is_sound(task):
                    return task
    raise UsageError(
        f"{folder} has too few functions for an edit of the kind `{kind.name}`. "
        "Name a larger folder, another seed or fewer tasks."
    )


def _task(
    part: str, path: str, function: Function, kind: Kind, edit: Edit, chance: random.Random
) -> Task:
    source, item = function.source, function.definition
    text = _spliced(source, edit.planted)
    instruction = chance.choice(kind.phrasings).format(**edit.words)
    return Task(
        part=part,
        language=function.language,
        path=path,
        text=text,
        name=item.name,
        line=function.node.start_point.row + 1,
        start=item.start,
        end=item.end + text.count("\n") - source.count("\n"),
        kind=kind.name,
        place=kind.place,
        instruction=instruction if chance.random() < 0.5 else instruction.replace("`", ""),
        solutions=tuple(dict.fromkeys(_spliced(source, one) for one in edit.solutions)),
    )


def _is_sound(task: Task) -> bool:
    """It fits the context, and its test passes a solution and fails the untouched file."""
    size = sum(len(line) + 1 for line in task.text.split("\n")[task.start : task.end])
    return (
        size <= _LARGEST_REGION
        and task.is_done_in(task.solutions[0])
        and not task.is_done_in(task.text)
    )


def _is_middling(text: str) -> bool:
    return LONG_FILE <= text.count("\n") <= 350 and len(text) <= _LARGEST_WHOLE_FILE


def _spliced(text: str, splices: Sequence[Splice]) -> str:
    for start, end, new in sorted(splices, reverse=True):
        text = text[:start] + new + text[end:]
    return text
