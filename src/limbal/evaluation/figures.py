"""A report's plots: each is written as PDF and SVG, and shown in the page."""

import warnings
from base64 import b64encode
from collections.abc import Iterable, Mapping
from pathlib import Path

from matplotlib.figure import Figure

from limbal.evaluation.plots import vector
from limbal.io.files import write_file

FORMATS = "pdf", "svg"


def suffix(system: int) -> str:
    """Of the names of a system's own files: none for the first, then -2, -3..."""
    return f"-{system + 1}" if system else ""


def figure_files(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / f"{name}.{format}" for name in names for format in FORMATS]


def write_figures(folder: Path, figures: Mapping[str, Figure | None], force: bool) -> dict[str, str]:
    """Write those that are not None, and return each one's `data:` URI."""
    uris = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A system's name may be in any script.
        for name, figure in figures.items():
            if figure is not None:
                files = {format: vector(figure, format) for format in FORMATS}
                for path, data in zip(figure_files(folder, [name]), files.values(), strict=True):
                    write_file(path, data, force=force)
                uris[name] = f"data:image/svg+xml;base64,{b64encode(files['svg']).decode()}"
    return uris
