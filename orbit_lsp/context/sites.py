"""Requests for one site of many. The instruction comes first, so all sites share its reading."""

import re
from dataclasses import replace

from orbit_lsp.context.prompts import edit_request, template_named
from orbit_lsp.context.view import View
from orbit_lsp.core.chat import Message, Request, estimate_tokens
from orbit_lsp.workspace.secrets import conceal

_ANSWER_TOKENS = 120
_SENTENCE_TOKENS = 80
_COMMENT_TOKENS = 500
_SIGNATURE = "Write its signature with type hints."
_DESCRIBE = "Document `{}`."
# Read once for a whole run. They are worth more to a small model than any wording.
_SIGNATURES = {
    "python": [
        (
            'def pad(text, width=8, fill=None):\n    return text.ljust(width, fill or " ")\n',
            "def pad(text: str, width: int = 8, fill: Optional[str] = None) -> str:",
        ),
        (
            "def apply_all(self, funcs, *args):\n    return [f(*args) for f in funcs]\n",
            "def apply_all(self, funcs: Iterable[Callable], *args: Any) -> list[Any]:",
        ),
    ],
    "typescript": [
        (
            "function pad(text, width = 8) {\n  return text.padEnd(width);\n}\n",
            "function pad(text: string, width: number = 8): string {",
        )
    ],
}
_SENTENCES = [
    (
        "pad",
        "def pad(text, width):\n    return text.ljust(width)\n",
        "Pad text with spaces to the given width.",
    ),
    (
        "is_due",
        "def is_due(self):\n    return self.date <= today()\n",
        "Return whether the date has been reached.",
    ),
]


def hints_request(view: View, goal: str, signature: str, begun: str, complaint: str) -> Request:
    """`begun` is the signature up to the first missing type. The reply goes on from there."""
    language = "python" if view.label == "python" else "typescript"
    examples = [
        (_example(language, code, _SIGNATURE), f"```{language}\n{reply}\n```")
        for code, reply in _SIGNATURES[language]
    ]
    request = _request(
        template_named("site").annotate(language, goal), examples, view, _SIGNATURE, goal, complaint
    )
    fence = f"```{language}\n"
    return replace(
        request,
        max_tokens=request.max_tokens + 3 * estimate_tokens(signature),
        opening=conceal(fence + begun),
        stop=":\n" if language == "python" else "{\n",
    )


def comment_request(view: View, goal: str, name: str, complaint: str, *, is_brief: bool) -> Request:
    examples = [
        (_example("python", code, _DESCRIBE.format(called)), reply)
        for called, code, reply in _SENTENCES * is_brief
    ]
    system = template_named("site").document(is_brief, goal)
    request = _request(system, examples, view, _DESCRIBE.format(name), goal, complaint)
    if is_brief:
        return replace(request, max_tokens=_SENTENCE_TOKENS, stop="\n")
    return replace(request, max_tokens=_COMMENT_TOKENS, opening='"""', stop='"""')


def sweep_request(view: View, instruction: str = "", complaint: str = "") -> Request:
    """An edit's request, with its instruction in front."""
    system = template_named("site").edit(instruction)
    ours = _request(
        system,
        [],
        view,
        f"Rewrite the code with this change: {instruction}",
        instruction,
        complaint,
    )
    return replace(edit_request(view, instruction), messages=ours.messages, tail=ours.tail)


def question_request(view: View, question: str) -> Request:
    return _request(template_named("site").choose(), [], view, question, "", "")


def argument_request(
    view: View, function: str, parameter: str, line: str, complaint: str
) -> Request:
    name = re.findall(r"[\w$]+", parameter)[0]
    asked = f"Give the value of `{name}` for the call in `{line}`, as `{name} = VALUE`."
    request = _request(
        template_named("site").argument(function, parameter), [], view, asked, "", complaint
    )
    return replace(request, opening=f"```{view.label}\n{name} =", stop="\n")


def goal_request(goal: str) -> Request:
    system: Message = {"role": "system", "content": template_named("goal").system()}
    return Request(
        [system, {"role": "user", "content": "Request: "}], conceal(goal), _ANSWER_TOKENS
    )


def _example(label: str, code: str, request: str) -> str:
    return f"```{label}\n{code}```\n{request}"


def _request(
    system: str,
    examples: list[tuple[str, str]],
    view: View,
    request: str,
    goal: str,
    complaint: str,
) -> Request:
    messages: list[Message] = [{"role": "system", "content": conceal(system)}]
    for asked, answered in examples:
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    tail = template_named("site").shown(view, request, goal, complaint)
    return Request([*messages, {"role": "user", "content": ""}], conceal(tail), _ANSWER_TOKENS)
