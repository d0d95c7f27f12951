"""What a job starts from: its images and its numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from limbal.errors import FileError, LimbalError
from limbal.io.folders import MANIFEST, SUFFIXES, find_images
from limbal.io.manifests import Entry, read_dataset, row_label
from limbal.io.outputs import picture_names


@dataclass(frozen=True)
class Source:
    entry: Entry
    label: str  # in the tables
    name: str  # of what is made from it: a relative path without a suffix


def named_sources(entries: Sequence[Entry], by_rows: bool) -> list[Source]:
    """By their paths, or by their identities and rows: a manifest may give pseudonyms where paths have real names."""
    names = picture_names([entry.path for entry in entries])
    if twice := next((entry.path for entry in entries if entry.path not in names), None):
        raise FileError(f"{twice}: this file is listed twice, under different paths")
    if by_rows:
        labels = [row_label(entry, row) for row, entry in enumerate(entries, 1)]
        return [Source(entry, label, label) for entry, label in zip(entries, labels, strict=True)]
    return [Source(entry, entry.key, names[entry.path].as_posix().removesuffix(".png")) for entry in entries]


def read_sources(data: Path, pattern: str | None) -> list[Entry]:
    """A data set's images. Where paths give no identities, every subject is empty rather than guessed."""
    if data.suffix.lower() in SUFFIXES and data.is_file():
        return [Entry(data, data.name, "", "")]
    try:
        return read_dataset(data, pattern)
    except FileError:
        if pattern or not data.is_dir() or (data / MANIFEST).exists():
            raise
    return [Entry(path, path.relative_to(data).as_posix(), "", "") for path in find_images([data])]


def check_counts(seed: int, **counts: int) -> None:
    if seed < 0:
        raise LimbalError(f"expected a seed of 0 or more, got {seed}")
    for name, count in counts.items():
        if count < 1:
            raise LimbalError(f"expected {name} to be 1 or more, got {count}")


def number_of(key: str) -> int:
    """A seed for an image's name, the same in every process."""
    return int.from_bytes(sha256(key.encode(errors="backslashreplace")).digest()[:8])
