"""`orbit doctor` on a machine that lacks things."""

import json
import sys
from pathlib import Path

from orbit_lsp.core import system


def findings(project):
    done = project.cli("doctor", "--json")
    found = json.loads(done.stdout)["findings"]
    return done.returncode, "\n".join(f"{item['level']} {item['message']}" for item in found)


def test_each_missing_piece_is_named_with_its_cure(project, home, tmp_path, monkeypatch):
    (home / "config.toml").write_text('[embedding]\nmodel = "nobody/nothing"\n')
    monkeypatch.setenv("PATH", str(tmp_path))
    status, said = findings(project)
    assert status == 2
    assert "fault No model is downloaded. Run `orbit model pull`." in said
    assert "hint git is missing. Install it" in said
    assert "hint gh is missing. Install" in said
    assert "espeak-ng is not installed. Install it" in said
    assert "Run `orbit index` to add meaning." in said
    assert "No test command was found. Name one" in said


def test_a_llama_cpp_that_cannot_load_gets_the_command_that_rebuilds_it(
    project, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("ORBIT_MODEL", str(tiny_model))
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(tmp_path))
    status, said = findings(project)
    assert (status, f"ok The model is {tiny_model}." in said) == (2, True)
    assert f"run: {Path(sys.executable).parent}" in said or "run: uv pip" in said
    assert "--no-binary llama-cpp-python llama-cpp-python==" in said


def test_the_cpus_vector_instructions_are_those_that_numpy_finds():
    from numpy._core._multiarray_umath import __cpu_features__ as has

    names = {"AVX2": "AVX2", "AVX512": "AVX512F", "DOTPROD": "ASIMDDP"}
    assert system.vector_instructions() == {ours for ours, its in names.items() if has[its]}
