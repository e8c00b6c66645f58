"""The index keeps level with the workspace, and the indexer keeps its vectors."""

import asyncio
import os
import shutil
import threading

import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orbit_lsp import Orbit
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.service import stop_all
from orbit_lsp.core.settings import EmbeddingSettings
from orbit_lsp.index import changes, chunks
from orbit_lsp.index.cards import WITNESS
from orbit_lsp.index.index import Index
from orbit_lsp.index.search import definitions, mentions, search
from orbit_lsp.index.watcher import Watcher, open_watcher
from orbit_lsp.models.embedding import embedder_name
from orbit_lsp.runs import indexer
from tests.conftest import Project


@pytest.fixture(params=["watched", "swept"])
def index(request, project):
    return Index(project.root, watch=request.param == "watched")


def found(index, query, buffers=None):
    index.refresh(buffers or {})
    return [(hit.path, hit.symbol) for hit in search(index, query, 10)]


def paths(index, query, buffers=None):
    return sorted(path for path, _ in found(index, query, buffers))


def test_definitions_by_the_parts_of_their_names_and_windows_for_the_rest(project):
    project.write("a.ts", "class Cart {\n  addLineItem() {}\n  clear() {}\n}\n")
    project.write("notes.txt", "filler\n" * 100 + "the warehouse closes early\n")
    index = Index(project.root)
    assert found(index, "adding line items")[0] == ("a.ts", "Cart.addLineItem")
    assert [(hit.start, hit.end) for hit in search(index, "warehouse", 10)] == [(81, 101)]


def test_a_very_long_function_gives_up_the_functions_inside_it():
    def symbols(lines):
        text = "function app() {\n  function listen() {}\n" + "  step()\n" * lines + "}\n"
        return [chunk.symbol for chunk in chunks.split("a.js", text)]

    assert (symbols(10), symbols(200)) == (["app"], ["app", "app.listen"])


def test_where_a_name_is_defined_and_mentioned(project):
    project.write("b.py", "class Cart:\n    def total(self): ...\n\ndef total(): ...\n")
    project.write("a.py", "# “größe_neu”\nprint(cart.total())\n")
    project.write("c.py", "def Total(): ...\nsubtotal = 1\n")
    (index := Index(project.root)).refresh({})
    symbols = [hit.symbol for hit in definitions(index, ["total", "Cart.total", "art.total", ""])]
    assert symbols == ["Cart.total", "total", "Cart.total"]
    assert mentions(index, "cart.total") == ["a.py", "b.py"]
    assert (mentions(index, "größe_neu"), mentions(index, "?")) == (["a.py"], [])


def test_only_changed_files_are_parsed_again_even_after_reopening(project):
    parsed = []

    def chunker(path, text):
        parsed.append(path)
        return chunks.split(path, text)

    for name in "abcd":
        project.write(f"{name}.py", f"def {name}_old(): ...\n")
    (index := Index(project.root, chunker)).refresh({})
    project.write("a.py", "def a_new(): ...\n")
    (project.root / "b.py").unlink()
    assert paths(index, "old") == ["c.py", "d.py"]
    (project.root / "c.py").unlink()
    assert paths(Index(project.root, chunker), "old") == ["d.py"]
    assert sorted(parsed) == ["a.py", "a.py", "b.py", "c.py", "d.py"]


def test_a_save_shows_at_once_and_lists_nothing(project, index, monkeypatch):
    file = project.write("pkg/a.py", "RATE = 'v000'\n")
    index.refresh({})
    monkeypatch.delattr(changes, "list_files")
    for number in range(1, 60):
        before = file.stat()
        saved = project.write("pkg/a.tmp" if number % 2 else "pkg/a.py", f"RATE = 'v{number:03}'\n")
        os.utime(saved, ns=(before.st_atime_ns, before.st_mtime_ns))
        saved.replace(file)
        index.refresh({})
        assert mentions(index, f"v{number:03}") == ["pkg/a.py"]
        assert mentions(index, f"v{number - 1:03}") == []


def test_buffers_win_over_the_disk_until_they_close(project, index):
    project.write("a.py", "def saved(): ...\n")
    project.write(".gitignore", "built.py\n")
    project.write("built.py", "")
    buffers = dict.fromkeys(["a.py", "new.py", ".env", "built.py"], "def typed(): ...\n")
    assert paths(index, "typed saved", buffers) == ["a.py", "new.py"]
    assert (paths(index, "saved", buffers), paths(index, "typed")) == ([], [])
    assert paths(index, "saved") == ["a.py"]


@pytest.mark.parametrize("rules", [".gitignore", "pkg/.orbitignore", ".git/info/exclude"])
def test_a_change_of_ignore_rules_shows_at_once(project, index, rules):
    project.write(rules if rules[:5] != ".git/" else "README", "other.py\n")
    project.commit_all()
    project.write("pkg/draft.py", "def marker(): ...\n")
    assert paths(index, "marker") == ["pkg/draft.py"]
    project.write(rules, "draft.py\n")
    assert paths(index, "marker") == []
    project.write(rules, "other.py\n")
    assert paths(index, "marker") == ["pkg/draft.py"]


