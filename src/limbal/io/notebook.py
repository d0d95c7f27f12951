"""How a result shows itself in a notebook: `_repr_html_` returns a `card`."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import cv2
import numpy as np

from limbal.io.images import data_uri

LONGEST_SIDE = 1024  # pixels, since a notebook stores every picture that it shows
GOOD, BAD = "#009e73", "#d55e00"


@dataclass(frozen=True)
class Bar:
    """A figure that is also drawn, on a scale from 0 to `full`."""

    value: float | None
    full: float
    good: bool


def card(title: str, pictures: Mapping[str, np.ndarray], figures: Mapping[str, object]) -> str:
    """HTML of grey or RGB pictures over their captions, and a table of figures by their names."""
    shown = "".join(
        f'<div><img src="{data_uri(shrunk(picture, LONGEST_SIDE))}" alt="{escape(caption)}" '
        f'style="display:block;margin:0;max-height:300px;max-width:100%">{escape(caption)}</div>'
        for caption, picture in pictures.items()
    )
    rows = "".join(
        f'<tr><td style="text-align:left">{escape(name.replace("_", " "))}</td>{_cells(value)}</tr>'
        for name, value in figures.items()
    )
    return (
        f"<div><p><b>{escape(title)}</b></p>"
        f'<div style="display:flex;flex-wrap:wrap;gap:12px;align-items:flex-start">{shown}'
        f'<table style="margin:0">{rows}</table></div></div>'
    )


def shrunk(picture: np.ndarray, longest_side: int) -> np.ndarray:
    """The picture with no side longer than this. One that is small enough is left as it is."""
    scale = min(1.0, longest_side / max(picture.shape[:2]))
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def _cells(value: object) -> str:
    if isinstance(value, Bar):
        width = 100 * min(max((value.value or 0) / value.full, 0), 1)
        filled = f'<div style="width:{width:.0f}%;height:10px;background:{GOOD if value.good else BAD}"></div>'
        return f'{_cells(value.value)}<td><div style="width:160px;background:#8883">{filled}</div></td>'
    if isinstance(value, float):
        value = f"{value:.3f}" if abs(value) < 1 else f"{value:.1f}"
    text = "not measured" if value is None else str(value)
    return f'<td style="text-align:right;padding-inline:8px">{escape(text)}</td>'
