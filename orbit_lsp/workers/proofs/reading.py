"""Gathers the claims on each function, from its own documentation and the project's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from orbit_lsp.workers.proofs.claims import Claim, Line, Subject
from orbit_lsp.workers.proofs.literals import STRING, arguments_of, bare, first_group
from orbit_lsp.workers.proofs.prose import prose_claims, table_claims
from orbit_lsp.workers.proofs.sessions import session_claims
from orbit_lsp.workspace.syntax import Outline
from orbit_lsp.workspace.text import words

_MOST_CLAIMS = 40
_GLOBALS = "Math|Object|Array|JSON|String|Number|Promise|Date|Reflect|console|path|fs|os|url|util"
_GLOBAL_CALL = re.compile(r"(isNaN|isFinite|parseInt|parseFloat|(un)?escape)\(")
_GUARDED = re.compile(r"\b(try|except|catch|suppress|raises)\b")


def read_own(subject: Subject) -> None:
    sessions = session_claims(subject.doc, python=subject.is_python)
    owner = subject.definition.symbol.partition(".")[0]
    # An example that names the function plainly wins over one that may mean another's.
    for claim in sorted(sessions, key=lambda claim: f".{subject.name}(" in claim.call):
        if {subject.name, owner} & words(" ".join([claim.call, *claim.setup])):
            add(subject, claim)
    if subject.definition.is_function and owner == subject.name:
        for claim in (*prose_claims(subject.doc, subject), *table_claims(subject)):
            add(subject, claim)


class Directory:
    """Finds whom a claim is about. A name that two subjects share leads to neither."""

    def __init__(self, subjects: list[Subject]) -> None:
        named: defaultdict[tuple[bool, str], list[Subject]] = defaultdict(list)
        for subject in subjects:
            named[subject.is_python, subject.name].append(subject)
        self._named = {key: found[0] for key, found in named.items() if len(found) == 1}

    def read_document(self, doc: list[Line], *, python: bool) -> None:
        """A name that the document defines itself is not the project's."""
        text = "\n".join(line.text for line in doc)
        own = set(re.findall(r"\b(?:def|function) ([\w$]+)", text))
        for claim in session_claims(doc, python=python):
            subject = next(self._called(" ".join([claim.call, *claim.setup[-1:]]), python), None)
            if subject and subject.name not in own:
                add(subject, claim)
        for subject in set(self._called(text, python)):
            is_meant = subject.is_plain and subject.name not in own
            for claim in prose_claims(doc, subject) if is_meant else ():
                add(subject, claim)

    def read_callers(self, path: str, file: Outline) -> None:
        """A call with literal arguments, outside any handler, is one that its author trusts."""
        for number, line in enumerate(file.lines):
            for match in re.finditer(
                r"(?<![\w.$])(?<!def )(?<!new )([\w$]+)(?=\([-\d'\"\[{])", line
            ):
                subject = self._named.get((path.endswith(".py"), match[1]))
                if not subject or not subject.is_plain or number in file.prose:
                    continue
                before = re.sub(STRING, "", line[: match.start()])
                if re.search(r"""["'`#]|//|/\*""", before):  # It is in a string or a comment.
                    continue
                call = match[1] + first_group(line[match.end() :])
                around = next(reversed(file.enclosing(number)), None)
                is_guarded = _GUARDED.search(file.text_of(around) if around else "")
                is_known = subject.path == path or subject.name in file.imported_words
                if is_known and not is_guarded and arguments_of(call, subject.name):
                    add(subject, Claim("caller", Line(path, number, line.strip()), call, "runs"))

    def _called(self, code: str, python: bool) -> Iterator[Subject]:
        names = re.findall(r"(?<![\w$])([\w$]++)\(", code)
        return filter(None, (self._named.get((python, name)) for name in names))


def add(subject: Subject, claim: Claim) -> None:
    if not subject.is_python and "." not in subject.definition.symbol:
        if _GLOBAL_CALL.match(claim.call) and f".{subject.name}(" in subject.prose:
            return  # It shows how the language's own function differs.
        call, *setup = (_unqualified(code, subject, claim) for code in (claim.call, *claim.setup))
        claim = replace(claim, call=call, setup=tuple(setup))
    is_read = any(
        bare(other.call) == bare(claim.call)
        and (other.setup == claim.setup or other.source[:2] == claim.source[:2])
        and (other.basis == claim.basis or claim.outcome == "runs")
        for other in subject.claims
    )
    # A line that was read as code is not read again as prose, which would lose its setting.
    is_read |= claim.basis == "example" and any(
        other.source[:2] == claim.source[:2] and other.setup for other in subject.claims
    )
    if not is_read and len(subject.claims) < _MOST_CLAIMS:
        subject.claims.append(claim)


def _unqualified(code: str, subject: Subject, claim: Claim) -> str:
    """`_.chunk(…)` is `chunk(…)`, unless the example says what `_` is."""
    own = "|".join([_GLOBALS, *re.findall(r"(?:const|let|var) (\w+)", " ".join(claim.setup))])
    return re.sub(rf"(?<![\w.$])(?!(?:{own})\.)[\w$]+\.(?={re.escape(subject.name)}\()", "", code)
