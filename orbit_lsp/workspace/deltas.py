"""Keeps a change without the text that it leaves alone, and makes it whole again.

A delta holds the changed lines, and a checksum of every line. To restore it, each line is looked
up in the file as it now is. One that is gone comes back as a stand-in of its own. So the restored
text differs from the present one just where the true text does, and a merge comes out the same.
No stand-in reaches a file, since a merge takes only the changed lines from a change.
"""

import base64
import contextlib
import hashlib
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from zlib import crc32

from orbit_lsp.core.change import Change, Delta, Deltas, FileChange, Proposal, Swap
from orbit_lsp.core.errors import OrbitError
from orbit_lsp.workspace.diff import around_change, hunks, unified_diff
from orbit_lsp.workspace.secrets import LONGEST_KEY, lines_with_keys
from orbit_lsp.workspace.text import BOM, encode, split_lines

Read = Callable[[str], str | None]
"""A file's text, by its path."""

_STAND_IN = re.compile(r"«changed since ([0-9a-f]{8})»")


def proposal_of(change: Change, place_in_repository: Callable[[], str] = str) -> Proposal:
    deltas, diff = deltas_of(change), unified_diff(change, place_in_repository)
    keyed = {line for file in change for line in _keyed_lines(file)}
    guarded = "\n".join(
        line[0] + _stand_in(_checksum(line[1:])) if line[1:] in keyed else line
        for line in diff.split("\n")
    )
    return Proposal(deltas, diff, None if guarded == diff else guarded)


def _keyed_lines(file: FileChange) -> set[str]:
    """A diff may show only the middle of a key, so keys are looked for well beyond it."""
    _, near, _ = around_change(file.before or "", file.after or "", LONGEST_KEY)
    return lines_with_keys(near)


def unguarded(diff: str, deltas: Deltas, read: Read) -> str:
    """A guarded diff with its lines put back, as far as the files still have them."""
    texts = (file.before or "" for file in restored(deltas, read))
    known = {_checksum(line): line for text in texts for line in text.split("\n")}
    return _STAND_IN.sub(lambda match: known.get(int(match[1], 16), match[0]), diff)


def deltas_of(change: Change) -> Deltas:
    return tuple(map(_delta, change))


def _delta(file: FileChange) -> Delta:
    above, before, after = around_change(file.before or "", file.after or "", 0)
    top = above.count("\n") + (above.count("\r") - above.count("\r\n") if "\r" in above else 0)
    old, new = split_lines(before), split_lines(after)
    swaps = tuple(
        Swap(top + h.start, "".join(old[h.start : h.end]), "".join(new[h.new_start : h.new_end]))
        for h in hunks(old, new)
    )
    digests = digest_of(file.before), digest_of(file.after)
    prints = fingerprint(file.before or "")
    return Delta(file.path, *digests, swaps, prints, file.moved_from, file.mode)


def restored(deltas: Deltas, *sources: Read) -> Change:
    """It is exact for a file that a source has as it was before the change, or after."""
    return tuple(_restored(delta, _texts(delta, sources)) for delta in deltas)


def _restored(delta: Delta, texts: Iterable[str]) -> FileChange:
    lines = _old_lines(delta, texts)
    before = None if delta.old_digest is None else "".join(lines)
    for swap in reversed(delta.swaps):
        lines[swap.start : swap.start + len(split_lines(swap.old))] = [swap.new]
    after = None if delta.new_digest is None else "".join(lines)
    return FileChange(delta.path, before, after, delta.moved_from, delta.mode)


def _texts(delta: Delta, sources: Iterable[Read]) -> Iterator[str]:
    for read in sources:
        for path in dict.fromkeys((delta.old_path, delta.path)):
            with contextlib.suppress(OrbitError):  # It is refused when it is to be written.
                yield read(path) or ""


def _old_lines(delta: Delta, texts: Iterable[str]) -> list[str]:
    known: dict[int, str] = {}
    for text in texts:
        digest, lines = digest_of(text), split_lines(text)
        if digest == delta.old_digest:
            return lines
        if digest == delta.new_digest:
            for swap in delta.swaps:
                lines[swap.start : swap.start + len(split_lines(swap.new))] = split_lines(swap.old)
            return lines
        known = _by_checksum(_as_saved_otherwise(text)) | _by_checksum([text]) | known
    known |= _by_checksum(part for swap in delta.swaps for part in (swap.old, swap.new))
    lines = [known.get(n) or f"{_stand_in(n)}\n" for n in checksums_in(delta.fingerprint)]
    for swap in delta.swaps:
        old = split_lines(swap.old)
        lines[swap.start : swap.start + len(old)] = old
    return lines


def _as_saved_otherwise(text: str) -> list[str]:
    """Git and editors may change a file's line ends and its byte order mark."""
    plain = text.removeprefix(BOM).replace("\r\n", "\n")
    forms = [plain, plain.replace("\n", "\r\n")]
    return [*forms, *(BOM + form[: form.find("\n") + 1] for form in forms)]


def _by_checksum(texts: Iterable[str]) -> dict[int, str]:
    return {
        number: line
        for text in texts
        for number, line in zip(checksums(text), split_lines(text), strict=True)
    }


def digest_of(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(encode(text)).hexdigest()[:32]


@lru_cache(maxsize=1)
def fingerprint(text: str) -> str:
    numbers = checksums(text)
    return base64.b64encode(struct.pack(f"<{len(numbers)}I", *numbers)).decode()


def checksums_in(fingerprint: str) -> tuple[int, ...]:
    data = base64.b64decode(fingerprint)
    return struct.unpack(f"<{len(data) // 4}I", data)


def checksums(text: str) -> list[int]:
    return list(map(crc32, encode(text).splitlines(keepends=True)))


def _checksum(line: str) -> int:
    return crc32(encode(line))


def _stand_in(checksum: int) -> str:
    return f"«changed since {checksum:08x}»"
