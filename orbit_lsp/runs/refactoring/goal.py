"""What a refactor's goal names and allows. Left to choose, a small model moves any file."""

import re
from functools import cached_property

from orbit_lsp.core.events import Hit

_CREATES = re.compile(
    r"\b(create|extract|split|files?|modules?|package|tests)\b|\w\.[a-z]{1,4}\b", re.I
)
_CALLERS = re.compile(r"\b(callers?|call.?sites?|calls|usages?|everywhere|references)\b", re.I)
_CJK = re.compile("[\u3000-\u9fff\uac00-\ud7af]")  # Written with no spaces around a name.
_FILLER = r"(?:\s+(?:the|file|module|unused|old))*\s+[`'\"]?"


class Goal:
    def __init__(self, text: str, workspace_files: list[str]) -> None:
        self.text = text
        self._workspace_files = workspace_files
        self.words = list(dict.fromkeys(re.findall(r"[^\W\d](?:[\w.]*\w)?", _CJK.sub(" ", text))))
        self.reaches_callers = bool(_CALLERS.search(text))

    @cached_property
    def files(self) -> list[str]:
        """Those that the goal names, by path, by name or by folder."""
        return self.matching(re.findall(r"[\w.-]*[./][\w./-]*", self.text))

    @property
    def may_create(self) -> bool:
        rest = self.text
        for path in self.files:
            rest = rest.replace(path.rpartition("/")[2], "")
        return bool(_CREATES.search(rest))

    @cached_property
    def movable(self) -> list[str]:
        return self._object_of("rename|move")

    @cached_property
    def deletable(self) -> list[str]:
        merged = re.search(r"\b(merge|inline|fold|(delete|remove) (it|them))\b", self.text, re.I)
        return self.files if merged else self._object_of("delete|remove|drop")

    def names(self, hit: Hit) -> bool:
        """Whether the goal means this definition, and does not just share a plain word with it."""
        name = re.escape((hit.symbol or "").rpartition(".")[2])
        if not re.fullmatch(r"[A-Z]?[a-z]*", name) or hit.path in self.files:
            return True
        kind = "(function|method|class)"
        marked = rf"[`.]{name}\b|\b{name}\(|\b({kind}|of|to|in) {name}\b|\b{name} {kind}"
        return bool(re.search(marked, self.text))

    def _object_of(self, verbs: str) -> list[str]:
        paths = (
            rf"\b(?:{verbs}){_FILLER}([\w./-]+(?:\W{{1,4}}(?:and\W{{1,2}})?[\w-]+[./][\w./-]*)*)"
        )
        listed = " ".join(re.findall(paths, self.text, re.I))
        return self.matching(re.findall(r"[\w.-]*[./][\w./-]*", listed))

    def matching(self, names: list[str]) -> list[str]:
        names = [name for name in (name.removeprefix("./").rstrip(".") for name in names) if name]
        return [
            path
            for path in self._workspace_files
            if any(
                f"/{path}".endswith(f"/{n}") or path.startswith(f"{n.rstrip('/')}/") for n in names
            )
        ]
