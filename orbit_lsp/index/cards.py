"""What the embedder reads. Its time goes by the token, so a chunk becomes a card of plain words."""

from orbit_lsp.index.chunks import Chunk
from orbit_lsp.index.kinds import module_of
from orbit_lsp.index.terms import FILLER, parts

WITNESS = "orders: find the customer by name, and send a receipt"
"""Goes with each request to a server, since its vector tells which model answered."""

_WORDS = 28
_CHARACTERS = 400


def card(path: str, chunk: Chunk) -> str:
    """Where the chunk is, then its first words, each of them once."""
    place = " ".join(parts(" ".join([*module_of(path)[-2:], chunk.symbol or ""]))).lower()
    seen = set(place.split())
    words = dict.fromkeys(word.lower() for word in parts(chunk.text[: 5 * _CHARACTERS]))
    rest = [word for word in words if len(word) > 1 and word not in seen and word not in FILLER]
    return f"{place}: {' '.join(rest[:_WORDS])}"[:_CHARACTERS]


def query_card(query: str) -> str:
    """A report says what it is about in its first lines."""
    return " ".join(query.split())[:_CHARACTERS].encode(errors="replace").decode()
