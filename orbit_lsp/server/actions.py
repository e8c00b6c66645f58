"""Code actions. They only name commands, so offering them costs nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lsprotocol import types

from orbit_lsp.core.printing import clipped
from orbit_lsp.server.comments import Comment, comment_at, might_hold_one
from orbit_lsp.workspace.text import plain_lines

_FIX, _REWRITE = KINDS = ["quickfix", "refactor.rewrite"]
SOURCE = "Orbit"
_FIXES_OFFERED = 4

# No standard kind suits what changes nothing: "source" actions stay out of the light bulb.
Offer = tuple[str, str | None, str, dict[str, Any]]
"""A title, a kind, a command and the fields of its argument."""


@dataclass
class State:
    """What has happened that bears on the actions. Runs are held by id, with their requests."""

    running: set[str] = field(default_factory=set)
    proposals: dict[str, str] = field(default_factory=dict)
    plans: dict[str, str] = field(default_factory=dict)
    applied: dict[str, str] = field(default_factory=dict)
    stopped: dict[str, str] = field(default_factory=dict)
    last_answer: str | None = None
    findings: dict[str, list[types.Diagnostic]] = field(default_factory=dict)
    """What the editor shows of them, by URI."""


def code_actions(
    params: types.CodeActionParams, text: str, state: State, *, has_plugin: bool
) -> list[types.CodeAction]:
    """`has_plugin` says that the client has its own commands, and can ask for an instruction."""
    span = params.range
    comment = might_hold_one(text) and comment_at(plain_lines(text), span.start.line, span.end.line)
    offers = [
        *_for_findings(state.findings.get(params.text_document.uri, []), span),
        *(() if has_plugin else _for_what_waits(state)),
        *(_for_comment(comment, state) if comment else ()),
        *_for_code(params.context, has_plugin),
        *([("Cancel", None, "cancel", {})] if state.running else ()),
        *(() if has_plugin else _in_place_of_commands(state)),
    ]
    wanted = tuple(kind + "." for kind in params.context.only or ())
    return [
        _action(params, *offer)
        for offer in offers
        if not wanted or f"{offer[1]}.".startswith(wanted)
    ]


def _action(
    params: types.CodeActionParams, title: str, kind: str | None, name: str, fields: dict[str, Any]
) -> types.CodeAction:
    argument = {"uri": params.text_document.uri, "range": params.range, **fields}
    command = types.Command(f"Orbit: {title}", f"orbit.{name}", arguments=[argument])
    diagnostics = fields.get("diagnostics")
    is_proven = bool(diagnostics and name == "apply" and not fields.get("force"))
    return types.CodeAction(command.title, kind, diagnostics, is_proven or None, command=command)


def _for_findings(shown: list[types.Diagnostic], span: types.Range) -> Iterator[Offer]:
    for item in shown:
        if item.data and span.start.line <= item.range.start.line <= span.end.line:
            about, name = {"id": item.data["run"], "diagnostics": [item]}, item.data["symbol"]
            if item.data["fixed"]:
                yield f"Apply the proven fix for {brief(name)}, with its test", _FIX, "apply", about
            else:
                yield (
                    f"Add the failing test for {brief(name)}",
                    _FIX,
                    "apply",
                    about | {"force": True},
                )
            yield f"Dismiss the finding in {brief(name)}", _FIX, "dismiss", about


def _for_what_waits(state: State) -> Iterator[Offer]:
    for run, request in state.proposals.items():
        yield f"Apply: {brief(request)}", _FIX, "apply", {"id": run}
        yield f"Reject: {brief(request)}", None, "reject", {"id": run}
    for run, goal in state.plans.items():
        yield f"Follow the plan: {brief(goal)}", _FIX, "refactor", {"id": run}
        yield f"Drop the plan: {brief(goal)}", None, "reject", {"id": run}


def _for_comment(comment: Comment, state: State) -> Iterator[Offer]:
    said = {"instruction": comment.instruction, "comment": True}
    changes: list[Offer] = [
        (brief(comment.instruction), _FIX, "edit", said),
        ("Fix the problem in the comment", _REWRITE, "fix", said),
        ("Refactor the workspace as the comment says", _REWRITE, "refactor", said),
    ]
    for run in list(state.proposals)[-1:]:
        changes.append(
            ("Refine the proposal by the comment", _REWRITE, "refine", said | {"id": run})
        )
    questions: list[Offer] = [
        ("Answer the comment about this code", None, "explain", said),
        ("Answer the comment from the workspace", None, "ask", said),
        ("Search for the comment", None, "search", said | {"show": True}),
    ]
    if state.last_answer:
        questions.append(
            ("Follow up with the comment", None, "ask", said | {"id": state.last_answer})
        )
    yield from questions + changes if comment.instruction.endswith("?") else changes + questions


def _for_code(context: types.CodeActionContext, has_plugin: bool) -> Iterator[Offer]:
    for item in [d for d in context.diagnostics if d.source != SOURCE][:_FIXES_OFFERED]:
        message = brief(str(getattr(item.message, "value", item.message)))
        yield f"Fix: {message}", _FIX, "fix", {"range": item.range, "diagnostics": [item]}
    if has_plugin:
        yield "Edit…", _REWRITE, "edit", {}
    yield "Explain", None, "explain", {}
    yield "Find and fix a bug", _REWRITE, "fix", {}
    yield "Write tests", _REWRITE, "tests", {}
    yield "Document", _REWRITE, "document", {}


def _in_place_of_commands(state: State) -> Iterator[Offer]:
    yield "Fix the failing tests", _REWRITE, "fix", {"anywhere": True}
    yield "Hunt for bugs in this file", None, "hunt", {}
    for run in list(state.stopped)[-1:]:
        yield f"Resume: {brief(state.stopped[run])}", None, "resume", {"id": run}
    for run, request in list(state.applied.items())[-1:]:
        yield f"Undo: {brief(request)}", None, "undo", {"id": run}
    yield "Show the runs and the status", None, "runs", {"show": True}
    yield "Choose a model", None, "model", {}


def brief(text: str) -> str:
    return clipped(" ".join(text.split()), 60)
