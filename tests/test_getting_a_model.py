"""The catalogue, the first question, and downloads from a hub of our own on loopback."""

import hashlib

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.errors import OrbitError, Unavailable
from orbit_lsp.core.events import Progress
from orbit_lsp.models.choice import fetch
from orbit_lsp.models.hub import catalogue
from orbit_lsp.runs.doctor import build_findings
from tests.support.model_server import Handler, Loopback, ModelServer

WEIGHTS = bytes(range(256)) * 24_000


class HubHandler(Handler):
    def do_HEAD(self):
        if self.server.redirects and "/resolve/" in self.path:
            moved = {"Location": "/cache/m", "X-Linked-ETag": '"tag"', "Content-Length": 200}
            return self.begin(307, moved)
        return self.begin(
            200, {"ETag": f'"{self.server.digest}"', "Content-Length": len(self.server.content)}
        )

    def do_GET(self):
        hub = self.server
        if any(name in self.path for name in hub.refused):
            return self.send_json({}, 403)
        if hub.is_portal:
            self.begin(200, {"Content-Type": "text/html"})
            return self.wfile.write(b"<html>Sign in")
        if self.path.startswith("/api/"):
            files = ["m-f16.gguf", "mmproj-Q4_K_M.gguf", "m-Q4_K_M.gguf"]
            return self.send_json({"sha": "abc", "siblings": [{"rfilename": f} for f in files]})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        hub.downloads.append((self.path.rpartition("/")[2], start))
        self.begin(206 if start else 200, {"Content-Length": len(hub.content) - start})
        return self.wfile.write(hub.content[start : hub.breaks_at][: hub.most_at_once])


@pytest.fixture
def hub(monkeypatch):
    server = Loopback(HubHandler)
    server.content, server.digest = WEIGHTS, hashlib.sha256(WEIGHTS).hexdigest()
    server.refused, server.downloads, server.breaks_at = [], [], None
    server.most_at_once, server.redirects, server.is_portal = None, False, False
    monkeypatch.setenv("HF_ENDPOINT", server.root)
    monkeypatch.setenv("HF_TOKEN", "for-the-test")
    yield server
    server.stop()


@pytest.mark.parametrize(
    ("memory", "best"),
    [(2, "smollm2-1.7b"), (8, "qwen3-4b"), (16, "qwen2.5-coder-7b"), (32, "qwen3-coder-30b")],
)
def test_the_best_model_that_fits_comes_first(memory, best):
    assert catalogue.ranked(memory)[0].name == best


@pytest.mark.parametrize("redirects", [False, True])
async def test_a_broken_download_resumes(hub, redirects):
    hub.breaks_at, hub.redirects = 200_000, redirects
    with pytest.raises(OrbitError, match="resumes"):
        await fetch("owner/repo", None, lambda _: None)
    hub.breaks_at, events = None, []
    file = await fetch("owner/repo", None, events.append)
    assert (file.read_bytes() == WEIGHTS, hub.downloads[-1]) == (True, ("m-Q4_K_M.gguf", 200_000))
    assert any(isinstance(event, Progress) and event.fraction for event in events)


async def test_a_download_outlasts_many_breaks_while_it_gains(hub):
    hub.most_at_once = len(WEIGHTS) // 12
    file = await fetch("owner/repo", None, lambda _: None)
    assert (file.read_bytes() == WEIGHTS, len(hub.downloads)) == (True, 12)


async def test_a_sign_in_page_in_place_of_the_hub(hub):
    hub.is_portal = True
    with pytest.raises(OrbitError, match="Sign in to your network"):
        await fetch("owner/repo", None, lambda _: None)


async def test_a_damaged_download_is_not_kept(hub):
    hub.digest = "0" * 64
    with pytest.raises(OrbitError, match="damaged"):
        await fetch("owner/repo", None, lambda _: None)
    assert not catalogue.lookup("owner/repo").path.exists()


async def test_a_refusal_offers_the_next_model(hub, monkeypatch):
    monkeypatch.setattr(catalogue, "ranked", lambda: list(catalogue.CATALOGUE[3:]))
    hub.refused, asked = ["Qwen3-4B"], []

    async def choose(question, options):
        asked.append((question, options[0]))
        return 0

    with pytest.raises(Unavailable, match=r"refused .* with: qwen2\.5-coder-1\.5b, smollm2"):
        await fetch("qwen3-4b", None, lambda _: None)
    assert (
        await fetch("qwen3-4b", choose, lambda _: None)
        == catalogue.lookup("qwen2.5-coder-1.5b").path
    )
    assert ("refused" in asked[0][0], asked[0][1]) == (True, "Download qwen2.5-coder-1.5b (1.7 GB)")


async def test_nothing_is_downloaded_unasked(project, hub, orbit):
    project.write("a.py", "x = 1\n")
    await orbit.prewarm("a.py")
    result = await orbit.explain("a.py")
    assert (result.bad_input, "orbit model pull" in result.error, hub.downloads) == (True, True, [])


async def test_first_use_downloads_the_choice_and_runs_it(project, hub, tiny_model):
    hub.content = tiny_model.read_bytes()
    hub.digest = hashlib.sha256(hub.content).hexdigest()
    project.write("a.py", "x = 1\n")
    questions = []

    async def choose(question, options):
        questions.append(question)
        return 0

    async with Orbit(project.root, choose=choose) as orbit:
        assert [(await orbit.explain("a.py")).status for _ in range(2)] == ["answered"] * 2
    assert len(questions) == 1


async def test_a_running_ollama_is_offered_first_and_remembered(project, home):
    server, offers = ModelServer(), []
    server.be_ollama("gpt-oss:120b-cloud", "nomic-embed-text", "qwen3:4b")
    server.say("It is one.")
    project.write("a.py", "x = 1\n")

    async def choose(_, options):
        offers.append(options)
        return 0

    async with Orbit(project.root, choose=choose, local_servers=[server.root]) as orbit:
        assert [(await orbit.explain("a.py")).answer for _ in range(2)] == ["It is one."] * 2
    server.stop()
    assert (len(offers), offers[0][0], offers[0][1][:8]) == (
        1,
        "Use qwen3:4b from Ollama",
        "Download",
    )
    assert 'model = "qwen3:4b"' in (home / "config.toml").read_text()


def test_doctor_notices_an_idle_gpu_and_unused_vector_instructions():
    def hints(*arguments):
        return " ".join(item.message for item in build_findings(*arguments) if item.level == "hint")

    assert "GGML_CUDA=on" in hints("AVX2 = 1", False, {"AVX2"}, ("H100", "CUDA"), -1)
    assert "gpu_layers" in hints("AVX2 = 1", True, {"AVX2"}, ("H100", "CUDA"), 0)
    assert "AVX2" in hints("SSE3 = 1", False, {"AVX2"}, None, -1)
    assert hints("SSE3 = 1", False, {"AVX2"}, None, -1).endswith(" && orbit stop")
    assert "GGML_CUDA=on" in hints("SSE3 = 1", True, {"AVX2"}, ("H100", "CUDA"), -1)
    assert not hints("AVX2 = 1", True, {"AVX2"}, ("H100", "CUDA"), -1)
