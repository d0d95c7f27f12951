"""Unwrapping through the cornea: the strip that a frontal camera would have given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from limbal.analysis.lifting.geometry import fit_anatomy, limbus_pose
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import Ellipse
from limbal.analysis.strips import ANGLES, Strip, between, read_strip, row_radii
from limbal.eye import optics
from limbal.eye.layer import look_up_ring
from limbal.eye.scene import Anatomy, State

KNOT_ROWS, KNOT_ANGLES = 9, 64  # rays are traced on this grid, and the strip's are interpolated


class Guess(NamedTuple):
    """What one image cannot settle."""

    deeper: float = 0.0  # the depth of the iris against the fitted one, in millimetres
    limbus: float = 1.0  # its size against the one that was found


GUESSES = (Guess(), Guess(-0.5), Guess(0.5), *(Guess(limbus=size) for size in (0.85, 0.925, 1.075, 1.15)))


def traced_strips(image: Tensor, found: Segmentation, guesses: Sequence[Guess] = GUESSES) -> list[Strip]:
    """One strip for each guess."""
    deeper, sizes = torch.tensor(guesses).T[..., None]
    major, gaze, gaze_vertical = limbus_pose(found.iris, found.gaze)
    pose, frontal = optics.pose(State(gaze=gaze, gaze_vertical=gaze_vertical)), torch.eye(3)
    anatomy = fit_anatomy(found)
    anatomy = replace(anatomy, iris_depth=anatomy.iris_depth + deeper)
    limbus, centre = Ellipse.circle(0, 0, float(anatomy.limbus_radius)), found.iris.centre.view(2, 1, 1)
    scale = sizes * major / limbus.mean_radius

    margin = (found.pupil.points(16)[:, None] - centre) / scale
    pupils = [Ellipse.fit(points) for points in _carry(anatomy, margin, pose, frontal).unbind(1)]
    steps = torch.linspace(0, 1, KNOT_ROWS)[:, None]
    knots = torch.stack([between(pupil, limbus, steps, KNOT_ANGLES).flatten(1) for pupil in pupils], dim=1)
    knots = (centre + scale * _carry(anatomy, knots, frontal, pose)).unflatten(2, (KNOT_ROWS, KNOT_ANGLES))

    strips = []
    for pupil, grid in zip(pupils, knots.unbind(1), strict=True):
        rows = (KNOT_ROWS - 1) * row_radii(100 * pupil.mean_radius / limbus.mean_radius)
        x, y = look_up_ring(grid, torch.arange(ANGLES) / ANGLES, rows, "bilinear")
        strip = read_strip(image, found, x, y)
        strips.append(replace(strip, mask=strip.mask * (found.iris.distance(x, y) < 0.03 * major)))
    return strips


def _carry(anatomy: Anatomy, points: Tensor, seen_from: Tensor, wanted_from: Tensor) -> Tensor:
    """Where the tissue at points of one view lies in another."""
    return optics.project(anatomy, wanted_from, optics.trace(anatomy, seen_from, points[0], points[1]).iris)
