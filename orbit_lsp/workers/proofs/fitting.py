"""Tells a patch that mends a function from one that merely fits its examples."""

import re
from collections.abc import Sequence

from orbit_lsp.checks.calls import Observation
from orbit_lsp.workers.proofs.claims import Claim
from orbit_lsp.workers.proofs.faults import Fault
from orbit_lsp.workers.proofs.inputs import typed, varied
from orbit_lsp.workers.proofs.literals import arguments_of, bare, call_of, code_of

_INPUTS = 24


def trial_claims(fault: Fault) -> list[Claim]:
    """Inputs beyond the examples, on which to compare a patch with the code as it was."""
    subject, source = fault.subject, fault.broken[0][0].source
    rows = (varied(subject, _INPUTS) or typed(subject, _INPUTS)) if subject.is_plain else []
    calls = (call_of(subject.name, row, python=subject.is_python) for row in rows)
    return [Claim("input", source, call, "runs") for call in calls]


def behaviour_charge(
    before: Sequence[Observation | None], after: Sequence[Observation | None]
) -> float:
    """Much for inputs that no longer get an answer, and a little for each changed answer."""
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old and new]
    if not pairs:
        return 0
    lost = sum(_has_answer(old) and not _has_answer(new) for old, new in pairs)
    changed = sum(_has_answer(old) and old.text != new.text for old, new in pairs)
    is_flat = len({new.text for _, new in pairs}) == 1 < len({old.text for old, _ in pairs})
    return 3 * bool(lost) + 2 * is_flat + (6 * lost + changed) / len(pairs)


def _has_answer(seen: Observation) -> bool:
    return not (seen.error or seen.is_hung) and seen.text not in ("None", "undefined", "NaN")


def is_special_case(fault: Fault, old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether a patch looks for an example's very input, or writes out its very result."""
    subject, before, after = fault.subject, bare("".join(old)), bare("\n".join(new))

    def is_added(pattern: str) -> bool:
        return len(re.findall(pattern, after)) > len(re.findall(pattern, before))

    for claim, _ in fault.broken:
        given = arguments_of(claim.call, subject.name) or []
        for text in (bare(code_of(value, python=subject.is_python)) for value in given):
            is_edge = text in ("0", "1", "2", "-1", "''", "[]", "{}") or text.isalpha()
            if not is_edge and is_added(rf"==={{0,1}}{re.escape(text)}(?![\w.])"):
                return True
        is_named = claim.expected.strip("'\"").lower() in subject.code.lower()
        is_telling = claim.basis == "example" and len(claim.expected) > 5 and not is_named
        if is_telling and is_added(rf"return{re.escape(bare(claim.expected))}"):
            return subject.prose.count(claim.expected.strip("'\"")) < 2
    return False
