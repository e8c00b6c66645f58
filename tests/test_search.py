"""Each signal decides between places that the words alone leave level, or put the wrong way."""

import pytest

from orbit_lsp.index.entries import key_of
from orbit_lsp.index.index import Index
from orbit_lsp.index.search import search

TWINS = "def load(): ...\n\n\ndef save(): ...\n"


@pytest.fixture
def first(project):
    """The best hit in a workspace of some files. A tie goes to the first path."""

    def check(files, query, buffers=None):
        for path, text in files.items():
            project.write(path, text)
        (index := Index(project.root)).refresh(buffers or {})
        hit = search(index, query, 5)[0]
        return f"{hit.path}:{hit.symbol}"

    return check


@pytest.mark.parametrize(
    "query",
    [
        *(
            'f("x") AND NOT*',
            "x:b ^c -d",
            "'; DROP TABLE files",
            "\udce9",
            "?",
            "/.py:1",
            "..\\.c:9",
        ),
        f"b.py:{'9' * 5000}",
        "x" * 100_000,
        "x." * 50_000,
        "Error: '\n" * 10_000,
    ],
    ids=lambda query: ascii(query[:12]),
)
def test_a_query_is_text_and_never_syntax(project, query):
    project.write("a.py", "def unrelated(): ...\n")
    (index := Index(project.root)).refresh({})
    assert search(index, query, 10) == []


def test_an_empty_workspace_has_no_hits(project):
    project.write("empty.py", "")
    (index := Index(project.root)).refresh({})
    assert search(index, "empty", 10) == []


@pytest.mark.parametrize(
    "query", ["total", "Cart.total", "Cart::total", "where is `total` defined?"]
)
def test_a_name_finds_its_definition_before_its_uses(first, query):
    files = {
        "a.py": "def show_total(cart):\n    print('total', cart.total(), Cart.total(cart))\n",
        "b.py": "class Cart:\n    def total(self):\n        return sum(line.price for line in self)\n",
    }
    assert first(files, query) == "b.py:Cart.total"


def test_a_name_alone_finds_its_definition_even_among_tests(first):
    files = {"make/order.py": "def make(order): ...\n", "tests/a.py": "def make_order(): ...\n"}
    assert first(files, "make_order") == "tests/a.py:make_order"


def test_two_words_find_the_name_that_they_make(first):
    files = {"a.py": "def one(): other\n", "b.py": "def two(): coredump\n"}
    assert first(files, "core dumps") == "b.py:two"


@pytest.mark.parametrize("where", ["web/db/io.py", "/srv/app/web/db/io.py", "web.db.io.load"])
def test_a_path_or_module_in_the_query(first, where):
    files = {"db/web/io.py": TWINS, "web/db/io.py": TWINS}
    assert first(files, f"load fails in {where}") == "web/db/io.py:load"


@pytest.mark.parametrize(
    "trace",
    [
        'Traceback (most recent call last):\n  File "/x/p/a.py", line 1, in save\n    go()\n  File "C:\\x\\p\\b.py", line 90, in save\n    go()\n  File "/usr/lib/q/a.py", line 1, in save\nKeyError: 1',
        "TypeError: no\n    at run (/x/p/b.py:4:2)\n    at run (/x/p/a.py:4:2)",
        "panic: no\n\tp/b.py:4 +0x1d\n\tp/a.py:4 +0x45",
        "Exception in thread\n\tat p.B.run(b.py:4)\n\tat p.A.run(a.py:4)",
    ],
)
def test_the_deepest_frame_in_the_workspace(first, trace):
    assert first({"p/a.py": TWINS, "p/b.py": TWINS}, trace) == "p/b.py:save"


def test_a_message_word_for_word(first):
    files = {
        "a.py": "def one():\n    fail('open already is not account the')\n",
        "b.py": "def two():\n    fail(f'the account {name} is not open already')\n",
    }
    assert first(files, "Crash\nValueError: the account 17 is not open already") == "b.py:two"


def test_the_title_counts_more_than_a_code_sample(first):
    files = {"a.py": "def one(): apple\n", "b.py": "def two(): pear\n"}
    assert first(files, "pear is wrong\n```\napple\napple\napple\n```") == "b.py:two"


def test_code_comes_before_its_tests_and_manual_unless_they_are_asked_for(first):
    files = {
        "docs/a.md": "To expire a session, expire the session.\n",
        "tests/test_a.py": "def test_expire_session():\n    expire(session)\n",
        "z.py": "def expire(session):\n    session.age = 0\n",
    }
    assert first(files, "where are sessions expired?") == "z.py:expire"
    assert first(files, "tests for expired sessions") == "tests/test_a.py:test_expire_session"
    assert first(files, "is expiring a session documented?") == "docs/a.md:None"


def test_an_open_file_and_what_it_imports_win_a_tie(first):
    files = {"a.py": TWINS, "mail.py": TWINS, "view.py": "import mail\n"}
    assert first(files, "saving") == "a.py:save"
    assert first(files, "saving", {"mail.py": TWINS}) == "mail.py:save"
    assert first(files, "saving", {"view.py": "import mail\n"}) == "mail.py:save"


def test_an_open_file_is_no_hit_for_being_open(project):
    project.write("a.py", TWINS)
    (index := Index(project.root)).refresh({"a.py": TWINS})
    assert search(index, "warehouse", 5) == []


def test_what_other_hits_use_wins_a_tie(first):
    files = {
        "a.py": "def old_way(): retry, delay\n",
        "b.py": "def new_way(): retry, delay\n",
        "c.py": "def run():\n    new_way(delay)\n",
    }
    assert first(files, "retry delay") == "b.py:new_way"


def test_one_file_does_not_crowd_out_the_rest(project):
    project.write("a.py", "".join(f"def cache_{n}(): cache\n" for n in range(30)))
    project.write("b.py", "def other(): cache\n")
    (index := Index(project.root)).refresh({})
    hits = search(index, "caching", 12)
    assert {hit.path for hit in hits} == {"a.py", "b.py"}
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_code_that_awaits_its_vector_is_not_at_a_loss(project):
    project.write("a.py", "def one(): refund\n")
    project.write("b.py", "def two(): refund, order\n")
    project.write("c.py", "def three(): other\n")
    (index := Index(project.root)).refresh({})
    keys = [key_of(path, chunks[0]) for path, chunks in index.chunks_of(["a.py", "c.py"])]
    index.vectors("fake").add(keys, [[1, 0], [0, 1]])
    assert [hit.symbol for hit in search(index, "refund order", 2, ("fake", [1, 0]))] == [
        "two",
        "one",
    ]
    assert [hit.symbol for hit in search(index, "unheard of", 2, ("fake", [0, 1]))] == ["three"]
