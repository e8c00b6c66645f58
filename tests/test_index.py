import threading

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.service import stop_all
from orbit_lsp.index import chunks
from orbit_lsp.index.index import Index
from orbit_lsp.index.search import search
from orbit_lsp.workspace.snapshot import Snapshot


def found(index, project, query):
    index.refresh(Snapshot(project.root))
    return [(hit.path, hit.symbol) for hit in search(index, query, 10)]


def test_definitions_by_the_parts_of_their_names_and_windows_for_the_rest(project):
    project.write("a.ts", "class Cart {\n  addLineItem() {}\n  clear() {}\n}\n")
    project.write("notes.txt", "filler\n" * 100 + "the warehouse closes early\n")
    index = Index(project.root)
    assert found(index, project, "adding line items")[0] == ("a.ts", "Cart.addLineItem")
    assert [(hit.start, hit.end) for hit in search(index, "warehouse", 10)] == [(81, 101)]


@pytest.mark.parametrize(
    "query", ['f("x") AND NOT*', "x:b ^c -d", "'; DROP TABLE files", "\udce9", "?"]
)
def test_a_query_is_text_and_never_syntax(project, query):
    project.write("a.py", "def unrelated(): ...\n")
    assert found(Index(project.root), project, query) == []


def test_only_changed_files_are_parsed_again(project):
    parsed = []
    index = Index(project.root, lambda path, text: parsed.append(path) or chunks.split(path, text))
    for name in "abc":
        project.write(f"{name}.py", f"def {name}_old(): ...\n")
    index.refresh(Snapshot(project.root))
    project.write("a.py", "def a_new(): ...\n")
    (project.root / "b.py").unlink()
    assert found(index, project, "old") == [("c.py", "c_old")]
    assert parsed == ["a.py", "b.py", "c.py", "a.py"]


@pytest.mark.parametrize("repeats", [750_000, 50_000])
def test_huge_or_minified_file(project, caplog, repeats):
    project.write("bundle.js", "v=1;" * repeats)
    project.write("ok.py", "def fine(): ...\n")
    assert found(Index(project.root), project, "fine bundle") == [("ok.py", "fine")]
    assert "bundle.js" in caplog.text


def test_parser_hang(project):
    never = threading.Event()

    def chunker(path, text):
        return never.wait() if path == "slow.py" else chunks.split(path, text)

    for name in ("a", "b", "c", "slow", "y", "z"):
        project.write(f"{name}.py", "def work(): ...\n")
    hits = dict(found(Index(project.root, chunker, seconds_a_file=1), project, "work"))
    assert hits == {f"{name}.py": "work" for name in "abcyz"} | {"slow.py": None}


async def test_a_damaged_index_is_built_again(project, orbit, home):
    project.write("a.py", "def fine(): ...\n")
    await orbit.index()
    await stop_all()
    for file in (home / "cache").glob("index-*.sqlite*"):
        file.write_bytes(b"not a database" * 100)
    assert [hit.symbol for hit in await orbit.search("fine")] == ["fine"]


async def test_embeddings_are_filled_in_kept_and_never_mixed(project, model):
    project.write("a.py", "def one():\n    return price\n\n\ndef two():\n    return clock\n")
    embedding = {"enabled": True, "base_url": model.url, "model": "first"}

    def embedded():
        texts = [text for request in model.requests for text in request["input"]]
        model.requests.clear()
        return len(texts)

    async with Orbit(project.root, embedding=embedding) as orbit:
        await orbit.index(asked=False)
        assert (await orbit.search("money"), embedded()) == ([], 0)
        assert (await orbit.index(), embedded()) == ({"files": 1, "chunks": 2, "embedded": 2}, 2)
        await stop_all()
        project.write("a.py", "\n" + project.read("a.py").replace("clock", "hour"))
        await orbit.index()
        assert embedded() == 1
        assert (await orbit.search("money"))[0].symbol == "one"
    async with Orbit(project.root, embedding=embedding | {"model": "second"}) as orbit:
        assert await orbit.search("money") == []
    model.stop()
    async with Orbit(project.root, embedding=embedding | {"retries": 0}) as orbit:
        assert [hit.symbol for hit in await orbit.search("price")] == ["one"]


async def test_a_hanging_embedding_server_leaves_search_by_words(project, model):
    project.write("a.py", "def one():\n    return price\n")
    embedding = {"enabled": True, "base_url": model.url, "model": "first", "retries": 0}
    async with Orbit(project.root, embedding=embedding) as orbit:
        await orbit.index()
    model.embeds.clear()
    async with Orbit(project.root, embedding=embedding | {"timeout": 0.2}) as orbit:
        assert await orbit.search("money") == []
        assert [hit.symbol for hit in await orbit.search("price")] == ["one"]
