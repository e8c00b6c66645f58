"""The exact step for each kind of task."""

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.plan import Task
from orbit_lsp.workers.exact.codebase import Codebase, Finding, Step
from orbit_lsp.workers.exact.files import move_files
from orbit_lsp.workers.exact.python_moving import PythonMove
from orbit_lsp.workers.exact.renaming import rename
from orbit_lsp.workers.exact.script_moving import ScriptMove, is_es_module
from orbit_lsp.workers.exact.script_scopes import is_script
from orbit_lsp.workers.exact.signatures import change_signature
from orbit_lsp.workers.exact.source import Source
from orbit_lsp.workspace.languages import PYTHON


def step_for(code: Codebase, task: Task) -> Step:
    """Raises UsageError if the task cannot be done exactly."""
    step = _unpruned(code, task)
    for finding in step.findings:
        if {finding.source.path, f"{finding.source.path}:{finding.line + 1}"} & set(task.leave):
            finding.state, finding.reason = "skipped", "is left out by the plan"
            finding.is_guess, finding.question = False, None
    unread, code.unread = code.unread, {}
    step.findings += [Finding(Source(path, ""), 0, "failed", why) for path, why in unread.items()]
    return step


def can_move(source: Source, to: str) -> bool:
    """Whether definitions move exactly between two files."""
    there = Source(to, "")
    if source.language is PYTHON:
        return there.language is PYTHON
    return is_script(source) and is_script(there) and is_es_module(source)


def _unpruned(code: Codebase, task: Task) -> Step:
    path, _, name = task.target.partition("::")
    resolve = code.snapshot.resolve
    if task.action == "signature":
        return change_signature(code, task)
    if task.action == "rename":
        return (
            rename(code, task.target, task.to)
            if name
            else move_files(code, resolve(path), resolve(task.to))
        )
    source, to = code.source(resolve(path)), resolve(task.to)
    if not can_move(source, to):
        raise UsageError(
            "Only the definitions of Python and of ES modules move exactly. Use edits."
        )
    return (PythonMove if source.language is PYTHON else ScriptMove)(
        code, source.path, name, to
    ).step()
