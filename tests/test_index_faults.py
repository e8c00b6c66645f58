"""The index misses nothing and leaks nothing when files, git, its store or a server act oddly."""

import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.index.index import Index
from orbit_lsp.index.search import definitions, mentions
from orbit_lsp.index.watcher import open_watcher
from orbit_lsp.runs import indexer
from tests.conftest import Project

TWO = "def one():\n    return price\n\n\ndef two():\n    return clock\n"


@pytest.fixture(params=["watched", "swept"])
def index(request, project):
    return Index(project.root, watch=request.param == "watched")


def holders(index, word, buffers=None):
    index.refresh(buffers or {})
    return mentions(index, word)


def defined(index, *names):
    index.refresh({})
    return [(hit.symbol, hit.start) for hit in definitions(index, names)]


def test_a_name_that_looks_like_a_secret_is_still_mentioned(project):
    project.write("a.py", "class Login:\n    token: OAuth2Token\n")
    project.write("b.py", "password = 'Zebrafish99x'\n")
    assert holders(Index(project.root), "OAuth2Token") == ["a.py"]
    assert holders(Index(project.root), "OAuth2Token") == ["a.py"]


def test_a_name_without_letters_is_mentioned(project):
    project.write("a.js", "$('p')\n")
    project.write("b.js", "other()\n")
    assert holders(Index(project.root), "$") == ["a.js"]


def test_code_beside_a_very_long_line(project):
    project.write("a.py", f"TABLE = [{'cell(1), ' * 2000}]\n\ndef lookup(): ...\n")
    assert defined(index := Index(project.root), "lookup") == [("lookup", 3)]
    assert holders(index, "cell") == ["a.py"]


def test_definitions_that_share_a_line(project):
    project.write("a.ts", "class Cart { total() {} }\nfunction up() {} function down() {}\n")
    found = defined(Index(project.root), "Cart", "total", "up", "down")
    assert found == [("Cart", 1), ("Cart.total", 1), ("up", 2), ("down", 2)]


@pytest.mark.parametrize("name", ["a\u00a0b.py", "設定\u3000一.py", "می\u200cشود.py", "a%20 #'.py"])
def test_odd_file_names(project, name):
    project.write(name, "marker\n")
    project.write("\udce9\x1b.py", "marker\n")
    assert holders(Index(project.root), "marker") == [name]


def test_half_a_character_in_a_buffer_or_a_name(project):
    project.write("a.py", "")
    index = Index(project.root)
    assert holders(index, "marker", {"a.py": "marker = '\ud83d'\n"}) == ["a.py"]
    assert definitions(index, ["\ud83d"]) == []


def test_a_buffer_without_a_file_obeys_the_same_rules(project, tmp_path):
    project.write(".gitignore", "build/\n")
    (project.root / "docs").symlink_to(tmp_path)
    names = ["new.py", "build/a.py", "docs/a.py", "../a.py", f"{tmp_path}/a.py", "a\0.py"]
    assert holders(Index(project.root), "marker", dict.fromkeys(names, "marker\n")) == ["new.py"]


def test_a_folder_made_again_while_a_shell_stands_in_it(project, index):
    project.write("pkg/a.py", "first\n")
    index.refresh({})
    held = os.open(project.root / "pkg", os.O_RDONLY)
    try:
        shutil.rmtree(project.root / "pkg")
        project.write("pkg/a.py", "second\n")
        assert holders(index, "second") == ["pkg/a.py"]
        project.write("pkg/a.py", "third\n")
        assert holders(index, "third") == ["pkg/a.py"]
    finally:
        os.close(held)


def test_an_overflowed_queue_loses_no_change(project):
    if not open_watcher(project.root):
        pytest.skip("the kernel does not report changes to this file system")
    if (room := int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())) > 100_000:
        pytest.skip("the queue takes too long to fill")
    noise = [project.write(f"logs/{number}.txt", "") for number in range(2)]
    project.write("pkg/a.py", "first\n")
    (index := Index(project.root)).refresh({})
    for number in range(room + 1):
        noise[number % 2].touch()
    project.write("pkg/a.py", "other\n")
    assert holders(index, "other") == ["pkg/a.py"]


def test_git_restores_a_tracked_file_in_an_ignored_folder(project, index):
    file = project.write("build/a.py", "marker\n")
    project.commit_all()
    project.write(".gitignore", "build/\n")
    file.unlink()
    assert holders(index, "marker") == []
    project.git("restore", "build/a.py")
    assert holders(index, "marker") == ["build/a.py"]


@pytest.mark.parametrize("kind", ["global", "linked", "worktree", "nested"])
def test_ignore_rules_that_lie_elsewhere(project, tmp_path, kind):
    project.write("README", "")
    project.commit_all()
    (rules := tmp_path / "rules").write_text("")
    path = "draft.py"
    if kind == "global":
        project.git("config", "--global", "core.excludesFile", str(rules))
    elif kind == "linked":
        (project.root / ".orbitignore").symlink_to(rules)
    elif kind == "worktree":
        project.git("worktree", "add", "-q", str(tmp_path / "tree"))
        rules, project = project.write(".git/info/exclude", ""), Project(tmp_path / "tree")
    else:
        project.git("init", "-q", "inner")
        rules, path = project.write("inner/.git/info/exclude", ""), "inner/draft.py"
        project.write("inner/kept.py", "")
    project.write(path, "marker\n")
    assert holders(index := Index(project.root), "marker") == [path]
    rules.write_text("draft.py\n")
    assert holders(index, "marker") == []


