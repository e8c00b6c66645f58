"""API keys: in the environment, or else in the system keyring.

A private file lists the stored names, so the keyring is never opened for a key that it does not
hold. On a machine without a keyring, that file holds the values too.
"""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Literal

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.formats import require_format
from orbit_lsp.core.saving import save_whole

Home = Literal["keyring", "file"]
_Entries = dict[str, str | None]
"""None stands for a value that the keyring holds."""

_FORMAT = 1
_SHORTEST_KEY = 8


def key_named(variable: str) -> str | None:
    """A variable that was read from a file may have kept its line end."""
    return os.environ.get(variable, "").strip() or stored_key(variable)


def keys_named(variables: list[str]) -> dict[str, str]:
    return {name: key for name in variables if (key := key_named(name))}


def without_keys(text: str, keys: Mapping[str, str]) -> str:
    """Each value gives way to its name. The longest goes first, as it may hold another."""
    for name, key in sorted(keys.items(), key=lambda item: -len(item[1])):
        text = text.replace(key, f"[{name}]") if len(key) >= _SHORTEST_KEY else text
    return text


def stored_key(name: str) -> str | None:
    if name not in (entries := _read()):
        return None
    return entries[name] or _from_keyring(_service(), name, key_file().stat().st_mtime_ns)


def stored_keys() -> dict[str, Home]:
    return {name: "file" if value else "keyring" for name, value in sorted(_read().items())}


def store_key(name: str, value: str) -> Home:
    import keyring

    with _editing() as entries, _keyring_faults(name):
        is_kept = False
        with contextlib.suppress(keyring.errors.NoKeyringError):
            keyring.set_password(_service(), name, value)
            is_kept = keyring.get_password(_service(), name) == value  # One backend drops it.
        entries[name] = None if is_kept else value
    return "keyring" if is_kept else "file"


def forget_key(name: str) -> bool:
    """Whether there was one."""
    with _editing() as entries:
        if name not in entries:
            return False
        if entries.pop(name) is None:
            import keyring

            with _keyring_faults(name):
                if keyring.get_password(_service(), name) is not None:
                    keyring.delete_password(_service(), name)
    return True


def key_file() -> Path:
    """By this name it counts as a secret file, should a workspace ever hold it."""
    return folders.data() / "credentials.json"


@lru_cache(maxsize=32)
def _from_keyring(service: str, name: str, _edition: int) -> str | None:
    """Asked once, until a key is stored or forgotten."""
    import keyring

    with _keyring_faults(name):
        return keyring.get_password(service, name)


def _service() -> str:
    """Each ORBIT_HOME has keys of its own."""
    return f"orbit-{folders.short_hash(folders.data())}"


@contextlib.contextmanager
def _keyring_faults(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each backend has errors of its own.
        raise UsageError(
            f"The system keyring cannot be used for {name} ({type(error).__name__}). "
            "Unlock it, or put the key in the environment.",
            "no access",
        ) from None


def _read() -> _Entries:
    try:
        stored = json.loads(key_file().read_bytes())
        require_format(key_file(), stored["format"], _FORMAT)
        return dict(stored["keys"])
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError):
        raise UsageError(f"{key_file()} is damaged. Delete it, and set the keys again.") from None


@contextlib.contextmanager
def _editing() -> Iterator[_Entries]:
    from filelock import FileLock

    with FileLock(folders.cache() / "keys.lock"):
        yield (entries := _read())
        save_whole(key_file(), json.dumps({"format": _FORMAT, "keys": entries}))
