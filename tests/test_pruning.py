"""Old runs go, with all that belongs to them, and nothing that is still needed does."""

import os
import time

import pytest

from orbit_lsp.core import folders
from orbit_lsp.core.change import FileChange
from orbit_lsp.core.events import Result
from orbit_lsp.runs import pruning
from orbit_lsp.runs.history import History
from orbit_lsp.runs.images import images_folder
from orbit_lsp.runs.pruning import DAY, prune
from orbit_lsp.store.runs import Record
from orbit_lsp.workspace.deltas import deltas_of
from tests.support.proposals import propose


@pytest.fixture
def history(project):
    return History(project.root)


@pytest.fixture
def stored(history, monkeypatch):
    def store(name, days, status="completed", applied=False, where=history, **fields):
        then = time.time() - days * DAY
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: then)
            result = Result(id=name, status=status, applied=applied)
            where.store.save(Record("edit", name, result, started=then, **fields))

    return store


def aged(file, days):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("x")
    os.utime(file, (time.time() - days * DAY,) * 2)
    return file


def left_after_pruning(history):
    prune(history.store)
    return {record.result.id for record in history.store.newest_first()}


def test_the_rule(history, stored):
    for name, days in {"young": 29, "old": 31}.items():
        stored(name, days)
    for name, days in {"undoable": 179, "settled": 181}.items():
        stored(name, days, applied=True)
    stored("hunt", 400, "running")
    stored("finding", 400, parent="hunt")
    stored("killed", 31, "running", owner_since=1.0)
    assert left_after_pruning(history) == {"young", "undoable", "hunt", "finding"}


def test_the_oldest_make_room_in_their_own_workspace(history, stored, tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_RUNS", 2)
    for days in (0.1, 0.2, 0.3, 2, 3):
        stored(f"{days}", days)
    stored("applied", 4, applied=True)
    stored("elsewhere", 5, where=(other := History(tmp_path)))
    stored("abandoned", 31, where=other)
    assert left_after_pruning(history) == {"0.1", "0.2", "0.3", "applied"}
    assert [record.request for record in other.recent(9)] == ["elsewhere"]


def test_applying_or_undoing_starts_the_count_anew(project, history, stored):
    stored("late", 31, change=deltas_of((FileChange("a.py", None, "x\n"),)))
    stored("undone", 181, applied=True, change=deltas_of((FileChange("b.py", "x\n", None),)))
    history.apply("late")
    history.undo("undone")
    assert left_after_pruning(history) == {"late", "undone"}


def test_all_that_belongs_to_a_run_goes_with_it(project, history, stored, home):
    store, files = history.store, {}
    shared = aged(images_folder(project.root) / "shared.png", 40)
    for name, days in {"young": 1, "MARKER": 40}.items():
        image = aged(images_folder(project.root) / f"{name}.png", 40)
        stored(name, days, messages=[{"role": "user", "images": [str(image), str(shared)]}])
        for output in (name, "shared"):
            store.keep(name, "before", "pytest", output)
        store.steps(name).put("key", name)
        store.mailbox(name).instruct(name)
        report = aged(folders.data() / "reports" / name / "edit" / "report.md", 0)
        files[name] = [image, report, aged(folders.shown() / f"{name}.diff", 0)]
    unnamed = aged(images_folder(project.root) / "being-asked-about.png", 0)
    own_output = store.evidence("MARKER")[0].hash
    assert left_after_pruning(history) == {"young"}
    assert all(file.exists() for file in [*files["young"], shared, unnamed])
    assert not any(file.exists() for file in files["MARKER"])
    assert list(map(store.output, store.evidence("young"))) == ["young", "shared"]
    store.close()
    data = (home / "data" / "runs.sqlite").read_bytes()
    assert b"MARKER" not in data and own_output.encode() not in data


def test_the_cache_loses_what_is_long_unused(history):
    cache = folders.cache()
    gone = [aged(cache / name, 31) for name in ("a.log", "index-a.sqlite", "index-a.sqlite-wal")]
    gone += [aged(cache / "trial.gguf", 31)]
    kept = [aged(cache / "index-b.sqlite", 31), aged(cache / "index-b.sqlite-wal", 1)]
    kept += [aged(cache / "b.log", 29), aged(folders.data() / "models" / "m.gguf", 999)]
    prune(history.store)
    assert [file for file in gone + kept if file.exists()] == kept


async def test_the_first_run_of_a_day_prunes(project, model, orbit, history, stored):
    project.write("a.py", "x = 1\n")
    model.say("Fine.")
    for days_since, is_kept in ((0.5, True), (1.5, False)):
        stored("old", 31)
        aged(folders.cache() / "pruned", days_since)
        await orbit.explain("a.py")
        assert history.store.holds("old") == is_kept


async def test_forgetting_a_run_deletes_its_reports(history):
    report = aged(folders.data() / "reports" / (run := propose(history)) / "report.md", 0)
    await history.memory.forget(run)
    assert not report.exists()
