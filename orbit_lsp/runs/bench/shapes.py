"""Whether two texts are the same program, whatever their layout and comments."""

from tree_sitter import Node

from orbit_lsp.workspace import python
from orbit_lsp.workspace.languages import PYTHON, language_of
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import plain_lines

ANY = "ANYTHING"
"""In a solution, this stands for one expression, or for all the arguments of a call."""

Shape = str | tuple["Shape", ...]

_STRINGS = frozenset({"string", "interpreted_string_literal"})
_IMPORTS = frozenset({"import_statement", "import_from_statement", "import_declaration"})
_LAYOUT = frozenset({"comment", "line_continuation", "empty_statement", ";", ",", "(", ")", "\n"})
_BRACES_OPTIONAL = frozenset(
    {"if_statement", "else_clause", "for_statement", "for_in_statement", "while_statement"}
)


def is_solved(path: str, text: str, solutions: tuple[str, ...]) -> bool:
    """Whether a file parses and is one of the solutions. It may import more than they do."""
    if not (found := _program(path, text)):
        return False
    wanted = filter(None, (_program(path, solution) for solution in solutions))
    return any(_fits(shape, found[0]) and imports <= found[1] for shape, imports in wanted)


def source_of(node: Node, lines: list[str]) -> str:
    (first, start), (last, end) = node.start_point, node.end_point
    rows = [line.encode() for line in lines[first : last + 1]]
    rows[last - first :] = [row[:end] for row in rows[last - first :]]
    return b"\n".join(rows)[start:].decode()


def _program(path: str, text: str) -> tuple[Shape, set[Shape]] | None:
    outline = Outline(language_of(path), plain_lines(text))
    if not outline.root or outline.faults:
        return None
    if outline.language is PYTHON:  # tree-sitter lets bad indentation pass.
        try:
            python.parse(outline.lines)
        except SyntaxError:
            return None
    imports: set[Shape] = set()

    def shape(node: Node) -> Shape:
        if node.type in _STRINGS:
            return ("string", _unquoted(source_of(node, outline.lines)))
        if not node.children:
            return source_of(node, outline.lines)
        parts = []
        for child in node.children:
            if child.type in _IMPORTS:
                imports.update(source_of(leaf, outline.lines) for leaf in _imported(child))
            elif child.type not in _LAYOUT and not _is_docstring(child):
                parts.append(shape(child))
        if node.type == "parenthesized_expression":
            return parts[0]
        if node.type == "statement_block" and len(parts) == 3 and node.parent:
            return parts[1] if node.parent.type in _BRACES_OPTIONAL else (node.type, *parts)
        if node.type in ("template_string", "raw_string_literal"):
            return (node.type, *source_of(node, outline.lines).split())
        return (node.type, *parts)

    return shape(outline.root), imports


def _unquoted(literal: str) -> str:
    prefix = literal[: len(literal) - len(literal.lstrip("rbfuRBFU"))]
    content = literal[len(prefix) :].strip(literal[-1]).replace("\\'", "'").replace('\\"', '"')
    return f"{prefix}:{' '.join(content.split()) if len(content.splitlines()) > 1 else content}"


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and node.children[0].type == "string"


def _imported(node: Node) -> list[Node]:
    if node.type == "identifier" or node.type in _STRINGS:
        return [node]
    return [leaf for child in node.named_children for leaf in _imported(child)]


def _fits(wanted: Shape, found: Shape) -> bool:
    if wanted in (ANY, found):
        return True
    if isinstance(wanted, str) or isinstance(found, str) or wanted[0] != found[0]:
        return False
    if wanted[1:] == (ANY,):
        return True
    return len(wanted) == len(found) and all(map(_fits, wanted, found))
