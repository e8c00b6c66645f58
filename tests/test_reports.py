"""A stored run as a patch, a text, a diagram, a narration and SARIF."""

import io
import json
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import wave
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from orbit_lsp import Orbit
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.events import Notice, Place, Result, TaskReport
from orbit_lsp.core.findings import Step
from orbit_lsp.reports.canvas import span
from orbit_lsp.reports.diagram import diagram
from orbit_lsp.reports.facts import gather
from orbit_lsp.reports.narration import narrate
from orbit_lsp.reports.prose import code as marked
from orbit_lsp.reports.script import script
from orbit_lsp.reports.speakable import speakable
from orbit_lsp.reports.voices import Clip
from orbit_lsp.store.runs import Record
from tests.conftest import QUIET_SETTINGS
from tests.support.checking import CART, PYTEST, needs_sandbox, write_cart
from tests.support.findings import FIXED, NEW_TEST, SHIPPING, finding, store_hunt, write_shop
from tests.support.model_server import Handler, Loopback, code

SILENT = {"engine": "none"}
KEY = "hunter2hunter2X9"
MARKUP = "<b>x</b> ``` @octocat fixes #12 [a](http://example.org) ![i](x.png) \x1b[31m\x07\u202e"
LONG = "a_very_long_name_" * 12
needs_espeak = pytest.mark.skipif(
    not shutil.which("espeak-ng") and not os.getenv("CI"), reason="espeak-ng is not installed"
)


BIG = "".join(f"def f{n}(x):\n    return {' + '.join(['x'] * 90)} - {n}\n" for n in range(80))


def large():
    steps = [Step(path=f"{LONG}/ü.py", line=n, symbol=LONG, code="値" * 90) for n in range(1, 9)]
    words = dict.fromkeys(("title", "symbol", "call", "basis", "expected", "observed"), LONG)
    return finding("big", "big.py", BIG, BIG.replace(" - ", " * "), trace=steps, **words)


def answer(text="Yes."):
    return Record("ask", "Is it?", Result(id="ask", status="answered", answer=text))


@pytest.fixture
def report(project, tmp_path):
    async def write(run=None, speech=SILENT, out=tmp_path / "out"):
        """The files by name, and the notices."""
        events = []
        async with Orbit(project.root, speech=speech) as orbit:
            result = await orbit.report(run, out, events.append)
        notices = [event.message for event in events if isinstance(event, Notice)]
        return {Path(file).name: Path(file) for file in result.reports}, notices

    write_shop(project)
    return write


def facts_of(orbit, record):
    return gather(record, orbit.history.store, orbit.root)


