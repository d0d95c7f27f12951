"""Daugman's normalisation: the iris as a 64×512 strip."""

from dataclasses import dataclass

import torch
from torch import Tensor

from limbal.analysis.resampling import view
from limbal.analysis.segmentation import Segmentation
from limbal.eye.layer import look_up
from limbal.eye.tissue import REST_RATIO, dilate

ROWS, ANGLES = 64, 512
LARGEST_RADIUS = 140.0  # a larger iris is shrunk first, or the strip would skip pixels


@dataclass(frozen=True)
class Strip:
    pixels: Tensor  # (ROWS, ANGLES), from the pupil outwards
    mask: Tensor  # from 0 to 1: whether each shows iris texture


def unwrap(image: Tensor, found: Segmentation, *, rubber_sheet: bool = False) -> Strip:
    """Sample along lines from the pupil's ellipse to the limbus's.

    Rows follow the tissue law, so that one row holds the same tissue at any dilation. A rubber sheet spaces them evenly.
    """
    radius = (torch.arange(ROWS)[:, None] + 0.5) / ROWS
    if not rubber_sheet:
        radius = dilate(radius, 100 * found.pupil.radius / found.iris.radius - REST_RATIO)
    x, y = torch.lerp(found.pupil.points(ANGLES)[:, None], found.iris.points(ANGLES)[:, None], radius)
    pitch = found.iris.radius.item() / LARGEST_RADIUS
    if pitch > 1:
        size = round(2.2 * LARGEST_RADIUS)
        pixels = view(image, *found.iris.centre.tolist(), pitch, size, size).at(x, y, "bilinear")  # type: ignore[call-arg]
    else:
        pixels = look_up(image, x, y, "bilinear")
    return Strip(pixels, found.clear_at(x, y))
