"""CSV tables that survive a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from io import StringIO, TextIOWrapper
from itertools import chain, zip_longest
from pathlib import Path, PurePath
from typing import TextIO

from limbal.errors import FileError
from limbal.io.files import read_file, writing

# Text that a spreadsheet would run. Apostrophes before it count too, so that adding one can be undone.
_FORMULA = re.compile(r"(?!-\d*\.?\d+([eE][-+]?\d+)?\Z)['\s]*[-+=@]")
_TEXT = (str, PurePath)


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


def _unescape(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def read_table(path: Path, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Return each row's line number and its cells by lower-case column name.

    The header is the first line that has all of `columns`, which are two or more. Blank rows are skipped.
    """
    try:
        lines = StringIO(read_file(path).decode("utf-8-sig"), newline=None).readlines()
    except UnicodeDecodeError as error:
        raise FileError(f"{path}: not a CSV file in UTF-8; in a spreadsheet, save it as 'CSV UTF-8'") from error
    rows = _rows(path, lines, _find_header(path, lines, columns))
    header = [name.lower() for name in next(rows)[1]]
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise FileError(f"{path}: there are two columns named {twice!r}")
    table = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise FileError(f"{path}: line {line}: {len(cells)} cells under a header of {len(header)}")
        table.append((line, dict(zip_longest(header, cells, fillvalue=""))))
    if not table:
        raise FileError(f"{path}: there are no rows under the header")
    return table


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> int:
    missing = [set(columns) - {name.strip().strip('"') for name in re.split("[,;\t]", line.lower())} for line in lines]
    if lacks := min(missing, key=len, default=set(columns)):
        raise FileError(f"{path}: expected a header with {','.join(columns)}; found no {', '.join(sorted(lacks))}")
    return missing.index(set())


def _rows(path: Path, lines: list[str], start: int) -> Iterator[tuple[int, list[str]]]:
    line = start + 1
    try:
        delimiter = csv.Sniffer().sniff(lines[start], ",;\t").delimiter
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            if any(cells := [_unescape(cell.strip()) for cell in row]):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise FileError(f"{path}: line {line}: not valid CSV: {error}") from error
