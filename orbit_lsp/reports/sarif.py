"""Findings as SARIF 2.1.0, with what GitHub's code scanning needs of it."""

import hashlib
import json
from typing import Any
from urllib.parse import quote

from orbit_lsp.core import VERSION
from orbit_lsp.core.findings import Finding, Step
from orbit_lsp.core.printing import clipped
from orbit_lsp.reports import story
from orbit_lsp.reports.facts import Facts
from orbit_lsp.reports.prose import plain

_LEVELS = {"high": "error", "medium": "warning", "low": "note"}
_PROOF = "Orbit wrote a test that fails on this code, and that rests on the project's own words."
_LONGEST_MESSAGE = 1000


def sarif(reports: list[Facts], prefix: str, *, is_whole: bool = True) -> str:
    """`prefix` leads from the repository's top, where SARIF's paths start, to the workspace."""
    found = [(facts, facts.finding) for facts in reports if facts.finding]
    kinds = sorted({finding.kind for _, finding in found})
    run = {
        "tool": {"driver": {"name": "Orbit", "version": VERSION, "rules": list(map(_rule, kinds))}},
        "invocations": [{"executionSuccessful": is_whole}],
        "results": [_result(facts, finding, prefix) for facts, finding in found],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(kind: str) -> dict[str, Any]:
    return {
        "id": _rule_id(kind),
        "shortDescription": {"text": f"Proven bug: {kind}"},
        "fullDescription": {"text": _PROOF},
        "help": {"text": "Apply the patch in Orbit's report, or use `orbit hunt --dismiss ID`."},
        "properties": {"tags": ["correctness"]},
    }


def _rule_id(kind: str) -> str:
    return "orbit/" + "-".join(kind.split())


def _result(facts: Facts, finding: Finding, prefix: str) -> dict[str, Any]:
    said = [f"{story.title(facts).rstrip('.')}.", *list(story.cause(facts))[1:], story.size(facts)]
    result: dict[str, Any] = {
        "ruleId": _rule_id(finding.kind),
        "level": _LEVELS[finding.severity],
        "message": _message(" ".join(said)),
        "locations": [_location(finding, prefix)],
        "relatedLocations": [
            _location(finding.basis_at, prefix) | {"id": 1, "message": _message(finding.basis)}
        ],
        # The upload action adds the hash of the line, by which GitHub follows an alert.
        "partialFingerprints": {"orbitFinding/v1": hashlib.sha256(finding.id.encode()).hexdigest()},
        "properties": finding.model_dump(include={"id", "confidence", "fixed", "test"}),
    }
    # The test is not in the repository yet, so no place in it can be shown.
    if steps := [step for step in facts.trace if step.path != finding.test]:
        places = [_location(s, prefix) | {"message": _message(s.code or s.symbol)} for s in steps]
        result["codeFlows"] = [{"threadFlows": [{"locations": [{"location": p} for p in places]}]}]
    return result


def _location(place: Finding | Step, prefix: str) -> dict[str, Any]:
    file = {"uri": quote(prefix + place.path, errors="replace"), "uriBaseId": "%SRCROOT%"}
    region = {"startLine": max(place.line, 1)}
    return {"physicalLocation": {"artifactLocation": file, "region": region}}


def _message(sentence: str) -> dict[str, str]:
    """In SARIF, brackets make a link and braces a placeholder."""
    text = clipped(plain(sentence), _LONGEST_MESSAGE).replace("](", "] (")
    return {"text": text.replace("{", "{{").replace("}", "}}")}