def test_a_tracked_file_in_an_ignored_folder_is_followed(project, index):
    project.write(".gitignore", "build/\n")
    project.commit_all()
    project.write("build/deep/a.py", "def first(): ...\n")
    assert paths(index, "first") == []
    project.git("add", "-f", "build/deep/a.py")
    assert paths(index, "first") == ["build/deep/a.py"]
    project.write("build/deep/a.py", "def second(): ...\n")
    assert paths(index, "second") == ["build/deep/a.py"]


def test_folders_that_are_filled_moved_made_again_or_linked(project, index, tmp_path):
    (project.root / "one/empty").mkdir(parents=True)
    index.refresh({})
    project.write("one/empty/a.py", "marker\n")
    assert paths(index, "marker") == ["one/empty/a.py"]
    (project.root / "one").rename(project.root / "two")
    assert paths(index, "marker") == ["two/empty/a.py"]
    shutil.rmtree(project.root / "two")
    project.write("two/empty/a.py", "other\n")
    assert paths(index, "marker") == []
    project.write("two/empty/a.py", "marker\n")
    assert paths(index, "marker") == ["two/empty/a.py"]
    (project.root / "two").rename(tmp_path / "outside")
    (project.root / "two").symlink_to(tmp_path / "outside")
    assert paths(index, "marker") == []


def test_a_watched_workspace_at_rest_is_not_looked_at(project, monkeypatch):
    if not open_watcher(project.root):
        pytest.skip("the kernel does not report changes to this file system")
    project.write("pkg/a.py", "marker\n")
    (index := Index(project.root)).refresh({})
    monkeypatch.delattr(changes, "entries_of")
    monkeypatch.delattr(changes, "_stamp")
    assert paths(index, "marker") == ["pkg/a.py"]


def test_a_spent_allowance_of_watches_loses_no_change(project, monkeypatch):
    monkeypatch.setattr(Watcher, "watch", lambda *_: False)
    project.write("a.py", "first\n")
    (index := Index(project.root)).refresh({})
    project.write("a.py", "other\n")
    assert paths(index, "other") == ["a.py"]


texts = st.lists(
    st.sampled_from(["def add_item(): pay()", "def pay(): item", "class Cart: pass", "# add", ""]),
    max_size=4,
).map("\n".join)
steps = st.tuples(st.sampled_from(["a.py", "b.py", "p/a.py", "p/q/c.py"]), st.none() | texts)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(steps, max_size=8))
def test_an_index_that_followed_edits_answers_as_a_new_one(tmp_path_factory, edits):
    def answers(index):
        index.refresh({})
        return [search(index, query, 8) for query in ("add an item", "pay", "Cart")]

    project = Project(tmp_path_factory.mktemp("edited").resolve())
    project.write("big.py", "".join(f"def item_{number}(): ...\n" for number in range(20)))
    followed = Index(project.root)
    for path, text in edits:
        followed.refresh({})
        file = project.write(path, text or "")
        if text is None:
            file.unlink()
    copy = shutil.copytree(project.root, tmp_path_factory.mktemp("new").resolve() / "ws")
    assert answers(followed) == answers(Index(copy))


@pytest.mark.parametrize("repeats", [750_000, 50_000])
def test_huge_or_minified_file(project, caplog, repeats):
    project.write("bundle.js", "v=1;" * repeats)
    project.write("ok.py", "def fine(): ...\n")
    project.write("de.po", 'msgid "fine"\n')
    assert found(Index(project.root), "fine bundle") == [("ok.py", "fine")]
    assert "bundle.js" in caplog.text


def test_parser_hang(project):
    never = threading.Event()

    def chunker(path, text):
        return never.wait() if path == "slow.py" else chunks.split(path, text)

    for name in ("a", "b", "c", "slow", "y", "z"):
        project.write(f"{name}.py", "def work(): ...\n")
    hits = dict(found(Index(project.root, chunker, seconds_a_file=1), "work"))
    assert hits == {f"{name}.py": "work" for name in "abcyz"} | {"slow.py": None}


async def test_a_damaged_index_is_built_again(project, orbit, home):
    project.write("a.py", "def fine(): ...\n")
    await orbit.index()
    await stop_all()
    for file in (home / "cache").glob("index-*.sqlite*"):
        file.write_bytes(b"not a database" * 100)
    assert [hit.symbol for hit in await orbit.search("fine")] == ["fine"]


