"""`--commit` takes Orbit's change, and leaves the user's own work where it was."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from orbit_lsp.core.change import FileChange
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.core.trust import set_trusted
from orbit_lsp.runs.history import History
from tests.support.proposals import contents, propose

LINES = "".join(f"line {n}\n" for n in range(12))


def edited(*numbers):
    return "".join(f"{'LINE' if n in numbers else 'line'} {n}\n" for n in range(12))


@pytest.fixture
def history(project):
    for name in ("a.py", "b.py", "c.py"):
        project.write(name, LINES)
    project.commit_all()
    return History(project.root)


def commit(history, *change):
    return history.apply(propose(history, *change), commit=True)


def hook(project, name, script):
    project.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def git_state(project):
    return project.git("rev-parse", "HEAD"), project.git("ls-files", "--stage")


def test_staged_and_unstaged_work_stays_in_the_same_file_and_in_others(project, history):
    for name in ("a.py", "b.py"):
        project.write(name, edited(1))
        project.git("add", name)
        project.write(name, edited(1, 10))
    project.write("untracked.py", "")
    commit(history, FileChange("a.py", edited(1, 10), edited(1, 5, 10)))
    found = [
        (project.git("show", f"HEAD:{name}"), project.git("show", f":{name}"), project.read(name))
        for name in ("a.py", "b.py")
    ]
    assert found == [(edited(5), edited(1, 5), edited(1, 5, 10)), (LINES, edited(1), edited(1, 10))]
    assert project.git("status", "--short") == "MM a.py\nMM b.py\n?? untracked.py\n"


def test_files_are_made_moved_and_deleted_below_the_top_of_a_repository(project):
    project.write("sub/run me.sh", LINES).chmod(0o755)
    project.write("sub/gone.py", LINES)
    project.commit_all()
    commit(
        History(project.root / "sub"),
        FileChange("gone.py", LINES, None),
        FileChange("new/é.py", None, "made\n"),
        FileChange("bin/run.sh", LINES, edited(3), "run me.sh"),
    )
    tree = project.git("ls-tree", "-rz", "HEAD").split("\0")[:-1]
    assert [(row[:6], row.partition("\t")[2]) for row in tree] == [
        ("100755", "sub/bin/run.sh"),
        ("100644", "sub/new/é.py"),
    ]
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize("attributes", ["", "* text=auto", "* text eol=crlf"])
def test_line_ends_are_committed_as_git_would(project, attributes):
    before, after = (text.replace("\n", "\r\n") for text in (LINES, edited(5)))
    project.write(".gitattributes", attributes)
    project.write("a.py", before)
    project.commit_all()
    commit(History(project.root), FileChange("a.py", before, after))
    assert project.git("show", "HEAD:a.py") == (edited(5) if attributes else after)
    assert (project.read("a.py"), project.git("diff", "HEAD")) == (after, "")


@pytest.mark.parametrize("after", [edited(1).replace("LINE", "Line"), None])
def test_a_change_to_staged_lines_is_not_committed(project, history, after):
    project.write("a.py", edited(1))
    project.git("add", "a.py")
    before = git_state(project)
    with pytest.raises(
        OrbitError, match=r"applied but not committed: .* uncommitted lines of a.py"
    ):
        commit(history, FileChange("a.py", edited(1), after))
    assert git_state(project) == before


@pytest.mark.parametrize("obstacle", ["hooks/pre-commit", "index.lock"])
def test_a_commit_that_fails_leaves_git_as_it_was_and_can_be_tried_again(
    project, history, obstacle
):
    project.write("a.py", edited(1))
    project.git("add", "a.py")
    before = git_state(project)
    (file := project.write(f".git/{obstacle}", "#!/bin/sh\nexit 1\n")).chmod(0o755)
    edit, made = FileChange("a.py", edited(1), edited(1, 5)), FileChange("new.py", None, "")
    with pytest.raises(OrbitError, match="applied but not committed"):
        history.apply(run := propose(history, edit, made), commit=True)
    assert git_state(project) == before
    file.unlink()
    history.apply(run, commit=True)
    assert project.git("show", "HEAD:a.py") == edited(5)


@pytest.mark.parametrize(
    ("command", "message"),
    [("merge --no-ff --no-commit other", "A merge is under way"), ("rebase other", "conflicts")],
)
def test_nothing_is_written_in_the_middle_of_a_merge(project, history, command, message):
    for branch in ("other", "mine"):
        project.git("checkout", "-qb", branch, "HEAD" if branch == "other" else "HEAD~")
        project.write("b.py" if "rebase" in command else f"{branch}.py", branch)
        project.git("add", "-A")
        project.git("commit", "-qm", branch)
    subprocess.run(["git", *command.split()], cwd=project.root, capture_output=True)
    before = git_state(project), contents(project.root)
    with pytest.raises(UsageError, match=message):
        commit(history, FileChange("a.py", LINES, edited(5)))
    assert (git_state(project), contents(project.root)) == before


def test_a_submodule_is_not_replaced_by_a_new_file_in_it(project, history):
    project.git("clone", "-q", ".", "inner")
    project.git("add", "inner")
    project.git("commit", "-qm", "Add it")
    before = git_state(project)
    with pytest.raises(OrbitError, match="lies in another repository"):
        commit(history, FileChange("inner/new.py", None, "made\n"))
    assert git_state(project) == before


def test_work_that_was_staged_long_ago_is_not_swept_away(project, history):
    project.git("repack", "-dq")
    project.git("commit", "-qm", "Second", "--allow-empty")
    project.git("repack", "-dq")
    project.git("config", "gc.autoPackLimit", "1")
    project.git("config", "gc.autoDetach", "false")
    project.write("b.py", "staged\n")
    project.git("add", "b.py")
    for file in (project.root / ".git/objects").glob("??/*"):
        os.utime(file, (1, 1))
    commit(history, FileChange("a.py", LINES, edited(5)))
    assert project.git("show", ":b.py") == "staged\n"


def test_commits_at_once_do_not_revert_each_other(project, history):
    def change(name):
        commit(History(project.root), FileChange(name, LINES, edited(5)))

    with ThreadPoolExecutor() as pool:
        list(pool.map(change, ["a.py", "b.py", "c.py"]))
    assert sorted(project.git("log", "-3", "--format=", "--name-only").split()) == [
        "a.py",
        "b.py",
        "c.py",
    ]
    assert project.git("status", "--short") == ""


def test_what_a_hook_stages_is_not_committed(project, history):
    project.write("b.py", edited(1))
    project.write("untracked.py", "")
    for name in ("pre-commit", "prepare-commit-msg"):
        hook(project, f".git/hooks/{name}", "git add -A")
    commit(history, FileChange("a.py", LINES, edited(5)))
    assert project.git("show", "--format=", "--name-only") == "a.py\n"
    assert project.git("status", "--short") == " M b.py\n?? untracked.py\n"


def test_hooks_see_the_change_and_may_word_the_message(project, tmp_path):
    project.write("sub/a.py", LINES)
    project.commit_all()
    project.git("config", "core.hooksPath", ".hooks")
    project.git("add", str(project.write("staged.py", "")))
    hook(project, ".hooks/pre-commit", f"git diff --cached --name-only -- '*.py' >{tmp_path}/seen")
    hook(project, ".hooks/commit-msg", 'printf "\\nSigned" >>"$1"')
    hook(project, ".hooks/post-commit", f"git log -1 --format=%s/%b >>{tmp_path}/seen")
    commit(History(project.root / "sub"), FileChange("a.py", LINES, edited(5)))
    assert (tmp_path / "seen").read_text().strip() == "sub/a.py\nChange it/Signed"


def test_a_change_is_committed_only_once(project, history):
    run = commit(history, FileChange("a.py", LINES, edited(5))).result.id
    before = git_state(project)
    history.apply(run, commit=True)
    assert git_state(project) == before


@pytest.mark.parametrize("named", ["pre-commit hook", "filter.own.clean"])
async def test_a_repositorys_programs_need_trust(project, history, orbit, tmp_path, named):
    ran = tmp_path / "ran"
    if "hook" in named:
        hook(project, ".git/hooks/pre-commit", f"touch {ran}")
    else:
        project.write(".gitattributes", "*.py filter=own\n")
        project.git("config", named, f"touch {ran}; cat")
    run = propose(history, FileChange("a.py", LINES, edited(5)))
    with pytest.raises(UsageError, match=f"{named}.*`orbit trust`"):
        await orbit.apply(run, commit=True)
    set_trusted(project.root, True)
    orbit.configure(restricted=True)
    with pytest.raises(UsageError, match="restricted mode"):
        await orbit.apply(run, commit=True)
    assert (ran.exists(), project.read("a.py")) == (False, LINES)
    orbit.configure()
    await orbit.apply(run, commit=True)
    assert (ran.exists(), project.git("show", "HEAD:a.py")) == (True, edited(5))


async def test_the_users_own_filter_needs_no_trust(project, history, orbit):
    project.write(".gitattributes", "*.py filter=own\n")
    project.git("config", "--global", "filter.own.clean", "tr a-z A-Z")
    await orbit.apply(propose(history, FileChange("new.py", None, "made\n")), commit=True)
    assert project.git("show", "HEAD:new.py") == "MADE\n"
