"""Daugman's normalisation: the iris as a 64×512 strip."""

from dataclasses import dataclass

import torch
from torch import Tensor

from limbal.analysis.resampling import view
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import Ellipse
from limbal.eye.layer import look_up
from limbal.eye.scene import Scalar
from limbal.eye.tissue import REST_RATIO, STRIP_LAW

ROWS, ANGLES = 64, 512
LARGEST_RADIUS = 140.0  # a larger iris is shrunk first, or the strip would skip pixels


@dataclass(frozen=True)
class Strip:
    """An unwrapped iris. Its columns start at the image's right and run clockwise on screen."""

    pixels: Tensor  # (ROWS, ANGLES), from the pupil outwards
    mask: Tensor  # from 0 to 1: whether each shows iris texture


def unwrap(image: Tensor, found: Segmentation, *, rubber_sheet: bool = False) -> Strip:
    """The 64×512 strip of an image, a tensor (H, W), along lines from the pupil's ellipse to the limbus's.

    Args:
        image, found: The image from 0 to 1, and its segmentation.
        rubber_sheet: Whether to space the rows evenly. Otherwise each holds the same tissue at any dilation.
    """
    radii = row_radii(REST_RATIO if rubber_sheet else 100 * found.pupil_radius / found.iris.radius)
    x, y = between(found.pupil, found.iris, radii, ANGLES)
    return read_strip(image, found, x, y)


def row_radii(ratio: Scalar) -> Tensor:
    """The rubber-sheet radius (ROWS, 1) of each row of a strip, at this pupil ratio."""
    return STRIP_LAW.move((torch.arange(ROWS)[:, None] + 0.5) / ROWS, REST_RATIO, ratio)


def between(inner: Ellipse, outer: Ellipse, radii: Tensor, angles: int) -> Tensor:
    """Points (2, rows, angles) at these shares (rows, 1) of the way from one ellipse to the other."""
    return torch.lerp(inner.points(angles)[:, None], outer.points(angles)[:, None], radii)


def read_strip(image: Tensor, found: Segmentation, x: Tensor, y: Tensor) -> Strip:
    """The image and its mask at these positions."""
    pitch = found.iris.radius.item() / LARGEST_RADIUS
    if pitch > 1:
        (across, down), size = found.iris.centre.tolist(), round(2.2 * LARGEST_RADIUS)
        pixels = view(image, across, down, pitch, size, size).at(x, y, "bilinear")
    else:
        pixels = look_up(image, x, y, "bilinear")
    return Strip(pixels, found.clear_at(x, y))
