"""The remote that a workspace's pull requests go to, through git and GitHub's `gh`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.workspace import committing, git
from orbit_lsp.workspace.secrets import conceal
from orbit_lsp.workspace.text import decode, encode

_GH_SECONDS = 120


class Remote:
    """Making one checks the set-up, and does not use the network."""

    def __init__(self, root: Path) -> None:
        self._root = root
        if not git.ask(root, "rev-parse", "--verify", "HEAD"):
            raise UsageError(f"{root} is in no git repository with a commit. Leave out --pr.")
        names = git.run(root, "remote").split()
        self._branch = git.ask(root, "symbolic-ref", "--short", "HEAD")
        tracked = git.ask(root, "config", f"branch.{self._branch}.remote")
        self.name = next((name for name in (tracked, "origin", *names) if name in names), "")
        if not self.name:
            raise UsageError("This repository has no remote. Add one with `git remote add`.")
        if not shutil.which("gh"):
            raise UsageError("Pull requests need `gh`. Install it, and run `gh auth login`.")
        # Among several remotes, gh might choose another than the one that gets the branch.
        url = re.sub(r"(?<=://)[^/]*@", "", git.run(root, "remote", "get-url", "--", self.name))
        self._repository = [f"--repo={url}"] * (len(names) > 1)

    def base(self) -> tuple[str, str]:
        """The branch that the checkout follows there, or else the default one, and its commit."""
        followed = git.ask(self._root, "config", f"branch.{self._branch}.merge")
        wanted = [*filter(None, [followed, self._branch and f"refs/heads/{self._branch}"])]
        listed = git.run(self._root, "ls-remote", "--symref", "--", self.name, "HEAD", *wanted)
        tips = {name: tip for tip, name in re.findall(r"^(\w+)\t(\S+)$", listed, re.M)}
        for default in re.findall(r"^ref: (\S+)\tHEAD$", listed, re.M) if "HEAD" in tips else ():
            tips[default] = tips["HEAD"]
            wanted.append(default)
        if not (found := next((ref for ref in wanted if ref in tips), None)):
            raise UsageError(f"{self.name} has no branch to base a fix on. Push yours first.")
        self._fetch(found, tips[found])
        return found.removeprefix("refs/heads/"), tips[found]

    def push(self, commit: str, branch: str) -> None:
        """A branch of that name, there or here, is replaced only if it is as Orbit left it."""
        ref = f"refs/heads/{branch}"
        if tip := git.run(self._root, "ls-remote", "--", self.name, ref).partition("\t")[0]:
            self._fetch(ref, tip)
            if not committing.is_as_made(self._root, tip):
                raise OrbitError(f"{branch} on {self.name} holds somebody's own work.")
        options = "--no-follow-tags", "--recurse-submodules=no", f"--force-with-lease={ref}:{tip}"
        git.run(self._root, "push", "--quiet", *options, "--", self.name, f"{commit}:{ref}")
        # Git spares one that is checked out.
        force = ["--force"] * committing.is_as_made(self._root, ref)
        git.ask(self._root, "branch", "--no-track", *force, branch, commit)

    def pull_request(self, branch: str) -> str | None:
        """The address of one from that branch, be it open, merged or closed."""
        said = self._gh("list", f"--head={branch}", "--state=all", "--limit=1", "--json=url")
        try:
            return next((str(item["url"]) for item in json.loads(said or "[]")), None)
        except (ValueError, TypeError, KeyError):
            raise OrbitError("gh did not list the pull requests. Try `gh pr list`.") from None

    def open(self, branch: str, base: str, title: str, body: str) -> str:
        options = f"--head={branch}", f"--base={base}", f"--title={title}", "--body-file=-"
        return self._gh("create", *options, stdin=body).rpartition("\n")[2]

    def _fetch(self, ref: str, tip: str) -> None:
        """Only the objects: no ref of the user's moves."""
        if not git.ask(self._root, "cat-file", "-t", tip):
            quietly = "--no-tags", "--no-write-fetch-head", "--refmap=", "--recurse-submodules=no"
            git.run(self._root, "fetch", "--quiet", "--no-auto-gc", *quietly, "--", self.name, ref)

    def _gh(self, *arguments: str, stdin: str = "") -> str:
        plainly = {"GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0", "GH_NO_UPDATE_NOTIFIER": "1"}
        try:
            done = subprocess.run(
                ["gh", "pr", *arguments, *self._repository],
                cwd=self._root,
                env=os.environ | plainly,
                input=encode(stdin),
                capture_output=True,
                timeout=_GH_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise OrbitError(f"gh gave no answer in {_GH_SECONDS} s. Try again.") from None
        if done.returncode:
            raise OrbitError(f"gh failed: {conceal(decode(done.stderr)).strip()[-400:]}")
        return decode(done.stdout).strip()
