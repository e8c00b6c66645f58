"""Examples that are written as prose: `f(2) => 4`, "should return", Input and Output."""

import re
from collections.abc import Iterator

from orbit_lsp.workers.proofs.claims import Claim, Line, Outcome, Subject
from orbit_lsp.workers.proofs.literals import first_group, is_literal, leading, spelled, split

_VERBS = (
    r"(?:(?:it |this )?(?:should|must|will|would|shall) )?(?:returns?|gives?|yields?|produces?"
    r"|evaluates? to|results? in|equals?|outputs?|be|is)"
    r"|(?:the )?(?:expected )?(?:output|result|answer)(?: should be| is| will be)?|expected"
)
_ARROW = r"[-=]{1,3}>|={1,3}|[➞→⇒⟶➔➜↦]"
_LINK = re.compile(rf"[\s;,`]*((?:#|//+)?\s*(?:{_ARROW})?\s*(?:(?:{_VERBS})\b)?)[\s:=`]*", re.I)
_RAISES = re.compile(
    rf"[\s;,`]*+(?:#|//+)?\s*+(?:{_ARROW})?\s*+(?:should |will )?(?:raises?|throws?):?"
    r" +(?:an? )?`*(\w*(?:Error|Exception))\b",
    re.I,
)
# After a value, these show that it was only the start of something else.
_GOES_ON = re.compile(
    r"""[`'"]?(?:\w|\.\w|\.\.|…|[(\['"])|`? *(?:[-+*/%^<>|&?,](?!/) *[\d('"\[]|,\s*(?:true|false)"""
    r"""|(?:if|when|unless|or|on|in|for|with|only|times)\b|%)"""
    r"| +\d| +(?:is|was|would|before|until|[kKMG]i?B|ms|seconds?|minutes?|hours?|days?)\b",
    re.I,
)
_SUM = re.compile(r"[-+*/\d\s().^]+= *(?=[-\d])")
_BEFORE_CALL = re.compile(r"(?:^|[\w:;,.`>•]\s+|^\s*(?:[-*•]|\d+[.)])?\s*|[`:])$")
_HEDGE = re.compile(
    r"\b(not|if|when|unless|until|while|where|since|because|assum\w+)\s+`*$"
    r"|^\W*(before|previously|formerly|old|was|bad|wrong|todo|fixme)\b",
    re.I,
)
_CALL = re.compile(r"(?<![\w.$])([A-Za-z_$][\w$]*) ?(?=\()")
_INPUT = re.compile(r"\b(?:inputs?\b *\d*\s*:?|for|given)\s+|^[ \t]*+(?=\w++ *=)", re.I | re.M)
_OUTPUT = re.compile(
    r"(?:\b(?:output|result|answer)|\breturns?|\bfunction should return)\b *\d*"
    r"(?: should be| is| will be| must be)?\s*[:=]?\s*|[-=]{1,2}>\s*|[➞→]\s*",
    re.I,
)
_REACH = 600


def stated(text: str, *, python: bool) -> tuple[Outcome, str] | None:
    """What the words after a call say that it does."""
    if raises := _RAISES.match(text):
        return "raises", raises[1]
    link = _LINK.match(text)
    if not link or not link[1].strip() or link[0].count("\n") > 1:
        return None
    rest = text[link.end() :]
    if (sums := _SUM.match(rest)) and "\n" not in sums[0]:
        rest = rest[sums.end() :]
    value, after = leading(rest)
    is_bare = link[1].strip() in ("#", "//", "is", "be")
    if not value or _GOES_ON.match(after) or (is_bare and not re.match(r"[`.;, ]*($|\n)", after)):
        return None
    return "equals", spelled(value, python=python)


def prose_claims(doc: list[Line], subject: Subject) -> Iterator[Claim]:
    """Calls of the subject with literal arguments, whatever the case of its name."""
    text, name = "\n".join(line.text for line in doc), _plain(subject.name)
    for match in (match for match in _CALL.finditer(text) if _plain(match[1]) == name):
        before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()][-_REACH:]
        if not _BEFORE_CALL.search(before) or _HEDGE.search(before):
            continue
        group = first_group(text[match.end() : match.end() + _REACH])
        after = text[match.end() + len(group) :][:_REACH]
        call = _call(subject, split(group[1:-1])) if group else None
        if call and (said := stated(after, python=subject.is_python)):
            yield Claim("example", _source(doc, text, match.start(), group), call, *said)


def table_claims(subject: Subject) -> Iterator[Claim]:
    """Examples that name the input and the output, but not the function."""
    text, done = "\n".join(line.text for line in subject.doc), 0
    for match in _INPUT.finditer(text):
        parts, rest = _given(text[match.end() :][:_REACH], subject)
        is_labelled = match[0].lower().startswith("input") or any("=" in part for part in parts)
        if match.start() < done or not parts or not is_labelled:
            continue
        done = match.end() + len(text[match.end() :][:_REACH]) - len(rest)
        for output in _OUTPUT.finditer(rest):
            if _INPUT.search(rest, 1, output.start()) or rest.count("\n", 0, output.start()) > 3:
                break
            said = stated(f"=> {rest[output.end() :]}", python=subject.is_python)
            if said and (call := _call(subject, parts)):
                end = done + output.end() + len(said[1])
                source = _source(subject.doc, text, match.start(), text[match.start() : end])
                yield Claim("example", source, call, *said)
                break


def _given(text: str, subject: Subject) -> tuple[list[str], str]:
    """The arguments that `text` starts with, if they are all that the subject needs."""
    names, found = [parameter.name for parameter in subject.parameters], {}
    for name in names:
        lead = re.match(r"[\s,;]*(?:and )?(?:([A-Za-z_]\w*) *[=:]\s*)?", text)
        assert lead
        value, rest = leading(text[lead.end() :])
        key = name if len(names) == 1 or not lead[1] else lead[1]
        if not value or key not in names:
            break
        found[key], text = f"{key}={value}" if lead[1] else value, rest
    needed = {parameter.name for parameter in subject.parameters if not parameter.is_optional}
    is_whole = needed <= found.keys() and not re.match(r"\w|[\s,]*[-+*/\d\['\"]", text)
    return [found[name] for name in names if name in found] * is_whole, text


def _call(subject: Subject, arguments: list[str]) -> str | None:
    parts = []
    for number, argument in enumerate(arguments):
        keyword = re.match(r"(\w+) *= *", argument)
        if not is_literal(value := argument[keyword.end() if keyword else 0 :]):
            return None
        in_place = [parameter.name for parameter in subject.parameters[number : number + 1]]
        label = f"{keyword[1]}=" if keyword and [keyword[1]] != in_place else ""
        if label and not subject.is_python:
            return None
        parts.append(label + spelled(value, python=subject.is_python))
    return f"{subject.name}({', '.join(parts)})"


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _source(doc: list[Line], text: str, offset: int, example: str) -> Line:
    first = text.count("\n", 0, offset)
    lines = doc[first : first + example.count("\n") + 1]
    return doc[first]._replace(text="\n".join(line.text.strip() for line in lines))
