"""Calibration, what the pacer starts from, and a run's time by phase."""

import json
from dataclasses import replace
from functools import partial

import pytest

from orbit_lsp.core import folders
from orbit_lsp.core.events import Metrics
from orbit_lsp.models.host import tuning
from orbit_lsp.models.host.calibration import Choices, calibrated, stored_calibration
from orbit_lsp.models.host.drafts import Drafter, Guess
from orbit_lsp.models.host.llama import Llama
from orbit_lsp.models.host.options import LoadOptions
from orbit_lsp.models.host.pacing import SIZES, Lessons, Pacer
from orbit_lsp.models.host.race import race, wins
from orbit_lsp.models.host.resident import Resident
from orbit_lsp.reports.timings import phases
from tests.support.tiny_models import write_tiny_model

SURE = [Guess(1, ("near", "run 6"))] * 127


@pytest.fixture
def options(tiny_model):
    return LoadOptions(str(tiny_model), 2048, threads=1, batch_threads=1, batch_size=512)


def calibrate(monkeypatch, options, **paces):
    """The real edits run, but each takes the time that its quantization or cache is given here."""
    edit = tuning._Probe.edit

    def scripted(probe):
        edit(probe)
        return paces.get(probe.llama.quantization) or paces.get(probe.llama.options.cache_type, 1)

    monkeypatch.setattr(tuning._Probe, "edit", scripted)
    return tuning.calibrate(options, lambda *_: None)


@pytest.mark.parametrize(
    ("rival", "expected"),
    [
        ([0.9, 1.8, 2.7, 0.9, 0.9], True),
        ([0.9, 1.8, 9.0, 0.9, 0.9], True),
        ([0.5, 2.1, 3.1, 0.5, 0.5], False),
        ([0.99, 1.98, 2.97, 0.99, 0.99], False),
        ([0.5, 1.0], False),
    ],
)
def test_only_a_steady_and_clear_lead_wins(rival, expected):
    assert wins(rival, [1, 2, 3, 1, 1], 0.03) is expected


def test_a_loser_costs_no_more_rounds():
    times = race({pace: partial(float, pace) for pace in ("2", "2.1", "3", "1")}, range(5), 5)
    assert times == {"2": [2] * 5, "2.1": [2.1] * 2, "3": [3], "1": [1] * 5}


@pytest.mark.parametrize(
    ("paces", "chosen"),
    [({"bf16": 0.95}, "bf16"), ({"q8_0": 0.95}, "f16"), ({"q8_0": 0.8}, "q8_0"), ({}, "f16")],
)
def test_a_quantized_cache_needs_a_larger_lead(monkeypatch, options, paces, chosen):
    assert calibrate(monkeypatch, options, **paces).choices.cache_type == chosen


def test_a_cache_that_moves_the_predictions_is_refused(monkeypatch, options):
    monkeypatch.setattr(tuning, "_MOST_DRIFT", 1e-7)
    found = calibrate(monkeypatch, options, q8_0=0.5)
    assert found.choices.cache_type == "f16"
    assert [t.drift > 1e-7 for t in found.trials if "q8_0" in t.name] == [True]


def test_a_faster_quantization_is_only_advised(monkeypatch, options, tiny_model):
    before = tiny_model.read_bytes()
    assert calibrate(monkeypatch, options, Q4_0=0.95).advice is None
    assert "30% less time" in calibrate(monkeypatch, options, Q4_0=0.7).advice
    assert tiny_model.read_bytes() == before
    assert not any(folders.cache().glob("*.gguf"))


def test_a_repeated_prompt_fills_the_cache(options):
    with Llama(options) as llama:
        llama.decode([5] * 100, 0, 1)
        once = llama.state_size(recurrent_only=False)
        llama.repeat(5)
        assert llama.state_size(recurrent_only=False) / once == pytest.approx(5, abs=0.05)


def test_settings_outrank_a_calibration(monkeypatch, options):
    found = calibrate(monkeypatch, options, bf16=0.5)
    assert found.choices == Choices(flash_attention=False, cache_type="bf16", repack=True)
    assert calibrated(replace(options, repack=False), found).repack is False
    assert calibrated(replace(options, cache_type="q8_0"), found).flash_attention is None
    found = calibrate(monkeypatch, replace(options, cache_type="f16", repack=True), bf16=0.5)
    assert [trial.name for trial in found.trials] == ["plain attention", "the model at Q4_0"]