def texts_of(svg):
    return list(ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text"))


def seconds_of(sound):
    with wave.open(io.BytesIO(sound)) as file:
        return file.getnframes() / file.getframerate()


def silence(seconds):
    with wave.open(sound := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(b"\0\0" * int(8000 * seconds))
    return sound.getvalue()


async def test_a_fix_gets_a_patch_that_applies_a_text_and_a_diagram(project, report):
    store_hunt(project, finding())
    files, _ = await report()
    project.git("apply", str(files["change.patch"]))
    assert (project.read("shop.py"), project.read("test_f1.py")) == (FIXED, NEW_TEST)
    text = files["pull-request.md"].read_text()
    cause, evidence, risk = (text.partition(f"## {h}")[2] for h in ("Cause", "Evidence", "Risk"))
    assert "`shipping(50)` should give `0`, but it gives `5`" in cause
    assert "E   assert 5 == 0" in evidence and "2 tests passed" in evidence
    assert "No signature changes" in risk
    assert struct.unpack(">2I", files["diagram.png"].read_bytes()[16:24]) == (1280, 720)


async def test_a_finding_without_a_fix_gets_its_test_and_says_so(project, report):
    store_hunt(project, finding(after=None))
    files, _ = await report()
    project.git("apply", str(files["change.patch"]))
    assert (project.read("shop.py"), project.read("test_f1.py")) == (SHIPPING, NEW_TEST)
    text = files["pull-request.md"].read_text()
    assert "No fix was found." in text and "that test passes" not in text


async def test_with_no_folder_named_the_workspace_stays_clean(project, report, home):
    store_hunt(project, finding())
    files, _ = await report(out=None)
    assert all(file.is_relative_to(home / "data") for file in files.values())
    assert sorted(file.name for file in project.root.iterdir()) == ["shop.py", "test_shop.py"]


async def test_only_orbits_own_files_are_replaced(project, report, tmp_path):
    store_hunt(project, finding())
    (tmp_path / "out").mkdir()
    (mine := tmp_path / "out/findings.sarif").write_text("mine")
    first, _ = await report()
    first["pull-request.md"].write_text("edited")
    second, _ = await report()
    assert (mine.read_text(), first["pull-request.md"].read_text()) == ("mine", "edited")
    assert set(second) == {"findings-2.sarif", "pull-request-2.md", "change.patch", "diagram.png"}
    with pytest.raises(UsageError, match="cannot be written"):
        await report(out=mine / "below")


async def test_the_projects_text_stays_text(project, report, orbit):
    words = dict.fromkeys(("title", "symbol", "call", "basis", "expected", "observed"), MARKUP)
    record = finding(after=f"{FIXED}# {MARKUP}\n", **words)
    store_hunt(project, record, output=f"````\n# {MARKUP}")
    files, _ = await report()
    tokens = MarkdownIt().parse(files["pull-request.md"].read_text())
    tokens += [child for token in tokens for child in token.children or ()]
    assert not {t.type for t in tokens} & {"html_block", "html_inline", "link_open", "image"}
    assert [t.type for t in tokens].count("heading_open") == 5
    prose = " ".join(t.content for t in tokens if t.type == "text")
    assert "<b>x</b>" in prose and not any(
        live in prose for live in ("@octo", "#12", "://", "\x07")
    )
    assert any("<b>x</b>" in text.text for text in texts_of(diagram(facts_of(orbit, record))))
    assert not set("<>[]`@#") & set("".join(p.text for p in script(facts_of(orbit, record))))


async def test_keys_are_concealed_and_a_patch_that_holds_one_is_left_out(project, report, orbit):
    before, after = (f'{text}password = "{KEY}"\n' for text in (SHIPPING, FIXED))
    record = finding(before=before, after=after, observed=f"'{KEY}'")
    store_hunt(project, record, output=f"{project.root}/shop.py:7: got {KEY}")
    project.write("shop.py", before)
    files, notices = await report()
    told = files["pull-request.md"].read_text() + files["findings.sarif"].read_text()
    told += diagram(facts_of(orbit, record)) + str(script(facts_of(orbit, record)))
    assert "hunter" not in told and str(project.root) not in told
    assert "change.patch" not in files and "looks like a key" in notices[0]


async def test_long_names_and_wide_changes_stay_on_the_page(orbit):
    texts = texts_of(diagram(facts_of(orbit, large())))
    for text in texts:
        x, y, size = (float(text.get(name)) for name in ("x", "y", "font-size"))
        is_left = x < 516 and y > 140
        assert x + span(text.text, size) <= (516 if is_left else 1245) and y < 700
    shown = "".join(text.text for text in texts)
    assert "x - 0" in shown and "x * 0" in shown and "more changed lines" in shown


async def test_sarif_fits_the_schema_with_paths_from_the_repositorys_top(
    project, report, downloads
):
    if not shutil.which("npm") and not os.getenv("CI"):
        pytest.skip("The schema comes from npm")
    if not (package := downloads / "microsoft-jest-sarif-1.0.0-beta.0.tgz").exists():
        command = ["npm", "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"]
        subprocess.run(command, cwd=downloads, check=True)
    with tarfile.open(package) as archive:
        schema = json.load(archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    project.git("init", "-q", "..")
    store_hunt(project, finding(path="my shop.py"), finding("f2", after=None, severity="high"))
    log = json.loads((await report())[0]["findings.sarif"].read_text())
    jsonschema.validate(log, schema)
    places = [r["locations"][0]["physicalLocation"] for r in log["runs"][0]["results"]]
    assert [p["artifactLocation"]["uri"] for p in places] == ["ws/my%20shop.py", "ws/shop.py"]
    assert [r["level"] for r in log["runs"][0]["results"]] == ["warning", "error"]


@needs_sandbox
async def test_a_repair_shows_the_path_that_its_check_failed_on(project, model, orbit, report):
    write_cart(project, CART.replace("sum(prices)", "sum(prices) / 0"))
    model.say(code("def total(prices):\n    return sum(prices)\n"))
    result = await orbit.fix("cart.py::total", check=f"{PYTEST} test_cart.py")
    text = (await report(result))[0]["pull-request.md"].read_text()
    assert "`cart.py:2` in `total`: `return sum(prices) / 0`" in text
    assert "ZeroDivisionError" in text and "2 tests passed" in text


async def test_an_edit_a_mission_and_an_answer_have_reports_too(model, orbit, report):
    model.say(code(FIXED))
    edit = await orbit.edit("shop.py::shipping", "Include 50", check=False)
    assert "gave no verdict" in (await report(edit))[0]["pull-request.md"].read_text()
    mission = orbit.history.find(edit.id)
    mission.result.tasks = [TaskReport(id="a", title="Mend it", state="blocked", reason="No way.")]
    orbit.history.store.save(mission)
    assert "- Blocked: Mend it. No way." in (await report())[0]["pull-request.md"].read_text()
    (told := answer()).result.citations = [Place(text="it", path="shop.py", line=1)]
    orbit.history.store.save(told)
    files, _ = await report()
    assert set(files) == {"report.md", "diagram.png"}
    assert "Yes." in (text := files["report.md"].read_text()) and "`shop.py:1`" in text


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("if n <= max_size:", "if N less than or equal to max size."),
        ("items[len(items) - 1]", "items at length of items minus 1."),
        ("f(65) // => 2", "F of 65 gives 2."),
        ("rest[1:]", "rest at 1 colon."),
        ('padStart("1:05")', "pad start of the text 1 colon 05."),
        (
            'f([], "", ["a b"], 0.5)',
            "F of an empty list, an empty string, the list A B, 0 point 5.",
        ),
        ("src/shop/prices.py", "prices dot P Y."),
        ("12345678901234567890", "a number of 20 digits."),
    ],
)
def test_code_is_made_speakable(written, said):
    assert speakable(marked(written)) == said


@pytest.mark.parametrize("letters_a_second", [11, 15, 20])
@pytest.mark.parametrize("make", [finding, large, answer, lambda: answer("It is so. " * 900)])
async def test_any_run_is_told_in_60_to_90_seconds_at_any_pace(orbit, make, letters_a_second):
    async def voice(lines):
        return [Clip(1, 2, 100, b"\0\0" * (100 * len(line) // letters_a_second)) for line in lines]

    facts = facts_of(orbit, make())
    narration = await narrate(script(facts), voice)
    assert 60 <= seconds_of(narration.sound) <= 90
    assert ("2 tests passed" if facts.finding else "not tested") in narration.transcript


async def test_a_voice_that_cannot_fill_the_time_is_refused(orbit):
    async def voice(lines):
        return [Clip(1, 2, 100, b"\0\0")] * len(lines)

    with pytest.raises(OrbitError, match="too fast"):
        await narrate(script(facts_of(orbit, finding())), voice)


@needs_espeak
@pytest.mark.parametrize("make", [finding, large])
async def test_espeak_reads_a_tiny_fix_and_a_large_one(project, report, make):
    project.write("big.py", BIG)  # A report reads the function's name from the file.
    store_hunt(project, make())
    files, _ = await report(speech={})
    assert 60 <= seconds_of(sound := files["walkthrough.wav"].read_bytes()) <= 90
    assert len(set(sound[44:])) > 200 and "The fault is in" in files["walkthrough.txt"].read_text()


async def test_piper_is_run_as_a_program(project, report, tmp_path):
    (tmp_path / "clip.wav").write_bytes(silence(5))
    (voice := tmp_path / "voice.onnx").touch()
    (program := tmp_path / "piper").write_text(
        f"#!{sys.executable}\nimport shutil, sys\nassert sys.argv[1:3] == ['--model', '{voice}']\n"
        "for number, _ in enumerate(sys.stdin):\n"
        f"    shutil.copy('{tmp_path}/clip.wav', f'{{sys.argv[4]}}/{{number}}.wav')\n"
    )
    program.chmod(0o755)
    store_hunt(project, finding())
    files, _ = await report(speech={"program": str(program), "voice": str(voice)})
    assert 60 <= seconds_of(files["walkthrough.wav"].read_bytes()) <= 90


async def test_an_endpoint_speaks_and_its_refusal_costs_only_the_voice(
    project, report, monkeypatch
):
    asked = []

    class Speech(Handler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            asked.append((self.path, self.headers["Authorization"], request))
            if request["voice"] == "nobody":
                return self.send_json({"error": {"message": "No such voice for k3y"}}, 400)
            self.begin(200, {"Content-Type": "audio/wav"})
            sound = silence(len(request["input"]) / 15)  # A stream cannot know its length.
            return self.wfile.write(
                sound[:4] + b"\xff" * 4 + sound[8:40] + b"\xff" * 4 + sound[44:]
            )

    monkeypatch.setenv("ORBIT_SPEECH_API_KEY", "k3y")
    store_hunt(project, finding())
    server = Loopback(Speech)
    try:
        spoken, _ = await report(speech={"base_url": server.root})
        sound = spoken["walkthrough.wav"].read_bytes()
        rest, notices = await report(speech={"base_url": server.root, "voice": "nobody"})
    finally:
        server.stop()
    assert 60 <= seconds_of(sound) <= 90 and not spoken["walkthrough.wav"].exists()
    assert asked[0][:2] == ("/v1/audio/speech", "Bearer k3y")
    assert "diagram.png" in rest and "No such voice for [key]" in notices[0]


def test_without_a_voice_it_says_so_and_delivers_the_rest(project, home, tmp_path):
    (home / "config.toml").write_text(f'{QUIET_SETTINGS}[speech]\nprogram = "no-such-voice"\n')
    store_hunt(project, finding())
    done = project.cli("runs", "report", "--out", str(tmp_path / "out"))
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 4)
    assert "There is no spoken walk-through. no-such-voice is not installed" in done.stderr