async def test_a_killed_indexer_fails_only_the_update_that_it_hit(project, model):
    project.write("a.py", "def fine():\n    return price\n")
    model.embeds.clear()
    embedding = {"enabled": True, "base_url": model.url, "model": "first"}
    async with Orbit(project.root, embedding=embedding) as orbit:
        update = asyncio.create_task(orbit.index())
        await asyncio.to_thread(model.asked.wait)
        (process,) = (c for c in psutil.Process().children() if str(project.root) in c.cmdline())
        process.kill()
        with pytest.raises(OrbitError, match="indexer stopped during the request"):
            await update
        model.embeds.set()
        assert [hit.symbol for hit in await orbit.search("fine")] == ["fine"]
        assert await orbit.index() == {"files": 1, "chunks": 1, "embedded": 1}


async def test_embeddings_are_filled_in_kept_and_never_mixed(project, model):
    project.write("a.py", "def one():\n    return price\n\n\ndef two():\n    return clock\n")
    embedding = {"enabled": True, "base_url": model.url, "model": "first"}

    def embedded():
        texts = [text for request in model.requests for text in request["input"]]
        model.requests.clear()
        return len(texts) - texts.count(WITNESS)

    async with Orbit(project.root, embedding=embedding) as orbit:
        await orbit.index(asked=False)
        assert (await orbit.search("money"), embedded()) == ([], 0)
        assert (await orbit.index(), embedded()) == ({"files": 1, "chunks": 2, "embedded": 2}, 2)
        await stop_all()
        assert ((await orbit.index())["embedded"], embedded()) == (2, 0)
        project.write("a.py", "\n" + project.read("a.py").replace("clock", "hour"))
        await orbit.index()
        assert embedded() == 1
        assert (await orbit.search("money"))[0].symbol == "one"
    async with Orbit(project.root, embedding=embedding | {"model": "second"}) as orbit:
        assert await orbit.search("money") == []
    model.stop()
    async with Orbit(project.root, embedding=embedding | {"retries": 0}) as orbit:
        assert [hit.symbol for hit in await orbit.search("price")] == ["one"]


def test_vectors_of_another_length_replace_the_old_ones(project):
    vectors = Index(project.root).vectors("served")
    vectors.add([1, 2], [[1, 0], [0, 1]])
    vectors.add([3], [[1, 0, 0]])
    for kept in (vectors, Index(project.root).vectors("served")):
        assert [key in kept for key in (1, 2, 3)] == [False, False, True]


def test_new_weights_in_a_model_folder_make_another_embedder(project):
    weights = project.write("model/model.safetensors", "old")
    before = embedder_name(local := EmbeddingSettings(model=str(weights.parent)))
    os.utime(weights, (0, 0))
    assert embedder_name(local) != before


async def test_a_hanging_embedding_server_leaves_search_by_words(project, model):
    project.write("a.py", "def one():\n    return price\n")
    embedding = {"enabled": True, "base_url": model.url, "model": "first"}
    async with Orbit(project.root, embedding=embedding) as orbit:
        await orbit.index()
        model.embeds.clear()
        assert await orbit.search("money") == []
        assert [hit.symbol for hit in await orbit.search("price")] == ["one"]


async def test_search_never_waits_for_a_local_model_and_never_fetches_one(project, monkeypatch):
    class Embedder:
        async def embed(self, texts):
            return [[1, "price" in text or "money" in text] for text in texts]

    def load(settings, key, *, download):
        downloads.append(download)
        return loaded.wait() and Embedder()

    project.write("a.py", "def one():\n    return price\n\n\ndef two():\n    return clock\n")
    monkeypatch.setattr(indexer, "open_embedder", load)
    downloads, loaded = [], threading.Event()
    call = {
        "embedding": {"model": "/absent"},
        "key": None,
        "buffers": {},
        "asked": False,
        "limit": 1,
    }
    loaded.set()
    await indexer.Indexer(project.root).update(call, lambda _: None)
    loaded.clear()
    reopened = indexer.Indexer(project.root)
    try:
        assert await reopened.search(call | {"query": "money"}, None) == []
    finally:
        loaded.set()
    while not (hits := await reopened.search(call | {"query": "money"}, None)):
        await asyncio.sleep(0.01)
    assert (hits[0]["symbol"], downloads) == ("one", [False, False])


async def test_secrets_reach_neither_the_index_nor_the_embedder(project, model, home):
    project.write("a.py", "def connect():\n    password = 'Zebrafish99x'\n")
    project.write(".env", "DB=Zebrafish\n")
    embedding = {"enabled": True, "base_url": model.url, "model": "first"}
    async with Orbit(project.root, embedding=embedding) as orbit:
        assert (await orbit.index())["embedded"] == 1
        await orbit.search("fails with password = 'Zebrafish99x'")
        assert await orbit.engine().index.mentions("Zebrafish") == []
    stored = b"".join(file.read_bytes() for file in (home / "cache").glob("index-*"))
    assert b"connect" in stored
    assert "zebrafish" not in f"{model.requests} {stored}".lower()
