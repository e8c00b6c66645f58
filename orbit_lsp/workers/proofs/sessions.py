"""Examples that are written as code: interpreter sessions, and blocks with results in comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from orbit_lsp.workers.proofs.claims import Claim, Line, Outcome
from orbit_lsp.workers.proofs.literals import (
    code_of,
    first_group,
    is_literal,
    leading,
    spelled,
    split,
    tokens,
)
from orbit_lsp.workers.proofs.prose import stated
from orbit_lsp.workspace.text import indentation, words

_LONGEST_STEP = 2000
_PROMPT = re.compile(r"(\s*)>>> ?(.*)")
_FENCE = re.compile(r"\s*(?:```|~~~)\s*(\w*)")
_LABELS = {True: "python py python3", False: "js javascript ts typescript jsx tsx"}
_BINDING = re.compile(r"(?:(?:const|let|var) +)?([\w$]+)(?: *:[^=]+)? *=(?![=>]) *(.*)", re.S)
_STATEMENT = re.compile(
    r"(import|from|def|class|for|while|with|if|try|del|const|let|var|function|export|assert)\b|@"
)
_DECLARED = re.compile(r"^(?:(?:def|class|function) |(?=[\w, ]+= ))(\w+(?:, *\w+)*)", re.M)
_TYPED_BINDING = re.compile(r"^((?:const|let|var) [\w$]+): [^=]+ =(?!>)")
_SCRIPT_IMPORT = re.compile(r"import\b|.*\brequire\(", re.S)
_ASSERTION = re.compile(r"(?:assert|t)\.(?:deep|strict|deepStrict)?[eE]qual(?=\()")
_EXPECTATION = re.compile(r"expect\((.*)\)\.to(?:Be|Equal|StrictEqual)\((.*)\)", re.S)
_UNREPEATABLE = re.compile(r"\.\.\.|…|0x[0-9a-f]{6}")
_SKIPPED = re.compile(r"doctest:.*\+SKIP|#.*\b(random|may vary)\b")


@dataclass
class _Step:
    source: Line
    code: str
    printed: list[str] = field(default_factory=list)
    """What an interpreter showed."""
    remark: str = ""


def session_claims(doc: list[Line], *, python: bool) -> Iterator[Claim]:
    """Each comes with the steps before it, but for plain examples of the same function."""
    for steps in [_session(doc, python), *(_block(b, python) for b in _blocks(doc, python))]:
        earlier: list[tuple[str, str]] = []
        variables: set[str] = set()
        for step in steps:
            claim, name = _claim(step, python), _bound(step.code)
            if _SKIPPED.search(f"{step.code} # {step.remark}"):
                if not claim:
                    break
                continue
            callee = claim[0].partition("(")[0] if claim else ""
            if claim:
                setup = [code for code, other in earlier if other != callee or not other]
                source = step.source._replace(text=_quoted(step))
                yield Claim("example", source, *claim, (*setup, *[step.code] * (claim[0] == name)))
            is_import = not python and _SCRIPT_IMPORT.match(step.code)
            if not is_import and not (claim and claim[1] == "raises"):
                is_plain = not (name or variables & words(step.code))
                earlier.append((step.code, callee * is_plain))
                variables.update(filter(None, [name]), *map(words, _DECLARED.findall(step.code)))


def _quoted(step: _Step) -> str:
    first = step.source.text.strip()
    whole = first if "\n" not in step.code else step.code
    return "\n".join([whole, *step.printed, *[step.remark] * (step.remark not in whole)])


def _bound(code: str) -> str:
    return match[1] if (match := _BINDING.fullmatch(code)) else ""


def _session(doc: list[Line], python: bool) -> list[_Step]:
    steps: list[_Step] = []
    margin: str | None = None
    for line in doc:
        text = line.text.strip()
        if prompt := _PROMPT.fullmatch(line.text):
            margin = prompt[1]
            steps.append(_Step(line, prompt[2].rstrip()))
        elif margin is None or not text or _FENCE.match(text):
            margin = None
        elif text.startswith("...") and not steps[-1].printed:
            steps[-1].code += f"\n{line.text.lstrip()[4:]}"
        else:
            steps[-1].printed.append(line.text.removeprefix(margin).rstrip())
    for step in steps:
        step.code, step.remark = _without_remark(step.code, python)
    return [step for step in steps if step.code]


def _blocks(doc: list[Line], python: bool) -> Iterator[list[Line]]:
    """Fenced code in the language, and what follows `@example`."""
    block: list[Line] | None = None
    is_fenced = False
    for line in doc:
        fence, tag = _FENCE.match(line.text), re.match(r"\s*@(\w+) *(.*)", line.text)
        if not fence and (is_fenced or not tag):
            if block is not None:
                block.append(line)
            continue
        if block:
            yield block
        is_fenced = bool(fence) and not is_fenced
        block = None
        if fence and is_fenced and fence[1].lower() in ["", *_LABELS[python].split()]:
            block = []
        elif tag and tag[1] == "example":
            block = [line._replace(text=tag[2])] * ("(" in tag[2] and "<caption" not in tag[2])
    if block:
        yield block


def _block(lines: list[Line], python: bool) -> list[_Step]:
    steps: list[_Step] = []
    margin = next((indentation(line.text) for line in lines if line.text.strip()), "")
    is_near = False
    for line in () if any(_PROMPT.match(line.text) for line in lines) else lines:
        code, remark = _without_remark(line.text.removeprefix(margin), python)
        last = steps[-1] if steps else None
        if last and len(last.code + last.remark) > _LONGEST_STEP:
            break
        if last and code and (_is_open(last.code) or code[:1] in " \t."):
            last.code, last.remark = f"{last.code}\n{code}", remark
        elif code:
            untyped = code if python else _TYPED_BINDING.sub(r"\1 =", code)
            steps.append(_Step(line, untyped, remark=remark))
        elif last and remark and is_near and (not last.remark or _is_open(last.remark)):
            last.remark = f"{last.remark} {remark}".strip()
        is_near = bool(code or remark)
    return steps


def _is_open(code: str) -> bool:
    return [0, *(depth for _, depth in tokens(code))][-1] > 0 or code.endswith(("=", "=>", "\\"))


def _without_remark(code: str, python: bool) -> tuple[str, str]:
    head, _, line = code.rpartition("\n")
    for token, _ in tokens(line):
        if line.startswith("#" if python else "//", token.start()):
            line, remark = line[: token.start()], line[token.start() :].lstrip("#/").strip()
            return f"{head}\n{line}".strip("\n").rstrip("; "), remark
    return code.rstrip("; \n"), ""


def _claim(step: _Step, python: bool) -> tuple[str, Outcome, str] | None:
    code, printed = step.code, "\n".join(step.printed)
    if printed in ("", "True", "true") and (sides := _compared(code)):
        return sides[0], "equals", spelled(sides[1], python=python)
    if pretty := re.fullmatch(r"(?:pprint\.)?(?:pp|pprint)\((.*)\)", code, re.S):
        code = "".join(split(pretty[1])[:1])
    shown = re.fullmatch(r"(?:print|console\.log)(\(.*\))", code, re.S)
    if shown and first_group(shown[1]) == shown[1]:
        if len(parts := split(shown[1][1:-1])) != 1:
            return None
        code = parts[0]
    elif name := _bound(code):
        code = "" if printed or not re.match(r"[-=]*>|[⇒→➞]|[Rr]e", step.remark) else name
    elif _STATEMENT.match(code):
        return None
    if printed.startswith("Traceback"):
        error = re.search(r"^(?:\w+\.)*(\w+)(?::|$)", printed.partition("\n")[2], re.M)
        return (code, "raises", error[1]) if error and code else None
    if not printed:
        remark = (
            re.sub(r"(?i)^(will )?(log|print)s?\b", "=>", step.remark) if shown else step.remark
        )
        said = stated(f"# {remark}", python=python) if remark and code else None
        if said and shown and python and said[0] == "equals" and said[1][:1] not in "'\"":
            return code, *said
        return (code, *said) if said and not (shown and python) else None
    if not code or _UNREPEATABLE.search(printed):
        return None
    if not (shown and python):
        value, rest = leading(printed)
        if value and re.match(r" *($|\n *[A-Za-z@:]|#|//)", rest):
            return code, "equals", spelled(value, python=python)
    text = code_of(printed.replace("<BLANKLINE>", ""), python=python)
    return (f"{'str' if shown else 'repr'}({code})", "shows", text) if python else None


def _compared(code: str) -> list[str] | None:
    """The two sides of an assertion of equality with a literal."""
    if match := _EXPECTATION.fullmatch(code):
        sides = [match[1], match[2]]
    elif match := _ASSERTION.match(code):
        sides = split(first_group(code[match.end() :])[1:-1])[:2]
    elif _bound(code) or _STATEMENT.match(code := code.removeprefix("assert ")):
        return None
    else:
        sides = re.split(r"(?<=\)) *(?:===?| is ) *", code, maxsplit=1)
    is_sound = len(sides) == 2 and is_literal(sides[1]) and not _is_open(sides[0])
    return (
        sides if is_sound and not re.search(r"^not |\b(and|or|if)\b [^'\"]*$", sides[0]) else None
    )