def test_a_pattern_that_only_git_can_read(project, index):
    project.write(".gitignore", "build\\\n")
    project.write("pkg/a.py", "marker\n")
    (project.root / "empty").mkdir()
    project.commit_all()
    assert holders(index, "marker") == ["pkg/a.py"]
    project.write("empty/b.py", "marker\n")
    assert holders(index, "marker") == ["empty/b.py", "pkg/a.py"]


def test_two_processes_keep_their_buffers_apart(project):
    for name in "abc":
        project.write(f"{name}/{name}.py", "saved\n")
    ours, theirs = Index(project.root), Index(project.root)
    ours.refresh({})
    theirs.refresh({"a/a.py": "typed\n"})
    project.write("b/b.py", "other\n")
    assert (holders(ours, "typed"), holders(ours, "saved")) == ([], ["a/a.py", "c/c.py"])


class Served:
    """An indexer in this process, with a stand-in for an embedding server."""

    def __init__(self, root, monkeypatch):
        self.texts = []
        self.vector = lambda text: [1.0, float("price" in text or "money" in text)]
        self.call = {
            "embedding": {"base_url": "http://127.0.0.1:1/v1", "model": "served"},
            "key": None,
            "buffers": {},
            "asked": True,
            "limit": 1,
        }
        monkeypatch.setattr(indexer, "open_embedder", lambda *_, **__: self)
        self.indexer = indexer.Indexer(root)

    async def embed(self, texts):
        self.texts += texts
        return [self.vector(text) for text in texts]

    async def update(self, send=lambda _: None):
        return await self.indexer.update(self.call, send)

    async def search(self, query):
        hits = await self.indexer.search(self.call | {"query": query}, None)
        return [hit["symbol"] for hit in hits]


@pytest.fixture
def served(project, monkeypatch):
    project.write("a.py", TWO)
    return Served(project.root, monkeypatch)


@pytest.mark.parametrize("change", ["ignored", "linked"])
async def test_a_file_that_leaves_while_the_embedder_loads(project, served, tmp_path, change):
    file = project.write("b.py", "def marker(): ...\n")

    def leave(event):
        if event[0].startswith("Loading") and change == "ignored":
            project.write(".orbitignore", "b.py\n")
        elif event[0].startswith("Loading"):
            file.symlink_to(file.rename(tmp_path / "outside.py"))

    counts = await served.update(leave)
    assert "marker" not in str(served.texts)
    assert counts["embedded"] == counts["chunks"]


async def test_the_buffers_of_another_caller_are_not_embedded(project, served, monkeypatch):
    async def another_caller():
        await served.indexer.mentions({"word": "x", "buffers": {"a.py": "marker\n"}}, None)

    monkeypatch.setattr(indexer, "_until_the_model_rests", another_caller)
    assert await served.update() == {"files": 1, "chunks": 2, "embedded": 2}
    assert "marker" not in str(served.texts)


@pytest.mark.parametrize("first", ["search", "update"])
async def test_another_model_of_the_same_name_and_length(project, served, first):
    await served.update()
    assert await served.search("money") == ["one"]
    before = served.vector
    served.vector = lambda text: before(text)[::-1]
    if first == "search":
        assert await served.search("hour") == []
    project.write("b.py", "def three(): ...\n")
    served.texts.clear()
    assert (await served.update())["embedded"] == 3
    assert all(word in str(served.texts) for word in ("price", "clock", "three"))


@pytest.mark.parametrize("reply", [[], None, "AAAA", [[1.0, 0.0]], [None, None]])
async def test_a_reply_that_is_no_vector(project, served, reply):
    await served.update()
    good, served.vector = served.vector, lambda _: reply
    assert await served.search("price") == ["one"]
    project.write("b.py", "def three(): ...\n")
    with pytest.raises(OrbitError, match="no usable vectors"):
        await served.update()
    (project.root / "b.py").unlink()
    served.vector = good
    assert await served.search("money") == ["one"]


async def test_a_model_name_that_is_no_repository(served):
    await served.update()
    served.call |= {"embedding": {"model": "nomic-embed-text:latest"}, "asked": False}
    assert await served.search("price") == ["one"]


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE vectors",
        "UPDATE vectors SET vector = x'' WHERE rowid = 1",
        "UPDATE files SET postings = zeroblob(length(postings))",
        "UPDATE files SET symbols = '[\"one\"]'",
        "UPDATE files SET rows = NULL",
    ],
)
async def test_damage_deep_in_the_index(project, served, home, damage):
    await served.update()
    database = sqlite3.connect(next((home / "cache").glob("index-*.sqlite")))
    with database:
        database.execute(damage)
    database.close()
    served.indexer = indexer.Indexer(project.root)
    assert await served.search("clock") == ["two"]
    assert (await served.update())["embedded"] == 2
