"""A function that may be at fault, and what the project says that it does."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from orbit_lsp.workspace.syntax import Definition

Basis = Literal["example", "promise", "type", "caller", "input"]
Outcome = Literal["equals", "shows", "raises", "is a", "runs"]
"""To show is to equal as text, however it is spaced."""


class Line(NamedTuple):
    path: str
    number: int
    """From 0."""
    text: str

    @property
    def words(self) -> list[str]:
        """Without the dashes that underline a heading."""
        return [word for word in self.text.split() if not word.startswith("---")]


class Parameter(NamedTuple):
    name: str
    type: str
    is_optional: bool


@dataclass(frozen=True)
class Claim:
    basis: Basis
    source: Line
    """The words that it rests on."""
    call: str
    outcome: Outcome
    expected: str = ""
    """Code for a value, or the name of an error or a type."""
    setup: tuple[str, ...] = ()
    is_made_up: bool = False
    """Orbit chose arguments that the words do not speak of, so an error may be their fault."""
    is_unordered: bool = False

    @property
    def is_stated(self) -> bool:
        """The documentation says what comes of this input."""
        return self.basis in ("example", "promise")


@dataclass(eq=False)
class Subject:
    path: str
    definition: Definition
    doc: list[Line]
    parameters: list[Parameter]
    returns: str
    is_plain: bool
    """A top-level function that its signature describes, with no decorator and nothing lazy."""
    code: str
    variables: set[str]
    """Those at the top of its file that may change."""
    outside_names: set[str]
    """Those that other code may define before it runs."""
    claims: list[Claim] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def is_python(self) -> bool:
        return self.path.endswith(".py")

    @property
    def body(self) -> str:
        return self.code.partition("\n")[2] or self.code

    @property
    def prose(self) -> str:
        return " ".join(word for line in self.doc for word in line.words)

    def __str__(self) -> str:
        return f"{self.path}::{self.definition.symbol}"
