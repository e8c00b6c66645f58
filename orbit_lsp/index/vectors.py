"""The vectors that one embedder gave, by the keys of their chunks. A component takes one byte."""

import sqlite3
from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

TABLES = (
    "CREATE TABLE vectors (embedder TEXT, key INTEGER, vector BLOB, PRIMARY KEY (embedder, key))",
    "CREATE TABLE witnesses (embedder TEXT PRIMARY KEY, vector BLOB)",
)

Keys = NDArray[np.int64]

# This many rows at a time are widened to floats, so that they stay in the processor's cache.
_BLOCK = 256
# One model gives one text vectors at least this close, whatever its batch or quantisation.
_SAME_MODEL = 0.95


class Vectors:
    _lengths: NDArray[np.float32]

    def __init__(self, database: sqlite3.Connection, embedder: str) -> None:
        self.embedder = embedder
        self._database = database
        self._load()

    def add(self, keys: Sequence[int], vectors: Sequence[Sequence[float]]) -> None:
        rows = np.nan_to_num(np.asarray(vectors, np.float32))
        rows *= 127 / np.abs(rows).max(axis=1, keepdims=True).clip(min=1e-9)
        blobs = [row.tobytes() for row in rows.round().astype(np.int8)]
        self._expect(rows.shape[1])
        with self._database:
            self._database.executemany(
                "REPLACE INTO vectors VALUES (?, ?, ?)",
                [(self.embedder, key, blob) for key, blob in zip(keys, blobs, strict=True)],
            )
        for key, blob in zip(keys, blobs, strict=True):
            self._append(key, blob)

    def expect_witness(self, vector: Sequence[float]) -> None:
        """Takes the vector of a fixed text. If that has changed, so has the model."""
        new = np.asarray(vector, np.float32)
        query = "SELECT vector FROM witnesses WHERE embedder = ? AND length(vector) = ?"
        if row := self._database.execute(query, (self.embedder, new.nbytes)).fetchone():
            old = np.frombuffer(row[0], np.float32)
            if old @ new >= _SAME_MODEL * np.linalg.norm(old) * np.linalg.norm(new):
                return
        self._clear()
        with self._database:
            self._database.execute(
                "REPLACE INTO witnesses VALUES (?, ?)", (self.embedder, new.tobytes())
            )

    def _expect(self, width: int) -> None:
        """A vector of a new length comes from a new model behind the old name."""
        if self._rows and width != self._width:
            self._clear()

    def _clear(self) -> None:
        with self._database:
            self._database.execute("DELETE FROM vectors WHERE embedder = ?", (self.embedder,))
        self._load()

    def __contains__(self, key: int) -> bool:
        return key in self._rows

    def has(self, keys: Keys) -> NDArray[np.bool_]:
        return self._rows_of(keys) >= 0

    def similarity(self, keys: Keys, vector: Sequence[float]) -> NDArray[np.float32]:
        """The cosine with each key's vector, and NaN for a key that has none."""
        self._expect(len(vector))
        query = np.nan_to_num(np.asarray(vector, np.float32))
        query /= np.linalg.norm(query).clip(min=1e-9)
        matrix = np.frombuffer(self._bytes, np.int8).reshape(-1, len(query))
        found = np.full(len(matrix) + 1, np.nan, np.float32)
        for start in range(0, len(matrix), _BLOCK):
            block = matrix[start : start + _BLOCK].astype(np.float32)
            if start + len(block) > len(self._lengths):
                self._lengths = np.append(self._lengths[:start], np.linalg.norm(block, axis=1))
            found[start : start + len(block)] = block @ query
        found[:-1] /= self._lengths.clip(min=1)
        return found[self._rows_of(keys)]

    def prune(self, keys: Keys) -> None:
        """Old vectors stay until they outnumber the others: an undo or a branch may want them."""
        if len(self._rows) > 2 * len(keys):
            with self._database:
                unused = [(self.embedder, key) for key in set(self._rows) - set(keys.tolist())]
                self._database.executemany(
                    "DELETE FROM vectors WHERE embedder = ? AND key = ?", unused
                )
            self._load()

    def _load(self) -> None:
        self._rows: dict[int, int] = {}
        self._bytes = bytearray()
        self._width = 0
        self._lengths = np.empty(0, np.float32)
        self._found: tuple[Keys, NDArray[np.intp]] | None = None
        rows = self._database.execute(
            "SELECT key, vector FROM vectors WHERE embedder = ?", (self.embedder,)
        )
        for key, blob in rows:
            if not (isinstance(blob, bytes) and blob and self._width in (0, len(blob))):
                raise sqlite3.DatabaseError("A vector is damaged.")
            self._append(key, blob)

    def _append(self, key: int, blob: bytes) -> None:
        self._rows[key] = len(self._bytes) // len(blob)
        self._bytes += blob
        self._width = len(blob)
        self._found = None

    def _rows_of(self, keys: Keys) -> NDArray[np.intp]:
        """-1 stands for none. The answer is kept, since the same keys are asked for again."""
        if not self._found or not np.array_equal(self._found[0], keys):
            rows = map(self._rows.get, keys.tolist(), repeat(-1))
            self._found = keys, np.fromiter(rows, np.intp, len(keys))
        return self._found[1]
