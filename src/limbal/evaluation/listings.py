"""Reading lists of scores and of pairs, as tools and spreadsheets write them, a row at a time."""

import csv
import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from io import TextIOWrapper
from itertools import chain, islice, product
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from limbal.errors import FileError
from limbal.io.files import reading
from limbal.io.tables import INVISIBLE, unescape

HEAD = 200  # lines, from which the layout is told
MOST_TITLES = 20  # lines above the rows
DELIMITERS = ";\t, "

_ITEMS = "image", "img", "file", "path", "template", "name", "id"
# Each column's names, in lower case and with only letters and digits. The first that a header has is taken.
COLUMNS = {
    "probe": ("probe", "probeid", "probepath", "query", *(item + end for item in _ITEMS for end in "1a")),
    "reference": (
        "reference",
        "referenceid",
        "referencepath",
        "gallery",
        *(item + end for item in _ITEMS for end in "2b"),
    ),
    "mated": ("mated", "ismated", "genuine", "isgenuine", "label", "same", "issame", "target", "class", "type"),
    "score": ("distance", "similarity", "score", "hammingdistance", "hd", "dist", "dissimilarity"),
}
MATED = {"1", "1.0", "1,0", "true", "yes", "mated", "mate", "genuine", "target", "same"}
NON_MATED = {
    "0",
    "0.0",
    "0,0",
    "-1",
    "false",
    "no",
    "nonmated",
    "nonmate",
    "impostor",
    "imposter",
    "nontarget",
    "different",
}
FAILURES = {"", "na", "n/a", "#n/a", "none", "null", "fail", "failed"}

# What the columns of a file with no header may be, the likeliest first. A column that is None is skipped.
Layout = Sequence[str | None]
_NAMES = "probe", "reference"
SCORES: list[Layout] = [
    (*_NAMES, "mated", "score"),
    (*_NAMES, "score", "mated"),
    (*_NAMES, "score"),
    ("mated", "score"),
    ("score", "mated"),
]
SCORES_OF_ONE_KIND: list[Layout] = [("score",), (*_NAMES, "score"), *((*[None] * n, "score") for n in (3, 4, 5, 1))]
PAIRS: list[Layout] = [_NAMES, (*_NAMES, "mated"), ("mated", *_NAMES)]

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # 1,234 is either a decimal or a whole number


@dataclass(frozen=True, eq=False)
class Listing:
    """The columns of a file. One that it lacks is empty."""

    path: Path
    header: tuple[str, ...]  # in lower case
    names: list[str]
    probes: np.ndarray  # indices into `names`
    references: np.ndarray
    mated: np.ndarray
    scores: np.ndarray  # NaN for a comparison that failed
    is_similarity: bool  # by the name of the column


def read_listing(path: Path, layouts: Sequence[Layout]) -> Listing:
    """Read a table whose header names the columns that all `layouts` have, or that has one of them and no header."""
    try:
        with reading(path) as stream, TextIOWrapper(stream, "utf-8-sig") as text:
            head = list(islice(text, HEAD))
            start, delimiter, header, layout = _by_header(path, head, layouts) or _by_content(path, head, layouts)
            rows = _reader(chain(head[start:], text), delimiter)
            return _read_rows(path, rows, start, header, layout, _has_decimal_commas(head[start:], delimiter, layout))
    except UnicodeDecodeError as error:
        raise FileError(f"{path}: not a text file in UTF-8; in a spreadsheet, save it as 'CSV UTF-8'") from error


def _read_rows(path: Path, rows: Any, start: int, header: tuple[str, ...], layout: Layout, commas: bool) -> Listing:
    names: dict[str, int] = {}
    number = cache(lambda cell: names.setdefault(_name(cell), len(names)))
    readers: dict[str, tuple[array, Callable[[str], Any]]] = {
        "probe": (array("i"), number),
        "reference": (array("i"), number),
        "mated": (array("b"), cache(_label)),
        "score": (array("d"), partial(_score, commas)),
    }
    steps = [(place, readers[name][0].append, readers[name][1]) for place, name in enumerate(layout) if name]
    try:
        for row in filter(any, rows):
            if len(row) != len(layout) and (len(row) <= steps[-1][0] or any(row[len(layout) :])):
                raise ValueError(f"expected {len(layout)} cells, got {len(row)}")
            for place, append, read in steps:
                append(read(row[place]))
    except UnicodeDecodeError:
        raise
    except (ValueError, csv.Error) as error:
        raise FileError(f"{path}: line {start + rows.line_num}: {error}") from error
    probes, references, mated, scores = (np.asarray(column) for column, _ in readers.values())
    if not (len(probes) or len(scores)):
        raise FileError(f"{path}: there are no rows under the header")
    if len(scores) and np.isnan(scores).all():
        raise FileError(f"{path}: no row has a score")
    is_similarity = "score" in layout and bool(header) and header[layout.index("score")] == "similarity"
    return Listing(path, header, list(names), probes, references, mated.view(bool), scores, is_similarity)


