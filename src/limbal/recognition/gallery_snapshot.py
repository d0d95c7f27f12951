"""Reading a gallery's features into memory for a search, and checking them on the way."""

import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor
from zlib import crc32

import numpy as np

from limbal.errors import FileError

BATCH = 32  # templates that are fetched and checked together, few enough to stay in the processor's cache

Damaged = Callable[[str], FileError]  # the error for this gallery, given any detail


@dataclass(frozen=True)
class Snapshot:
    """Every template's features, and their labels, as they were at one moment."""

    parts: Iterable[np.ndarray]  # of the features, in order
    ids: np.ndarray  # of their rows, filled as the parts are read
    _database: sqlite3.Connection
    _damaged: Damaged

    @property
    def features(self) -> np.ndarray:
        """All of them, if they are in one part."""
        (features,) = self.parts
        return features

    def label(self, index: int) -> tuple[str, str, str]:
        query = "SELECT subject, eye, image FROM templates WHERE id = ?"
        label = self._database.execute(query, (int(self.ids[index]),)).fetchone()
        if not (label and all(isinstance(text, str) for text in label)):
            raise self._damaged("")
        return label

    def stored(self, index: int) -> bytes:
        """One template's features, which a stream no longer holds. They were checked as it passed."""
        query = "SELECT CAST(features AS BLOB) FROM templates WHERE id = ?"
        return self._database.execute(query, (int(self.ids[index]),)).fetchone()[0]


def read_snapshot(
    database: sqlite3.Connection, shape: tuple[int, ...], dtype: np.dtype, most: int, damaged: Damaged
) -> Snapshot:
    """In parts of at most `most` templates, each of which overwrites the last but one."""
    ids = np.empty(database.execute("SELECT count(*) FROM templates").fetchone()[0], np.int64)
    size = math.prod(shape) * dtype.itemsize
    rows = database.execute("SELECT id, crc32, CAST(ifnull(features, '') AS BLOB) FROM templates ORDER BY id")

    def read(first: int, count: int) -> np.ndarray:
        """The bytes (count, size) of the next rows."""
        if len(batch := rows.fetchmany(count)) < count:
            raise damaged("")
        ids[first : first + count], checksums, blobs = zip(*batch, strict=True)
        if (features := _checked(blobs, checksums, size)) is None:
            faults = (index for index in range(count) if _checked([blobs[index]], [checksums[index]], size) is None)
            subject, _, _ = snapshot.label(first + next(faults))
            raise damaged(f" in a template of {subject!r}; remove that subject and enrol it again")
        return features

    def parts() -> Iterator[np.ndarray]:
        buffer = _aligned(min(2 * most, len(ids)) * size).reshape(-1, size)
        for first in range(0, max(len(ids), 1), most):
            part = buffer[first % (2 * most) :][: min(most, len(ids) - first)]
            for start in range(0, len(part), BATCH):
                part[start : start + BATCH] = read(first + start, min(BATCH, len(part) - start))
            yield part.view(dtype).reshape(-1, *shape)
        if rows.fetchone():  # The count came from an index, which has lost some.
            raise damaged("")

    snapshot = Snapshot(parts(), ids, database, damaged)
    return snapshot


def _checked(blobs: Sequence[bytes], checksums: Sequence[int], size: int) -> np.ndarray | None:
    """The blobs as bytes (count, size), or None if one has another size or checksum.

    CRC-32 is affine: for an odd number of messages of one length, the CRC of their XOR is the XOR of their CRCs, and a
    message of zeros makes the number odd. So one CRC checks them all, and misses only damage that cancels between them.
    """
    if set(map(len, blobs)) != {size} or set(map(type, checksums)) != {int}:
        return None
    features = np.frombuffer(b"".join(blobs), np.uint8).reshape(-1, size)
    expected = reduce(xor, checksums, 0 if len(blobs) % 2 else crc32(bytes(size)))
    return features if crc32(np.bitwise_xor.reduce(features)) == expected else None


def _aligned(size: int) -> np.ndarray:
    """Bytes that start on a cache line, which NumPy's large arrays do not. Wide vector loads are faster from there."""
    spare = np.empty(size + 63, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:size]
