"""Code actions. They only name commands, so offering them costs nothing."""

from typing import Any

from lsprotocol import types

KINDS = [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]
_FIXES_OFFERED = 4


def code_actions(
    params: types.CodeActionParams, *, can_prompt: bool, busy: bool
) -> list[types.CodeAction]:
    """`can_prompt` says that the client asks the user for a missing instruction."""
    if not params.text_document.uri.startswith("file:"):
        return []

    def action(title: str, kind: str | None, command: str, **fields: Any) -> types.CodeAction:
        argument = {"uri": params.text_document.uri, "range": params.range, **fields}
        title = f"Orbit: {title}"
        run = types.Command(title=title, command=f"orbit.{command}", arguments=[argument])
        return types.CodeAction(title, kind, fields.get("diagnostics"), command=run)

    fix, rewrite = types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite
    actions = [
        action(f"Fix: {_brief(item.message)}", fix, "fix", range=item.range, diagnostics=[item])
        for item in params.context.diagnostics[:_FIXES_OFFERED]
    ]
    if can_prompt:
        actions.append(action("Edit…", rewrite, "edit"))
    # No standard kind suits an explanation: "source" actions stay out of the light bulb.
    actions += [action("Explain", None, "explain"), action("Find and fix a bug", rewrite, "fix")]
    if busy:
        actions.append(action("Cancel", None, "cancel"))
    if not (only := params.context.only):
        return actions
    return [
        a for a in actions if a.kind and any((a.kind + ".").startswith(kind + ".") for kind in only)
    ]


def _brief(message: object) -> str:
    line = " ".join(str(getattr(message, "value", message)).split())
    return line if len(line) <= 60 else f"{line[:59]}…"
