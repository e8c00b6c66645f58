"""A tool, what it finds, and the schema under which a model chooses one."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Union

from pydantic import BaseModel, RootModel, create_model

from orbit_lsp.core.change import Region

NONE = "none"


@dataclass(frozen=True)
class Finding:
    output: str
    """All of it, which is stored as evidence. The model gets a short card."""
    regions: Sequence[Region] = ()
    """Code to show, best first, in place of the output."""
    is_empty: bool = False
    quoted: Sequence[Region] = ()
    """Lines that the output gives as `file:line: text`."""


@dataclass(frozen=True)
class Tool:
    name: str
    purpose: str
    run: Callable[..., Awaitable[Finding]]
    fields: dict[str, Any] = field(default_factory=dict)
    """The type of each argument."""

    @property
    def example(self) -> str:
        return json.dumps({"tool": self.name} | {name: name.upper() for name in self.fields})


def choice_among(tools: Sequence[Tool]) -> type[BaseModel]:
    """Its `root` has the name in `tool`, and that tool's arguments."""
    shapes = tuple(map(_shape, tools, range(len(tools))))
    either: Any = Union[shapes]  # noqa: UP007 (built at run time)
    return RootModel[either]


def _shape(tool: Tool, number: int) -> type[BaseModel]:
    kinds = {"tool": Literal[tool.name], **tool.fields}
    fields: dict[str, Any] = {name: (kind, ...) for name, kind in kinds.items()}
    return create_model(f"Tool{number}", __config__={"extra": "forbid"}, **fields)
