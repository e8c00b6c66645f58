"""Keeps keys out of the index and out of prompts.

Files that exist to hold secrets are never read. A key inside ordinary code is replaced by a
stand-in, and put back if the model copies the stand-in into its edit. Bytes that are not UTF-8
travel the same way, since no model can repeat them.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache

from orbit_lsp.workspace.text import encode

_DATA = ("json", "yaml", "yml", "toml", "ini", "cfg", "conf", "txt", "xml", "properties", "csv")
_SECRET_NAMES = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".dev.vars", ".flaskenv"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", ".ssh/", ".aws/", ".gnupg/", ".kube/"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials"),
    *("*.tfvars", "*.tfstate", "*.tfstate.*", "**/.docker/config.json", "kubeconfig"),
    *(".env~", "*.env~", "*.env.bak", "*.tfvars.json", "*_rsa", "*_ed25519", "*.ovpn"),
    *(".s3cfg", ".boto", ".my.cnf", ".vault-token"),
    *(".secrets", "credentials", "!credentials/", "service-account*.json", "orbit.local.toml"),
    *(f"*{word}*.{suffix}" for word in ("secret", "credential") for suffix in _DATA),
)
# A path without the longest fixed part of any name needs no closer look.
_MAY_BE_SECRET = re.compile(
    "|".join(re.escape(max(name.split("*"), key=len).strip("!/")) for name in _SECRET_NAMES)
)

_HIDDEN = re.compile(
    r"""
      -----BEGIN[A-Z ]{0,40}PRIVATE\ KEY[A-Z ]{0,40}-----
      (?P<pem> (?:[^-]|-(?!----)){40,20000}+ (?=-----END)
        # A key that was cut short ends with its last long run of base64.
        | (?:[\s\S]{0,80}?[A-Za-z0-9+/]{40,}+=*+)++ )
    | \b(?P<token>
        (?:AKIA|ASIA)[A-Z0-9]{16} | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
      | sk-[\w-]{24,} | [sr]k_live_\w{16,} | xox[abeprs]-[\w-]{16,} | hf_[A-Za-z0-9]{30,}
      | AIza[\w-]{35} | npm_[A-Za-z0-9]{36} | pypi-[\w-]{50,} | eyJ[\w-]{12,}\.[\w-]{12,}\.[\w-]+)
    | (?i:bearer|basic)\ (?P<header>(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16,}=*)
    | (?:hooks\.slack\.com/services|api/webhooks)/(?P<hook>[\w/-]{24,})
    | ://[\w.-]{0,64}:(?P<in_url>[^\s@/{}$%"']{4,})@
    | (?: (?i:pass(?:word|wd|phrase)?|secret(?:[_-]?key)?|token)
        | (?i:(?:api|access|private|auth|account|signing|encryption)[_-]?key)
        | _KEY(?=\W{1,8}[^\s"']{16}) )
      # It is assigned or compared, or is the default of a variable.
      (?: (?: ["']?\]?\s{0,3}(?::\s?\w{1,12}\s?=|:=|=>|===?|[:=]) | (?<=[A-Z])["'], )\s{0,3}b?["']
          (?P<quoted>(?=[^\s"']{0,200}\d)[^\s"'{}]{8,200})["']
        | >(?P<tagged>(?=[^\s<]{0,200}\d)[^\s<{}]{8,200})</
        # Unquoted, a value must look like no name: a digit, a capital, and the end of its line.
        | [ ]?[:=][ ]?(?P<bare>(?=\S{0,200}\d)(?=\S{0,200}[A-Z])[^\s"'{}()\[\].,;$]{10,200})
          (?=[ \t]+\#|\r|$) )
    | (?P<undecodable>[\udc80-\udcff]+)
    """,
    re.VERBOSE | re.MULTILINE,
)
# The pattern is tried only where one of these stands, in either case, or an undecodable byte.
# That is several times faster than trying it at every character.
_OPENINGS = [
    re.compile(opening)
    for opening in (
        *(b"-----begin", b"a[ks]ia", b"gh._", b"github_", b"glpat-", b"sk[-_]", b"rk_", b"xox"),
        *(b"hf_", b"aiza", b"npm_", b"pypi-", b"eyj", b"://"),
        *(b"pass", b"secret", b"api", b"access", b"private", b"token", b"_key"),
        *(b"auth", b"account", b"signing", b"encryption", b"bearer ", b"basic ", rb"hooks\."),
    )
]
_UNDECODABLE = re.compile("[\udc80-\udcff]+")
LONGEST_KEY = 400
"""In lines."""
STAND_IN = re.compile(r"«[0-9a-f]{6}»")


def is_secret_file(path: str) -> bool:
    path = path.lower()
    return bool(_MAY_BE_SECRET.search(path)) and _secret_matcher()(path)


@cache
def _secret_matcher() -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(_SECRET_NAMES).match_file


def conceal(text: str, found: dict[str, str] | None = None) -> str:
    """`text` with stand-ins, line for line. `found` collects what each one stands for."""

    def stand_in(piece: re.Match[str]) -> str:
        name = f"«{hashlib.sha256(encode(piece[0])).hexdigest()[:6]}»"
        if found is not None:
            found[name] = piece[0]
        return name

    pieces, done = [], 0
    for opening in _openings(text):
        if opening >= done and (match := _HIDDEN.match(text, opening)):
            start, end = match.span(match.lastgroup or 0)
            hidden = re.sub(r"\S+", stand_in, text[start:end])
            pieces += [text[done:start], hidden, text[end : match.end()]]
            done = match.end()
    return "".join([*pieces, text[done:]])


def conceal_lines(lines: list[str], start: int, end: int) -> list[str]:
    """Only `lines[start:end]` of a file, so it takes no longer in a long one. They have no ends."""
    top = max(0, start - LONGEST_KEY)
    return conceal("\n".join(lines[top : end + LONGEST_KEY])).split("\n")[start - top : end - top]


def lines_with_keys(text: str) -> set[str]:
    """Without their LF."""
    found: dict[str, str] = {}
    conceal(text, found)
    keys = [key for key in found.values() if not _UNDECODABLE.fullmatch(key)]
    return (
        {line for line in text.split("\n") if any(key in line for key in keys)} if keys else set()
    )


def _openings(text: str) -> list[int]:
    folded = text.encode("ascii", "replace").lower()
    found = [match.start() for opening in _OPENINGS for match in opening.finditer(folded)]
    if not text.isascii():
        found += [match.start() for match in _UNDECODABLE.finditer(text)]
    return sorted(found)


def reveal(text: str, source: str) -> str:
    """`text` with the stand-ins that `source` gave rise to put back."""
    if not STAND_IN.search(text):
        return text
    found: dict[str, str] = {}
    conceal(source, found)
    return STAND_IN.sub(lambda match: found.get(match[0], match[0]), text)
