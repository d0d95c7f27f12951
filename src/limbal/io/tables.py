"""CSV tables that survive a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from io import StringIO, TextIOWrapper
from itertools import chain
from os.path import exists
from pathlib import Path, PurePath
from typing import Any, TextIO
from unicodedata import normalize

from limbal.errors import FileError
from limbal.io.files import read_file, writing

# Text that a spreadsheet would run. Apostrophes before it count too, so that adding one can be undone.
_FORMULA = re.compile(r"(?!-(\d*\.)?\d+([eE][-+]?\d+)?\Z)['\s]*[-+=@]")
_TEXT = (str, PurePath)
INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u202a\u202c\ufeff"))  # come with pasted and exported text
_STRAY_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")  # how a byte of a name that is not UTF-8 is written


class OtherTableError(FileError):
    """A CSV file that lacks the columns asked for."""


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], *, force: bool = False) -> None:
    """Write a UTF-8 CSV file row by row, whole or not at all."""
    with writing(path, force=force) as stream, TextIOWrapper(stream, "utf-8", "backslashreplace", newline="") as text:
        print_table(text, header, rows)


def print_table(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV to a text stream. None is an empty cell, and text that looks like a formula gets an apostrophe."""
    csv.writer(stream, lineterminator="\n").writerows(
        [_escape(cell) if isinstance(cell, _TEXT) else cell for cell in row] for row in chain([header], rows)
    )


@lru_cache(maxsize=1 << 16)  # A table of scores names the same few thousand files millions of times.
def _escape(cell: str | PurePath) -> str:
    return f"'{cell}" if _FORMULA.match(str(cell)) else str(cell)


def unescape(cell: str) -> str:
    cell = _STRAY_BYTE.sub(lambda byte: chr(int(byte[1], 16)), cell.strip())
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> list[tuple[int, dict[str, str]]]:
    """Return each row's line number and its cells in `columns` and `optional`, whose names are in lower case.

    The header is the first line that has all of `columns`, which are two or more. Blank rows are skipped.
    """
    try:
        lines = StringIO(read_file(path).decode().translate(INVISIBLE), newline=None).readlines()
    except UnicodeDecodeError as error:
        raise FileError(f"{path}: not a CSV file in UTF-8; in a spreadsheet, save it as 'CSV UTF-8'") from error
    rows = _rows(path, lines, *_find_header(path, lines, columns))
    header = [name.lower() for name in next(rows)[1]]
    if twice := next((name for name in (*columns, *optional) if header.count(name) > 1), None):
        raise FileError(f"{path}: there are two columns named {twice!r}")
    places = {name: header.index(name) for name in (*columns, *optional) if name in header}
    table = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise FileError(f"{path}: line {line}: {len(cells)} cells under a header of {len(header)}")
        table.append((line, {name: cells[place] if place < len(cells) else "" for name, place in places.items()}))
    if not table:
        raise FileError(f"{path}: there are no rows under the header")
    return table


def file_in(table: Path, cell: str) -> Path:
    """The file that a cell names. macOS spells accents another way than the rest, so both ways are tried."""
    cell = cell.replace("\\", "/")
    spellings = [table.parent / name for name in (cell, normalize("NFC", cell), normalize("NFD", cell))]
    return next(filter(exists, spellings), spellings[0])


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[int, str]:
    """The header's index among the lines, and the delimiter that splits it into the columns."""
    lacks = set(columns)
    for index, line in enumerate(lines):
        for delimiter in ",;\t":
            with suppress(csv.Error):
                names = {name.strip().lower() for name in next(_reader([line], delimiter), ())}
                if not (lacks := min(lacks, set(columns) - names, key=len)):
                    return index, delimiter
    raise OtherTableError(f"{path}: expected a header with {','.join(columns)}; found no {', '.join(sorted(lacks))}")


def _rows(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    line, reader = start + 1, _reader(lines[start:], delimiter, strict=True)
    try:
        for row in reader:
            if any(cells := [unescape(cell) for cell in row]):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise FileError(f"{path}: line {line}: not valid CSV: {error}") from error


def _reader(lines: list[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
