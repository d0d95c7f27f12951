"""What a job starts from: its images and its numbers."""

from hashlib import sha256
from pathlib import Path

from limbal.errors import FileError, LimbalError
from limbal.io.folders import MANIFEST, SUFFIXES, find_images
from limbal.io.manifests import Entry, read_dataset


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