def _by_header(
    path: Path, head: list[str], layouts: Sequence[Layout]
) -> tuple[int, str, tuple[str, ...], Layout] | None:
    """The index of the line after the header, the delimiter, the header and its layout."""
    needed, wanted = set(COLUMNS).intersection(*layouts), set(COLUMNS) & set(chain(*layouts))
    for (index, line), delimiter in product(enumerate(head[:MOST_TITLES]), DELIMITERS):
        header = tuple(re.sub(r"[\W_]", "", cell.lower()) for cell in _cells(line.lstrip("# "), delimiter))
        found = {column: next(filter(header.__contains__, names), None) for column, names in COLUMNS.items()}
        if not (found["probe"] and found["reference"]):
            found["probe"] = found["reference"] = None
        places = {header.index(name): column for column, name in found.items() if name}
        layout = [places.get(place) if places.get(place) in wanted else None for place in range(len(header))]
        if found["probe"] and not needed <= set(layout):
            raise FileError(f"{path}: line {index + 1}: expected a column named distance, similarity or score")
        rows = (_cells(row, delimiter) for row in head[index + 1 :])
        if found["probe"] or (needed <= set(layout) and any(_fits(row, layout) for row in rows)):  # or it is a title
            return index + 1, delimiter, header, layout
    return None


def _by_content(path: Path, head: list[str], layouts: Sequence[Layout]) -> tuple[int, str, tuple[str, ...], Layout]:
    """The first layout that fits every line after any titles, or else the one that most lines fit."""
    best, most = None, 0
    for layout, delimiter in product(layouts, DELIMITERS):
        fits = [_fits(_cells(line, delimiter), layout) for line in head]
        if sum(fits) > most:
            best, most = (fits.index(True), delimiter, (), layout), sum(fits)
    if best is None or best[0] > MOST_TITLES or any(map(_is_data, head[: best[0]])):
        wanted = ",".join(name for name in layouts[0] if name).replace("score", "distance")
        cause = f"expected a table with the columns {wanted}" if "".join(head).strip() else "the file is empty"
        raise FileError(f"{path}: {cause}")
    return best


def _is_data(line: str) -> bool:
    """Whether a line that would be skipped as a title is only numbers, and so would be lost."""
    return bool(re.search(r"\d", line)) and not re.search(r"[^\W\d_]", line)


def _fits(cells: list[str], layout: Layout) -> bool:
    readers: dict[str, Callable] = {"probe": _name, "reference": _name, "mated": _label, "score": partial(_score, True)}
    with suppress(IndexError, ValueError):
        for place, name in enumerate(layout):
            if name:
                readers[name](cells[place])
            if name and not cells[place]:  # An empty cell could be a failed score in any column.
                return False
        return not any(cells[len(layout) :])
    return False


def _has_decimal_commas(lines: list[str], delimiter: str, layout: Layout) -> bool:
    """Whether some score has a comma that cannot be one between thousands."""
    place = layout.index("score") if "score" in layout else len(layout)
    cells = [cell for line in lines for cell in _cells(line, delimiter)[place : place + 1]]
    return any("," in cell and not _GROUPED.fullmatch(cell.strip()) for cell in cells)


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return next(_reader([line], delimiter), [])
    return []


def _name(cell: str) -> str:
    if not (name := unescape(cell.translate(INVISIBLE))):
        raise ValueError("expected the name of an image, got an empty cell")
    return normalize("NFC", name.replace("\\", "/"))


def _label(cell: str) -> bool:
    word = re.sub(r"(?<=[a-z])[-_ ]", "", cell.translate(INVISIBLE).strip().lower())
    if word not in MATED | NON_MATED:
        raise ValueError(f"expected mated as 1 or 0, true or false, or genuine or impostor, got {cell!r}")
    return word in MATED


def _score(decimal_commas: bool, cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        text = cell.translate(INVISIBLE).strip().lower().replace("\N{MINUS SIGN}", "-")
    if not decimal_commas and _GROUPED.fullmatch(text):
        raise ValueError(
            f"the comma in {cell!r} may mark decimals or thousands; save the scores with a point, ungrouped"
        )
    with suppress(ValueError):
        return math.nan if text in FAILURES else float(text.replace(",", "."))
    raise ValueError(f"expected a score, got {cell!r}")
