"""Lashes and brows."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from limbal.eye.textures.canvas import Array, Canvas
from limbal.eye.textures.fissure import Fissure


@dataclass(frozen=True)
class Lashes:
    """Hairs in space, so that they swing over the eye as the lid tips or the camera moves."""

    controls: Array  # (n, 3, 3): the root, bend and tip of each, as x, y and height towards the camera
    widths: Array

    def depth(self, canvas: Canvas, lean: Array) -> Array:
        """How many lie over each pixel, when each millimetre of height shifts them by `lean`, (2,) or (n, 1, 2)."""
        return canvas.hairs(self.controls[..., :2] + self.controls[..., 2:] * lean, self.widths)


def grow_upper_lashes(rng: Generator, fissure: Fissure, hooded: bool) -> Lashes:
    """They leave the margin downwards. Under a hooded lid they stay so, and otherwise they may curl up."""
    droop = rng.uniform(0.2, 0.38) if hooded else rng.uniform(0.1, 0.5)
    curl = rng.uniform(0.05, 0.3) if hooded else rng.uniform(0.15, 1.3)
    root = -0.15 if hooded else -rng.uniform(0.45, 1.0)
    count, length, width = int(rng.integers(120, 210)), rng.uniform(4.8, 7.2), rng.uniform(0.065, 0.11)
    return _fringe(rng, fissure, 0, count, length, width, root, droop, droop - curl)


def grow_lower_lashes(rng: Generator, fissure: Fissure) -> Lashes:
    count, length, width = int(rng.integers(40, 95)), rng.uniform(4.2, 6.4), rng.uniform(0.022, 0.045)
    start = rng.uniform(-0.2, 0.25)
    return _fringe(rng, fissure, 1, count, length, width, rng.uniform(0.95, 1.6), start, start + rng.uniform(0.5, 1.0))


def _fringe(
    rng: Generator,
    fissure: Fissure,
    lid: int,
    count: int,
    length: float,
    width: float,
    root: float,
    start: float,
    end: float,
) -> Lashes:
    """A fan rooted `root` below a margin. Its hairs fall by `start` radians at the root, and by `end` at the tip."""
    along = np.sort(rng.beta(1.25, 1.5, count)) * (1.9 - 0.2 * lid) - 1.02 + 0.08 * lid
    x = fissure.middle + along * fissure.reach
    roots = np.stack([x, fissure.height(lid, x) + root + rng.normal(0, 0.25, count), np.zeros(count)], axis=1)
    grown = np.minimum(rng.uniform(0.35, 1.6, count), rng.normal(1, 0.08, count)) * (1 - 0.75 * along.clip(0) ** 1.5)
    tuft = np.cumsum(rng.random(count) < 0.25)  # neighbours cling together

    def scatter(spread: float) -> Array:
        return spread * (rng.normal(0, 0.8, count)[tuft] + rng.normal(0, 0.65, count))

    sweep = fissure.nasal * (rng.uniform(0.5, 0.85) * along - rng.uniform(0, 0.2)) + scatter(0.1 + 0.07 * lid)
    fall = scatter(0.1) + 0.2 * (1 - 2 * lid) * along**2
    first, second = (
        length * grown[:, None] / 2 * np.stack([np.sin(aside), np.sin(down), np.cos(aside) * np.cos(down)], axis=1)
        for aside, down in (
            (0.7 * sweep, start + fall),
            (1.2 * sweep + scatter(0.14 + 0.12 * lid), end + fall + scatter(0.1)),
        )
    )
    controls = np.stack([roots, roots + first, roots + first + second], axis=1)
    centres = np.bincount(tuft, x)[tuft] / np.bincount(tuft)[tuft]
    controls[..., 0] += (centres - x)[:, None] * np.array([0, 0.4, 1]) * rng.uniform(0.2, 1.1)
    return Lashes(controls, width * rng.uniform(0.7, 1.2, count) * (0.35 + 0.65 * grown))


def paint_brow(rng: Generator, canvas: Canvas, fissure: Fissure) -> Array:
    """How many hairs lie over each pixel. They stand up by the nose, and lie flatter towards the temple."""
    count = int(rng.integers(200, 550))
    along = rng.uniform(-1, 1, count)
    stray = rng.exponential(1.2, count) * (rng.random(count) < 0.3)
    arch = rng.uniform(2.5, 5) * (along + 0.15) ** 2 - rng.uniform(10.5, 14.5) + rng.normal(0, 1.3, count) + stray
    roots = np.stack([fissure.middle + fissure.nasal * 20 * along, fissure.point(0, 0)[1] + arch], axis=1)
    rise = 0.25 + 0.35 * along + 0.7 * along.clip(0) ** 3 + rng.normal(0, 0.14, count)
    lengths = rng.uniform(1.5, 3.8, (count, 1)) / (1 + 0.3 * stray[:, None])
    first, second = (lengths * np.stack([-fissure.nasal * np.cos(a), -np.sin(a)], axis=1) for a in (rise, rise - 0.35))
    widths = rng.uniform(0.025, 0.075, count) / (1 + 0.4 * stray)
    return canvas.hairs(np.stack([roots, roots + first, roots + first + second], axis=1), widths)
