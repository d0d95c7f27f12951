"""The folder that a data set is written to: its pictures, its two tables, and the journal that a job resumes from."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from limbal.errors import FileError
from limbal.io.digests import short_digest
from limbal.io.files import file_errors, read_file, write_file
from limbal.io.folders import MANIFEST
from limbal.io.outputs import inside
from limbal.io.pixels import encode
from limbal.io.tables import print_table, write_table
from limbal.jobs.journal import NAME, START_AGAIN, Journal

FOLDERS = {"path": "images", "mask": "masks", "classes": "classes", "invented": "invented"}  # by their columns
TOLERANCE = 1.0  # pixels or degrees
_NOT_GEOMETRY = re.compile("^measured_|^applied_defocus|sharpness|identity_distance")

Row = dict[str, Any]


@dataclass(frozen=True)
class Summary:
    """What a finished job made, over all its runs."""

    manifest: Path
    images: int
    left_out: tuple[str, ...]  # one line for each image, variant or seed that is not in the set


@dataclass
class Part:
    """What one item of a job made. Workers only encode it, so nothing reaches the disk before it is accepted."""

    rows: list[Row] = field(default_factory=list)
    misses: list[Row] = field(default_factory=list)  # each has an `error`
    files: dict[str, bytes] = field(default_factory=dict)

    def add(self, name: str, pictures: Mapping[str, np.ndarray | bytes], note: str, row: Row) -> None:
        """`pictures` are by their columns: the image is `path`, and the rest are maps of it, encoded or not."""
        paths = {column: f"{FOLDERS[column]}/{name}.png" for column in pictures}
        for column, picture in pictures.items():
            own_note = note if column == "path" else f"Mask. {note}"
            self.files[paths[column]] = picture if isinstance(picture, bytes) else encode(picture, "PNG", own_note)
        self.rows.append(paths | {key: _rounded(value) for key, value in row.items()})


class SetFolder:
    """Items are numbered from 0 and added in order. One that is added again replaces its earlier record.

    The manifest has these `columns`. The table named `missed` has `miss_columns`.
    """

    def __init__(
        self,
        path: Path,
        settings: Mapping[str, Any],
        columns: Sequence[str],
        missed: str,
        miss_columns: Sequence[str],
        force: bool,
    ) -> None:
        self.path = path
        self.tables = {path / MANIFEST: ("rows", columns), path / missed: ("misses", miss_columns)}
        with file_errors(path, "write"):
            earlier = _files_of_earlier_job(path) if force else []
            if not (force or (path / NAME).exists()):
                self._refuse_others_files()
            self.journal = Journal(path, settings, force=force)
            for stale in (*earlier, *(self.tables if force else ()), *self._drafts()):
                stale.unlink(missing_ok=True)
                with suppress(OSError):  # unless it holds more
                    stale.parent.rmdir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.journal.close()

    def add(self, item: int, part: Part, **kept: object) -> None:
        """Write a part's files, and then its record with whatever else is to be `kept`."""
        self._withdraw_tables()
        digests = self._write(part.files)
        self.journal.add({"item": item, "rows": part.rows, "misses": part.misses, "digests": digests, **kept})

    def restore(self, record: Row, part: Part) -> None:
        """Write a record's files that have gone, from the part made again. The rest may have been corrected.

        Another machine or release may make a picture slightly differently, and then its row is replaced.
        """
        again, rows, files = {row["path"]: row for row in part.rows}, [], dict[str, bytes]()
        for row in record["rows"]:
            gone = [name for name in _files_of([row]) if not (self.path / name).is_file()]
            if gone and not _has_geometry(again.get(row["path"], {}), of=row):
                raise FileError(f"{self.path / gone[0]}: it has gone, and cannot be made as it was; {START_AGAIN}")
            rows.append(again[row["path"]] | {"eye": row["eye"]} if row["path"] in gone else row)
            files |= {name: part.files[name] for name in gone}
        if rows != record["rows"]:
            self._withdraw_tables()
        restored = record | {"rows": rows, "digests": record.get("digests", {}) | self._write(files)}
        if restored != record:
            self.journal.add(restored)

    def discard(self, record: Row) -> None:
        """Delete a record's files, since making its item again may not replace them all. None may have been changed."""
        for name, digest in record.get("digests", {}).items():
            if (path := self.path / name).is_file() and short_digest(read_file(path)) != digest:
                raise _changed(path)
        self._withdraw_tables()
        for name in _files_of(record["rows"]):
            with file_errors(path := inside(self.path, Path(name)), "remove"):
                path.unlink(missing_ok=True)

    def records(self) -> Iterator[Row]:
        """The latest record of each item, in order."""
        count, again = 0, {}
        for record in self.journal:
            if record["item"] < count:
                again[record["item"]] = record
            count = max(count, record["item"] + 1)
        count = 0
        for record in self.journal:
            if record["item"] == count:
                yield again.get(count, record)
                count += 1

    def is_whole(self, record: Row) -> bool:
        """Whether a record's files are all still there."""
        return all((self.path / name).is_file() for name in _files_of(record["rows"]))

    def finish(self, describe: Callable[[Row], str]) -> Summary:
        """Write the tables. Those that are there already are up to date, and their owner may have added to them.

        `describe` gives the line for a miss.
        """
        for path, (key, header) in self.tables.items():
            if not path.exists():
                write_table(path, header, self._cells(key, header))
        images, errors = 0, list[str]()
        for record in self.records():
            images += len(record["rows"])
            errors += map(describe, record["misses"])
        return Summary(self.path / MANIFEST, images, tuple(errors))

    def _write(self, files: Mapping[str, bytes]) -> dict[str, str]:
        """Returns their digests, by which a later run can tell that one has been changed."""
        for name, data in files.items():
            write_file(inside(self.path, Path(name)), data, force=True)
        return {name: short_digest(data) for name, data in files.items()}

    def _cells(self, key: str, header: Sequence[str]) -> Iterator[list[object]]:
        return ([row.get(name) for name in header] for record in self.records() for row in record[key])

    def _withdraw_tables(self) -> None:
        """Remove the tables of a finished job that has more to do after all, unless someone has changed them."""
        written = [path for path in self.tables if path.exists()]
        for path in written:
            key, header = self.tables[path]
            print_table(ours := StringIO(), header, self._cells(key, header))
            if read_file(path) != ours.getvalue().encode(errors="backslashreplace"):
                raise _changed(path)
        for path in written:
            with file_errors(path, "remove"):
                path.unlink()

    def _refuse_others_files(self) -> None:
        for path in (*self.tables, *(self.path / name for name in FOLDERS.values())):
            if any(path.iterdir()) if path.is_dir() else path.exists():
                raise FileError(f"{path}: already exists; use another folder, or --force to overwrite it")

    def _drafts(self) -> list[Path]:
        """Half-written files that a kill left."""
        patterns = (f"{place}.limbal-*.part" for place in ("", *(f"{name}/**/" for name in FOLDERS.values())))
        return [draft for pattern in patterns for draft in self.path.glob(pattern)]


def _files_of(rows: Iterable[Row]) -> list[str]:
    return [row[column] for row in rows for column in FOLDERS if column in row]


def _has_geometry(row: Row, of: Row) -> bool:
    """Whether a picture that was made again still fits the mask of an earlier one."""
    numbers = [name for name, value in of.items() if isinstance(value, float) and not _NOT_GEOMETRY.search(name)]
    return bool(row) and all(math.isclose(row[name], of[name], abs_tol=TOLERANCE) for name in numbers)


def _changed(path: Path) -> FileError:
    return FileError(f"{path}: it has been changed, and would be written anew; move it away first")


def _files_of_earlier_job(folder: Path) -> list[Path]:
    """A job that starts again must not leave the last one's pictures among its own."""
    files = []
    with suppress(FileNotFoundError, KeyError, TypeError, ValueError), (folder / NAME).open("rb") as lines:
        for line in islice(lines, 1, None):
            files += [inside(folder, Path(name)) for name in _files_of(json.loads(line)["rows"])]
    return files


def _rounded(value: object) -> object:
    return round(value, 3) + 0.0 if isinstance(value, float) else value
