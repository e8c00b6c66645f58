"""The HTTP path against real servers. Each is tried if its program is on the PATH."""

import asyncio
import contextlib
import math
import os
import shutil
import subprocess
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel

from orbit_lsp import Orbit
from orbit_lsp.core.chat import Gap, Request
from orbit_lsp.core.errors import Overflow, UsageError
from orbit_lsp.core.settings import EmbeddingSettings, ModelSettings
from orbit_lsp.models.http.compatible import HttpEmbedder
from orbit_lsp.models.http.model import HttpModel
from tests.conftest import ORBIT
from tests.support import real_servers
from tests.support.real_servers import CONTEXT

pytestmark = [
    pytest.mark.model,
    pytest.mark.skipif(
        not (shutil.which("llama-server") or shutil.which("ollama")), reason="No server is here"
    ),
]

NAME, EMBEDDER = "small", "embedder"
CODE = "def add(a, b):\n    return a + b\n"


@pytest.fixture(scope="module")
def small(downloads):
    pull = [ORBIT, "model", "pull", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    env = os.environ | {"ORBIT_HOME": str(downloads)}
    return Path(subprocess.check_output(pull, env=env, text=True).splitlines()[-1])


@pytest.fixture(scope="module", params=["llama-server router", "Ollama"])
def url(request, small, tmp_path_factory):
    """A router passes requests on to a plain llama-server, so both are tried."""
    folder = tmp_path_factory.mktemp("server")
    if request.param == "Ollama":
        server = real_servers.ollama(folder, [NAME, EMBEDDER], small)
    else:
        (presets := folder / "models.ini").write_text(
            f"[{NAME}]\nmodel = {small}\n"
            f"[{EMBEDDER}]\nmodel = {small}\nembeddings = true\npooling = mean\n"
        )
        server = real_servers.llama_server("--models-preset", presets)
    with server as address:
        yield address


@contextlib.asynccontextmanager
async def client(url, **settings):
    settings = {"base_url": url, "model": NAME, "context_size": CONTEXT, **settings}
    model = HttpModel(ModelSettings(**settings))
    yield model
    await model.close()


def asking(text, **options):
    return Request([{"role": "user", "content": text}], **{"max_tokens": 12, **options})


async def ask(url, request, **settings):
    async with client(url, **settings) as model:
        return await model.generate(request, lambda _: None)


async def test_a_reply_is_cut_at_its_limit_and_counted(url):
    reply = await ask(url, asking("Write a long story."))
    assert (reply.finish, reply.usage.generated_tokens) == ("length", 12)
    assert reply.text and reply.usage.prompt_tokens > 5


async def test_the_loaded_context_size_is_found(url):
    await ask(url, asking("Hi", max_tokens=1))
    async with client(url, context_size=None) as model:
        assert await model.context_size() == CONTEXT


async def test_a_schema_is_enforced(url):
    class Choice(BaseModel):
        file: Literal["zq.py", "xv.py"]

    reply = await ask(url, asking("Hi", schema=Choice.model_json_schema(), max_tokens=40))
    assert reply.finish == "stop"
    assert Choice.model_validate_json(reply.text).file in ("zq.py", "xv.py")


async def test_a_prompt_that_is_too_long_is_refused(url):
    with pytest.raises(Overflow, match="smaller region"):
        await ask(url, asking("one two " * CONTEXT))


async def test_a_missing_model_is_the_users_to_mend(url):
    with pytest.raises(UsageError, match=r"'absent' not found\. Check the model's name"):
        await ask(url, asking("Hi"), model="absent")


async def test_thinking_does_no_harm_to_a_model_that_cannot(url):
    assert (await ask(url, asking("Hi"), thinking=True)).text


async def test_cancelling_frees_the_only_slot(url):
    endless = {"type": "array", "items": {"type": "integer"}, "minItems": 400}
    began = asyncio.Event()
    async with client(url) as model:
        request = asking("Count.", schema=endless, max_tokens=900)
        long = asyncio.create_task(model.generate(request, lambda piece: piece and began.set()))
        await began.wait()
        long.cancel()
        await asyncio.wait([long])
        assert long.cancelled()
        assert (await model.generate(asking("Hi"), lambda _: None)).text


async def test_a_model_that_cannot_fill_in_continues(url):
    async with client(url) as model:
        reply = await model.complete(Gap("", "digits = [1, 2, 3, 4,", "\n", max_tokens=4))
    assert reply.text.startswith(" 5")


async def test_an_explanation_and_an_edit(url, project):
    project.write("sums.py", CODE)
    async with Orbit(project.root, base_url=url, model=NAME, context_size=CONTEXT) as orbit:
        explained = await orbit.explain("sums.py::add", "Answer in one short sentence.")
        edited = await orbit.edit("sums.py::add", "Subtract b from a instead.", check=False)
    assert (explained.status, bool(explained.answer)) == ("answered", True)
    assert edited.metrics.generated_tokens > 0
    # So small a model may well fail, but then for what it wrote.
    assert edited.status == "completed" or "reply" in edited.error


async def test_embeddings_come_in_the_order_of_their_texts(url):
    embedder = HttpEmbedder(EmbeddingSettings(base_url=url, model=EMBEDDER), None)
    first, second, again = await embedder.embed(["price", "a clock on the wall", "price"])
    assert math.dist(first, again) < math.dist(first, second) / 10
