"""Turns text into terms: 32-bit hashes of its words' stems, and of its compound names in full."""

import re
import sys
from array import array
from enum import IntEnum
from zlib import crc32

from Stemmer import Stemmer

_FILLER = """
    a an the and or but if then else of to in on at by for from with as into about is are was were
    be been being am do does did has have had it its this that these those there here i we you my
    our your they their me us what which who where when why how can could should would will may so
    not no self def return none true false function func const var let local end nil null
"""
FILLER = frozenset(_FILLER.split())
"""The words of English and of programming languages that say nothing of a subject."""

_WORD = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z0-9]+")
_SPACES = bytes(byte if _WORD.match(chr(byte)) else ord(" ") for byte in range(256))
_LONGEST_NAME = 80
_REMEMBERED_WORDS = 200_000

_stemmer = Stemmer("english", 0)


class Field(IntEnum):
    """Where a term stands. It is mixed into the hash, so that one table holds all fields."""

    TEXT = 0
    SYMBOL = 0x3C6EF372
    PATH = 0x78DDE6E4
    NAME = 0x1715609D
    """The name of a definition, exactly as it is written."""
    MODULE = 0x5384540F
    """The name by which a file is imported, exactly as it is written."""


def terms(text: str) -> "array[int]":
    """The terms of each word in turn. The first of a word's terms stands for all of it."""
    return array("I", packed_terms(text))


def packed_terms(text: str) -> bytes:
    if len(_known) > _REMEMBERED_WORDS:
        _known.clear()
    if text.isascii():
        words = text.encode().translate(_SPACES).split()
    else:
        words = " ".join(_WORD.findall(text)).encode().split()
    return b"".join(map(_known.__getitem__, words))


def exact(name: str) -> int:
    return crc32(name.encode(errors="surrogatepass"))


def parts(name: str) -> list[str]:
    """The words in a snake_case or camelCase name."""
    return _PART.findall(name)


class _KnownWords(dict[bytes, bytes]):
    def __missing__(self, word: bytes) -> bytes:
        name = word.decode()
        if name.isalpha() and (name.islower() or name.istitle() or name.isupper()):
            found = _pack(_stemmer.stemWord(name.lower()))
        else:
            pieces = parts(name) if len(name) <= _LONGEST_NAME else []
            found = _pack(name.lower()) + b"".join(
                [self[piece.encode()] for piece in pieces if piece != name]
            )
        self[word] = found
        return found


def _pack(term: str) -> bytes:
    return crc32(term.encode()).to_bytes(4, sys.byteorder)


_known = _KnownWords()
