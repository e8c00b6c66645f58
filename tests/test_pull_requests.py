"""`--pr`, against a local bare remote and a stand-in for gh that remembers what it opened."""

import json
import os
import shutil
import sys

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.runs.hunting.dismissing import dismiss
from tests.conftest import Project
from tests.support.findings import FIXED, SHIPPING, finding, store_hunt, write_shop

GH = """\
import json, os, pathlib, sys

file = pathlib.Path(__file__).with_name("opened.json")
opened = json.loads(file.read_text())
asked = dict(argument[2:].split("=", 1) for argument in sys.argv[3:])
if sys.argv[2] == "list":  # All of them have been closed.
    print(json.dumps([p for p in opened if (p["head"], "all") == (asked["head"], asked["state"])]))
elif os.getenv("GH_REFUSES"):
    sys.exit("not permitted")
else:
    asked |= {"body": sys.stdin.read(), "url": f"https://example.org/pull/{len(opened) + 1}"}
    file.write_text(json.dumps([*opened, asked]))
    print(asked["url"])
"""


@pytest.fixture
def opened(tmp_path, monkeypatch):
    tools = Project(tmp_path / "bin")
    tools.write("gh", f"#!{sys.executable}\n{GH}").chmod(0o755)
    tools.write("opened.json", "[]")
    monkeypatch.setenv("PATH", f"{tools.root}{os.pathsep}{os.environ['PATH']}")
    return lambda: json.loads(tools.read("opened.json"))


@pytest.fixture
def remote(project, tmp_path):
    bare = Project(tmp_path / "remote.git")
    bare.git("init", "-q", "--bare", "-b", "main")
    write_shop(project)
    project.write("sub/shop.py", SHIPPING)
    project.commit_all()
    project.git("branch", "-M", "main")
    project.git("remote", "add", "origin", str(bare.root))
    project.git("push", "-qu", "origin", "main")
    return bare


async def open_all(project):
    async with Orbit(project.root) as orbit:
        return (await orbit.open_pull_requests()).pull_requests


def clone_of(remote):
    remote.git("clone", "-q", "--depth=1", remote.root.as_uri(), "../clone")
    return Project(remote.root.with_name("clone"))


def changed(remote, branch, base="main"):
    assert remote.git("rev-parse", f"{branch}^") == remote.git("rev-parse", base)
    return remote.git("diff", "--name-only", base, branch).split()


async def test_each_branch_holds_one_fix_and_the_checkout_is_untouched(project, remote, opened):
    project.write("unpushed.py", "")
    project.git("add", "unpushed.py")
    project.git("commit", "-qm", "Not pushed")
    project.write("staged.py", "")
    project.git("add", "staged.py")
    project.write("shop.py", f"# Private.\n{SHIPPING}")
    first = finding(
        before=f"# Private.\n{SHIPPING}", after=f"# Private.\n{FIXED}", title="-x #1 @a"
    )
    others = finding("f2", "sub/shop.py"), finding("f3", after=None), finding("f4")
    store_hunt(project, first, *others)
    dismiss(project.root, "f4")

    def state():
        files = [project.read(name) for name in (".git/index", ".git/HEAD", "shop.py")]
        return files, project.git("rev-parse", "HEAD"), sorted(project.root.iterdir())

    before = state()
    assert await open_all(project) == [f"https://example.org/pull/{n}" for n in (1, 2)]
    assert state() == before
    assert changed(remote, "orbit-fix/f1") == ["shop.py", "test_f1.py"]
    assert changed(remote, "orbit-fix/f2") == ["sub/shop.py", "test_f2.py"]
    assert remote.git("show", "orbit-fix/f1:shop.py") == FIXED
    assert (opened()[0]["base"], opened()[0]["title"]) == ("main", "Fix: -x # 1 @ a")
    assert "differs from `main`" in opened()[0]["body"]


async def test_none_opens_twice_even_from_a_fresh_clone_after_it_was_closed(
    project, remote, opened, monkeypatch, tmp_path
):
    store_hunt(project, finding())
    first = await open_all(project)
    remote.git("branch", "-D", "orbit-fix/f1")
    assert await open_all(project) == first
    monkeypatch.setenv("ORBIT_HOME", str(tmp_path / "fresh"))
    store_hunt(clone := clone_of(remote), finding())
    assert await open_all(clone) == first
    assert (len(opened()), remote.git("branch").split()) == (1, ["*", "main"])
    assert "differs" not in opened()[0]["body"]


async def test_a_refused_one_is_opened_later_but_never_over_somebodys_work(
    project, remote, opened, monkeypatch
):
    store_hunt(project, finding(), finding("f2"))
    with monkeypatch.context() as patch, pytest.raises(OrbitError, match="not permitted"):
        patch.setenv("GH_REFUSES", "1")
        await open_all(project)
    theirs = remote.git("commit-tree", "main^{tree}", "-p", "orbit-fix/f1", "-m", "Mine").strip()
    remote.git("update-ref", "refs/heads/orbit-fix/f1", theirs)
    with pytest.raises(OrbitError, match="somebody's own work"):
        await open_all(project)
    assert [item["head"] for item in opened()] == ["orbit-fix/f2"]
    assert remote.git("rev-parse", "orbit-fix/f1").strip() == theirs


async def test_a_detached_sub_folder_of_a_shallow_clone_follows_the_moved_default(
    project, remote, opened, home
):
    (clone := clone_of(remote)).git("checkout", "-q", "--detach")
    project.git("commit", "-q", "--allow-empty", "-m", "Later")
    project.git("push", "-q")
    (home / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    store_hunt(sub := Project(clone.root / "sub"), finding())
    await open_all(sub)
    assert changed(remote, "orbit-fix/f1") == ["sub/shop.py", "sub/test_f1.py"]


async def test_the_base_is_the_branch_that_the_checkout_follows(project, remote, opened):
    project.git("checkout", "-qb", "work")
    project.git("commit", "-q", "--allow-empty", "-m", "Work")
    project.git("push", "-qu", "origin", "work:release")
    store_hunt(project, finding())
    await open_all(project)
    assert opened()[0]["base"] == "release" and changed(remote, "orbit-fix/f1", "release")


async def test_a_bug_in_unpushed_lines_is_not_sent(project, remote, opened):
    store_hunt(project, finding(before=SHIPPING.replace("> 50", "> 51")))
    with pytest.raises(OrbitError, match="does not fit origin/main"):
        await open_all(project)
    assert (opened(), remote.git("branch").split()) == ([], ["*", "main"])


def test_the_set_up_is_checked_before_the_hunt(project, tmp_path, monkeypatch):
    def refusal():
        done = project.cli("hunt", "--pr")
        assert done.returncode == 2
        return done.stderr

    write_shop(project)
    assert "no git repository" in refusal()
    project.commit_all()
    assert "no remote" in refusal()
    project.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    (Project(tmp_path / "only").root / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "only"))
    assert "need `gh`" in refusal()
    assert "No runs yet" in project.cli("runs").stdout
