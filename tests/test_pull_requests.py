"""`--pr`, against a local bare remote and a stand-in for gh that remembers what it opened."""

import asyncio
import json
import os
import shutil
import sys
import threading

import pytest

from orbit_lsp import Orbit
from orbit_lsp.core.change import Region
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.events import Result
from orbit_lsp.core.findings import Step
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.runs.history import History
from orbit_lsp.runs.hunting import pull_requests
from orbit_lsp.runs.hunting.dismissing import dismiss
from orbit_lsp.store.runs import Record
from tests.conftest import QUIET_SETTINGS, Project
from tests.support.checking import PYTEST, needs_sandbox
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
SILENT = f'{QUIET_SETTINGS}[speech]\nengine = "none"\n'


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
    set_trusted(project.root, True)
    return bare


async def open_all(project):
    set_trusted(project.root, True)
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
    assert "not on this commit" in opened()[0]["body"] and "Private" not in str(opened())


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


@pytest.mark.parametrize("where", ["context", "docstring", "basis", "test"])
async def test_no_unpushed_line_is_quoted(project, remote, opened, where):
    def private(text):
        docstring = text.replace("Free from 50.", "Private.")
        return {"context": f"{text}# Private.\n", "docstring": docstring}.get(where, text)

    record = finding(before=private(SHIPPING), after=private(FIXED))
    record.region = Region("shop.py", 0, 7)
    if where == "basis":
        record.result.findings[0].basis_at = Step(path="test_shop.py", line=9, code="private(50)")
    elif where == "test":  # It was in the working tree, so the fix does not bring it.
        record.change = record.change[:1]
    store_hunt(project, record)
    with pytest.raises(OrbitError, match="quotes lines of"):
        await open_all(project)
    assert (opened(), remote.git("branch").split()) == ([], ["*", "main"])


async def test_a_test_whose_fix_was_left_out_is_not_sent(project, remote, opened):
    (record := finding()).change = finding(after=None).change
    store_hunt(project, record)
    assert await open_all(project) == opened() == []


async def test_only_the_remotes_hooks_run(project, remote, opened, tmp_path):
    ours = "pre-push", "reference-transaction", "post-index-change"
    for where, name in [*((project, f".hooks/{n}") for n in ours), (remote, "hooks/pre-receive")]:
        where.write(name, f"#!/bin/sh\necho {name} >>{tmp_path}/ran\n").chmod(0o755)
    project.git("config", "core.hooksPath", ".hooks")
    store_hunt(project, finding())
    await open_all(project)
    assert (tmp_path / "ran").read_text() == "hooks/pre-receive\n"


async def test_nothing_is_sent_without_trust(project, remote, opened, orbit):
    store_hunt(project, finding())
    orbit.configure(restricted=True)
    with pytest.raises(OrbitError, match="restricted mode"):
        await orbit.open_pull_requests()
    orbit.configure()
    set_trusted(project.root, False)
    with pytest.raises(OrbitError, match="`orbit trust`"):
        await orbit.open_pull_requests()
    done = project.cli("hunt", "--check", PYTEST, "--pr")
    assert (done.returncode, "where a push goes" in done.stderr) == (2, True)
    assert (opened(), remote.git("branch").split()) == ([], ["*", "main"])


async def test_a_second_try_moves_orbits_branches_but_not_an_amended_one(
    project, remote, opened, monkeypatch
):
    store_hunt(project, finding(), finding("f2"))
    with monkeypatch.context() as patch, pytest.raises(OrbitError):
        patch.setenv("GH_REFUSES", "1")
        await open_all(project)
    project.git("checkout", "-q", "orbit-fix/f1")
    project.write("shop.py", f"{FIXED}# Better.\n")
    project.git("commit", "-qa", "--amend", "--no-edit")
    project.git("push", "-qf", "origin", "orbit-fix/f1")
    project.git("checkout", "-q", "main")
    project.git("commit", "-q", "--allow-empty", "-m", "Later")
    project.git("push", "-q")
    with pytest.raises(OrbitError, match="somebody's own work"):
        await open_all(project)
    assert "Better" in remote.git("show", "orbit-fix/f1:shop.py")
    assert changed(remote, "orbit-fix/f2") == changed(project, "orbit-fix/f2")


async def test_no_further_one_is_opened_after_a_cancel(project, remote, opened, orbit):
    store_hunt(project, finding(), finding("f2"))
    loop, has_ended = asyncio.get_running_loop(), threading.Event()

    def cancel(_):
        loop.call_soon_threadsafe(task.cancel)
        has_ended.wait(20)

    task = asyncio.create_task(pull_requests.open_all(orbit.history, orbit.root, None, cancel))
    await asyncio.wait([task])
    has_ended.set()
    await loop.shutdown_default_executor()
    assert [item["head"] for item in opened()] == ["orbit-fix/f1"]


def test_a_report_with_pull_requests_is_of_the_latest_hunt(project, remote, opened, home):
    (home / "config.toml").write_text(SILENT)
    store_hunt(project, finding(), finding("f2", before=SHIPPING.replace("> 50", "> 51")))
    History(project.root).store.save(Record("ask", "Why?", Result(id="ask", status="answered")))
    done = project.cli("runs", "report", "--pr", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["id"], len(result["pull_requests"])) == (1, "hunt", 1)
    assert result["reports"] and "does not fit" in result["notes"][-1]


@needs_sandbox
def test_a_hunt_says_why_gh_failed_and_its_fix_is_sent_later(
    project, remote, opened, home, model, monkeypatch
):
    (home / "config.toml").write_text(SILENT)
    write_shop(project, model)
    with monkeypatch.context() as patch:
        patch.setenv("GH_REFUSES", "1")
        done = project.cli("hunt", "shop.py", "--check", PYTEST, "--pr", "--apply", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["applied"]) == (1, True)
    assert "not permitted" in result["notes"][-1]
    assert project.cli("runs", "report", "--pr").returncode == 0
    assert remote.git("show", f"{opened()[0]['head']}:shop.py") == FIXED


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
