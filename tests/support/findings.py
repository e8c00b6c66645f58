"""A project with bugs to hunt, and stored findings for tests that need no hunt."""

from orbit_lsp.core.change import FileChange
from orbit_lsp.core.events import Check, Result
from orbit_lsp.core.findings import Finding, Step
from orbit_lsp.runs.history import History
from orbit_lsp.store.hunts import HuntStore, Visit
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.deltas import proposal_of
from tests.support.model_server import code

SHIPPING = '''\
def shipping(subtotal):
    """Free from 50.

    >>> shipping(50)
    0
    """
    return 0 if subtotal > 50 else 5
'''
FIXED = SHIPPING.replace("> 50", ">= 50")
OLD_TEST = "from shop import shipping\n\n\ndef test_small():\n    assert shipping(1) == 5\n"
NEW_TEST = "from shop import shipping\n\n\ndef test_free():\n    assert shipping(50) == 0\n"
PASSED = Check(verdict="passed", summary="`pytest` passed (2 passed).", passed=2, failed=0)


def write_shop(project, model=None):
    project.write("shop.py", SHIPPING)
    project.write("test_shop.py", OLD_TEST)
    if model:
        model.say(code(FIXED))


def finding(name="f1", path="shop.py", before=SHIPPING, after=FIXED, **fields):
    """Its run. With no `after`, it has no fix."""
    test = f"test_{name}.py"
    usual = {
        "kind": "wrong result",
        "severity": "medium",
        "confidence": 0.9,
        "line": 7,
        "symbol": "shipping",
        "title": "shipping contradicts its documented example",
        "basis": ">>> shipping(50)\n0",
        "basis_at": Step(path=path, line=4, code=">>> shipping(50)"),
        "call": "shipping(50)",
        "expected": "0",
        "observed": "5",
        "trace": [Step(path=test, line=5), Step(path=path, line=7, symbol="shipping")],
    }
    found = Finding(id=name, path=path, test=test, fixed=bool(after), run=name, **usual | fields)
    result = Result(id=name, status="completed", findings=[found])
    record = Record("finding", found.title, result, parent="hunt")
    change = (*[FileChange(path, before, after)] * bool(after), FileChange(test, None, NEW_TEST))
    failed = Check(verdict="failed", summary="`pytest` fails on today's code.")
    record.propose(proposal_of(change), PASSED if after else failed)
    return record


def store_hunt(project, *records, output="E   assert 5 == 0\n1 failed\n"):
    store, hunts = History(project.root).store, HuntStore(project.root)
    for record in records:
        store.save(record)
        store.keep(record.result.id, "proof", "pytest -q", output)
        hunts.note(record.result.id, Visit("", "hunt", record.result.findings[0].id))
    found = [record.result.findings[0] for record in records]
    store.save(Record("hunt", "Hunt", Result(id="hunt", status="completed", findings=found)))
    store.close()
    hunts.close()
