"""Data sets: images with their identities, from a CSV manifest or a folder."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import normpath
from pathlib import Path

from limbal.errors import FileError
from limbal.io.files import file_errors
from limbal.io.folders import MANIFEST, MANIFEST_COLUMNS, SUFFIXES, find_images, key_in
from limbal.io.labels import EYES, canonical
from limbal.io.layouts import parse_paths
from limbal.io.tables import OtherTableError, file_in, read_table

_EYES = EYES | {"": ""}
_RESERVED = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)$", re.IGNORECASE)  # by Windows
_LONGEST_FOLDER = 60  # characters, of up to 4 bytes each


@dataclass(frozen=True)
class Entry:
    """One image. `key` is its POSIX path from the folder or the manifest, and `eye` is "L", "R" or ""."""

    path: Path
    key: str
    subject: str
    eye: str
    session: str | None = None
    gaze: float | None = None
    mask: Path | None = None  # the user's own labels
    classes: Path | None = None  # the four of OpenEDS
    source_sha256: str | None = None  # of the photograph that it is a variant of

    @property
    def identity(self) -> tuple[str, str]:
        """(subject, eye): a person's two irises are as unlike as two strangers'."""
        return self.subject, self.eye


def read_dataset(source: Path, pattern: str | None = None) -> list[Entry]:
    """List a manifest's images in its order, or a folder's in sorted order, by `pattern` or a usual layout."""
    with file_errors(source, "read"):
        if source.is_dir():
            return _read_folder(source, pattern)
        if source.exists() and source.suffix.lower() in SUFFIXES:
            raise FileError(f"{source}: expected a folder or a CSV manifest, got one image")
        if source.exists() and pattern:
            raise FileError(f"{source}: a pattern is for a folder, not for a manifest")
        return _read_manifest(source)


def manifest_of(source: Path, pattern: str | None = None) -> Path | None:
    """The manifest that gives a data set its identities, unless its paths do."""
    if source.is_dir():
        return source / MANIFEST if pattern is None and (source / MANIFEST).is_file() else None
    return None if source.suffix.lower() in SUFFIXES else source


def row_label(entry: Entry, row: int) -> str:
    """A name for an image that tells its identity and its manifest's row, from 1, and that any system takes as a path.

    >>> row_label(Entry(Path("/data/Ann Smith/L/0.png"), "", "../p 7", "L"), 3)
    '___p_7/L/row3'
    """
    subject = _RESERVED.sub(r"\g<0>_", re.sub(r"^-|[^\w-]", "_", entry.subject)[:_LONGEST_FOLDER])
    return "/".join(filter(None, (subject, entry.eye, f"row{row}")))


def read_masks_manifest(source: Path) -> list[tuple[Path, Path]]:
    """List the (image, mask) pairs of a CSV file with the columns `path,mask`."""
    return [
        (_file(source, line, row, "path"), _file(source, line, row, "mask"))
        for line, row in read_table(source, ("path", "mask"))
    ]


def listed_identities(folder: Path) -> set[tuple[str, str]]:
    """The identities that the manifests in and under a folder name. Another tool's manifest names none."""
    rows = []
    with file_errors(folder, "read"):
        for manifest in folder.rglob(MANIFEST):
            with suppress(OtherTableError):
                rows += [row for _, row in read_table(manifest, MANIFEST_COLUMNS) if row["subject"]]
    return {(canonical(row["subject"]), _EYES.get(row["eye"].lower(), row["eye"])) for row in rows}


def _read_folder(folder: Path, pattern: str | None) -> list[Entry]:
    if manifest := manifest_of(folder, pattern):
        return _read_manifest(manifest)
    paths = find_images([folder])
    keys = [key_in(folder, path) for path in paths]
    fields = parse_paths(folder, keys, pattern)
    return [_entry(path, key, row, str(path)) for path, key, row in zip(paths, keys, fields, strict=True)]


def _read_manifest(source: Path) -> list[Entry]:
    entries = []
    lines: dict[str, int] = {}
    for line, row in read_table(source, MANIFEST_COLUMNS, ("session", "gaze", "mask", "classes", "source_sha256")):
        path = _file(source, line, row, "path")
        key = key_in(source.parent, path)
        if (first := lines.setdefault(normpath(path.absolute()), line)) != line:
            raise FileError(f"{source}: line {line}: {key} is already on line {first}")
        mask, classes = (file_in(source, row[name]) if row.get(name) else None for name in ("mask", "classes"))
        entry = _entry(path, key, row, f"{source}: line {line}")
        entries.append(replace(entry, mask=mask, classes=classes, source_sha256=row.get("source_sha256") or None))
    _refuse_doubtful_eyes(source, entries)
    return entries


def _file(source: Path, line: int, row: dict[str, str], column: str) -> Path:
    path = file_in(source, row[column])
    with file_errors(source, f"read the {column} on line {line}"):
        if not path.is_file():
            cause = f"there is no file {str(path)!r}" if row[column] else f"the {column} is empty"
            raise FileError(f"{source}: line {line}: {cause}")
    return path


def _entry(path: Path, key: str, row: dict[str, str], place: str) -> Entry:
    if not (subject := canonical(row["subject"])):
        raise FileError(f"{place}: the subject is empty")
    eye = _EYES.get(row.get("eye", "").lower())
    if eye is None:
        raise FileError(f"{place}: expected the eye as L, R, left, right or an empty cell, got {row['eye']!r}")
    gaze = _degrees(row["gaze"], place) if row.get("gaze") else None
    return Entry(path, key, subject, eye, canonical(row.get("session", "")) or None, gaze)


def _degrees(text: str, place: str) -> float:
    try:
        # No gaze is in the thousands, so a comma can only be decimal.
        gaze = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("°"))
    except ValueError:
        gaze = math.nan
    if not -90 <= gaze <= 90:
        raise FileError(f"{place}: expected the gaze as degrees from -90 to 90, got {text!r}")
    return gaze


def _refuse_doubtful_eyes(source: Path, entries: Iterable[Entry]) -> None:
    """An image with no eye would count as a third identity beside a subject's L and R."""
    labelled: dict[str, bool] = {}
    for entry in entries:
        if labelled.setdefault(entry.subject, bool(entry.eye)) != bool(entry.eye):
            raise FileError(f"{source}: subject {entry.subject!r} has an eye on some rows and none on others")
