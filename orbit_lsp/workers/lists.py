"""Finds the end of a list of parameters or arguments, where one more can go."""

import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import decode, encode, indentation

# After these, the place of a new item is a matter of judgement.
_COMES_LAST = re.compile(r"splat|spread|rest_|variadic|comment|block_|generator|for_in")


@dataclass(frozen=True)
class ListEnd:
    line: int
    column: int
    separator: str

    def with_item(self, lines: list[str], item: str) -> list[str]:
        line = lines[self.line]
        changed = line[: self.column] + self.separator + item + line[self.column :]
        return [*lines[: self.line], *changed.split("\n"), *lines[self.line + 1 :]]


def list_end(
    file: Outline, line: int, column: int, kind: Literal["parameter", "argument"]
) -> ListEnd | None:
    """Of the list that the bracket at this place opens."""
    start = (line, len(encode(file.lines[line][:column])))
    node = file.root and file.root.named_descendant_for_point_range(start, (line, start[1] + 1))
    if not (node and node.start_point == start and kind in node.type):
        return None
    if not (items := node.named_children):
        return ListEnd(line, column + 1, "")
    last = items[-1]
    kinds = [last.type, *(child.type for child in last.named_children[:1])]
    if any(map(_COMES_LAST.search, kinds)) or any(item.type == "comment" for item in items):
        return None
    row, first = last.end_point.row, file.lines[last.start_point.row]
    is_stacked = len(items) > 1 and len(indentation(first)) == last.start_point.column
    before = decode(encode(file.lines[row])[: last.end_point.column])
    if before.endswith("(void"):
        return None
    return ListEnd(row, len(before), f",\n{indentation(first)}" if is_stacked else ", ")


def closing_bracket(items: str) -> int | None:
    """Where a list ends, in the text after its opening bracket."""
    depths = accumulate((letter == "(") - (letter == ")") for letter in items)
    return next((at for at, depth in enumerate(depths) if depth < 0), None)