def test_a_calibration_is_for_one_file_and_a_damaged_one_is_none(monkeypatch, options, tmp_path):
    calibrate(monkeypatch, options, bf16=0.5).store(options)
    with Resident(options).llama as llama:
        assert (llama.options.flash_attention, llama.options.cache_type) == (False, "bf16")
    other = write_tiny_model(tmp_path / "full.gguf", "full")
    assert stored_calibration(replace(options, path=str(other))) is None
    [file] = folders.data().glob("calibrations/*")
    file.write_text(file.read_text().replace('"bf16"', '"q1"'))
    assert stored_calibration(options) is None


@pytest.mark.parametrize("kind", ["sliding", "recurrent", "hybrid"])
def test_each_kind_of_model_can_be_tuned(tmp_path, kind):
    path = write_tiny_model(tmp_path / "model.gguf", kind)
    found = tuning.calibrate(LoadOptions(str(path), 2048, threads=1), lambda *_: None)
    assert tuple(found.batch_seconds) == SIZES


def test_the_pacer_starts_from_the_calibrated_costs():
    flat, steep = ({size: size**power for size in SIZES} for power in (0.01, 1.1))
    assert len(Pacer(False, Lessons(costs=flat)).choose(SURE)) == 127
    assert Pacer(False, Lessons(costs=steep)).choose(SURE) == []


@pytest.mark.parametrize(("quoted", "is_drafted"), [(2, False), (20, True)])
def test_on_a_cpu_prose_is_drafted_only_within_a_quotation(quoted, is_drafted):
    drafter = Drafter([], list(range(100)), "", str, is_prose=True)
    for token in range(10, 10 + quoted):
        drafter.take(token)
    pacer = Pacer(False, Lessons(costs={size: size**0.5 for size in SIZES}))
    assert bool(pacer.choose(drafter.guesses())) is is_drafted


@pytest.mark.parametrize(("fences", "is_prose"), [(0, True), (1, False), (2, True)])
def test_a_code_block_in_an_answer_is_drafted_as_code(fences, is_prose):
    drafter = Drafter([], list(range(100)), "", lambda t: str(t) if t else "```", is_prose=True)
    for token in [0] * fences + [10, 11]:
        drafter.take(token)
    assert ("prose" in next(drafter.guesses()).traits) is is_prose


def test_what_the_pacer_learnt_outlasts_the_host(options):
    first = Resident(options)
    with first.llama:
        untaught = first.pacer.choose(SURE)
        for _ in range(200):
            first.pacer.record(SURE[:1], 0, 2, 0.1)
        first.settle()
    second = Resident(options)
    with second.llama:
        assert second.pacer.choose(SURE) == first.pacer.choose(SURE) != untaught


def test_phases_add_up_even_where_they_overlap():
    metrics = Metrics(seconds=10, load_seconds=1, read_seconds=2, decode_seconds=6, check_seconds=2)
    expected = {"loading": 1, "reading": 2, "writing": 4, "waiting": 0, "checks": 2, "orbit": 1}
    assert phases(metrics) == expected
    metrics.check_seconds = 9
    assert phases(metrics) == expected | {"checks": 3, "orbit": 0}


def test_tuning_and_status_from_the_command_line(project, tiny_model, home, monkeypatch):
    project.write("a.py", "def f():\n    return 1\n")
    assert "orbit model pull" in project.cli("tune").stderr
    monkeypatch.setenv("ORBIT_MODEL", str(tiny_model))
    config = home / "config.toml"
    config.write_text("threads = 1\n" + config.read_text())
    tuned = project.cli("tune", "--json")
    assert "Timing drafts" in tuned.stderr
    assert project.cli("explain", "a.py::f").returncode == 0
    state = json.loads(project.cli("status", "--json").stdout)
    choices, spent = state["calibration"]["choices"], state["last"]["phases"]
    assert choices == json.loads(tuned.stdout)["choices"]
    assert choices.items() <= state["host"]["loaded"].items()
    assert min(spent["loading"], spent["reading"], spent["writing"]) > 0
    assert sum(spent.values()) == pytest.approx(state["last"]["metrics"]["seconds"], abs=0.01)
    said = project.cli("status").stdout
    assert "Tuned      threads 1" in said and "reading the prompt" in said


def test_a_run_counts_its_checks_and_a_servers_time(project, model):
    project.write("a.py", "def f():\n    return 1\n")
    model.say("```python\ndef f():\n    return 2\n```")
    assert project.cli("edit", "a.py::f", "Return 2", "--check", "sleep 0.2").returncode == 0
    spent = json.loads(project.cli("status", "--json").stdout)["last"]["phases"]
    assert spent["checks"] >= 0.2 and spent["writing"] > 0
    assert "server's" in project.cli("tune").stderr
