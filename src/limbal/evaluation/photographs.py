"""Which images come from one photograph: copies by their digests, and variants by their manifest's sources."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from limbal.errors import FileError
from limbal.evaluation.samples import numbered
from limbal.io.digests import file_digest
from limbal.io.folders import MANIFEST, MANIFEST_COLUMNS, SUFFIXES
from limbal.io.manifests import Entry, row_label
from limbal.io.tables import OtherTableError, file_in, read_table
from limbal.jobs.progress import tracked


def photographs(sets: Sequence[Sequence[Entry]], places: Iterable[Path]) -> np.ndarray:
    """A number for each image of each set in turn. `places` are the folders or manifests that the sets came from."""
    certain = {entry.path for entries in sets for entry in entries if entry.source_sha256}  # A name could mislead.
    sources = {path: source for place in places for path, source in _sources(place).items() if path not in certain}
    rows = [(row, entry) for entries in sets for row, entry in enumerate(entries, 1)]
    wanted = {(entry.identity, sources[entry.path]) for _, entry in rows if entry.path in sources}
    images, marks = [], []
    for image, (row, entry) in enumerate(tracked(rows, "Looking for copies")):
        for mark in _marks(entry, row, sources.get(entry.path), wanted):
            images.append(image)
            marks.append(mark)
    return components(np.array(images, int), len(rows) + numbered(marks), len(rows) + len(marks))[: len(rows)]


def components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """A label for each of `count` nodes, the same for all that these links join."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def tails(path: Path) -> list[str]:
    """A file's name, and its path from each folder above it."""
    parts = path.absolute().parts
    return [Path(*parts[start:]).as_posix() for start in range(len(parts))]


def _marks(entry: Entry, row: int, source: str | None, wanted: set) -> Iterator[Hashable]:
    """What an image shares with the others of its photograph."""
    with suppress(FileError):  # It is reported when it is read.
        yield file_digest(entry.path)
    if entry.source_sha256:
        yield entry.source_sha256
    if source:
        yield entry.identity, source
    if wanted:  # Sets of variants of the same images have the same rows, so only an original answers to its row.
        names = [entry.key, *tails(entry.path), *([] if source else [row_label(entry, row)])]
        yield from wanted.intersection((entry.identity, name) for name in names)


def _sources(place: Path) -> dict[Path, str]:
    """A source that several subjects share and that is no file's name is a database or a camera, not a photograph."""
    manifest, rows = place / MANIFEST if place.is_dir() else place, []
    with suppress(OtherTableError):
        rows = [row for _, row in read_table(manifest, MANIFEST_COLUMNS, ["source"])] if manifest.is_file() else []
    subjects = defaultdict(set)
    for row in rows:
        subjects[row.get("source")].add(row["subject"])
    return {
        file_in(manifest, row["path"]): source.replace("\\", "/")
        for row in rows
        if (source := row.get("source"))
        and (len(subjects[source]) == 1 or PurePosixPath(source).suffix.lower() in SUFFIXES)
    }
