"""The iris as near-infrared light shows it: mostly relief, with little pigment."""

import math
from itertools import product

import cv2
import numpy as np
from numpy.random import Generator

from limbal.eye.textures.canvas import Array, bump, step
from limbal.eye.tissue import DEEPEST

ROWS, ANGLES = 96, 640
DEPTH = np.linspace(0, DEEPEST, ROWS, dtype=np.float32)[:, None]
COLUMN, ROW = np.meshgrid(np.arange(ANGLES, dtype=np.float32), np.arange(ROWS, dtype=np.float32))
HEADING = math.tau / ANGLES * COLUMN[:1]


def paint_iris(rng: Generator) -> Array:
    """One identity's iris (ROWS, ANGLES) in tissue coordinates, with a mean near 1."""
    openness = rng.beta(1.4, 2.2)  # from a thick, velvety front layer to a thin one that bares the fibres
    zigzag = 0.025 * ring_noise(rng, 1, 9) + 0.05 * np.abs(ring_noise(rng, 1, 24)) + 0.012 * ring_noise(rng, 1, 80)
    collarette = DEPTH - rng.uniform(0.13, 0.33) - zigzag
    ciliary = step(collarette, 0.025)
    ridge = rng.uniform(0.01, 0.07) * bump(collarette - 0.02, 0.035) * (1 + 0.6 * ring_noise(rng, 1, 50))
    fibres = _fibres(rng)
    stroma = 0.45 * ring_noise(rng, 6, 30) + 0.55 * ring_noise(rng, 14, 90) + 0.6 * ring_noise(rng, 34, 220)
    clouds = _waver(rng, ring_noise(rng, 3, 9) + 0.7 * ring_noise(rng, 4, 22) + 0.5 * ring_noise(rng, 5, 55), 3.0)
    relief = (
        ridge
        + fibres * (rng.uniform(0.015, 0.04) * (1 - ciliary) + (0.006 + 0.03 * openness**2) * (1.4 - DEPTH))
        + stroma * rng.uniform(0.02, 0.034)
        + clouds * rng.uniform(0.012, 0.028)
        - _pleats(rng, collarette)
        - _crypts(rng, collarette, openness) * (1 - 0.25 * fibres)
        - _furrows(rng)
    )
    zones = 1 + rng.uniform(-0.14, 0.08) * (1 - step(collarette, 0.06)) + rng.uniform(0, 0.08) * bump(DEPTH - 0.5, 0.2)
    rim = 1 - rng.uniform(0.05, 0.22) * step(DEPTH - rng.uniform(0.76, 0.9) + 0.025 * ring_noise(rng, 1, 6), 0.06)
    beads = rng.uniform(0.004, 0.022) * (1 + 0.22 * ring_noise(rng, 1, 130) + 0.3 * ring_noise(rng, 1, 6))
    ruff = 1 - rng.uniform(0.3, 0.6) * step(beads - DEPTH, 0.008) - rng.uniform(0, 0.1) * bump(DEPTH, 0.05)
    freckles = 1 - rng.uniform(0.08, 0.25) * step(ring_noise(rng, 12, 70) + 0.3 * stroma - rng.uniform(2.4, 4.2), 0.3)
    return np.exp(rng.uniform(1.1, 1.45) * relief) * zones * rim * ruff * freckles


def vary_iris(rng: Generator, iris: Array) -> Array:
    """An iris at one moment: its tissue never settles twice in the same place, and the light rakes it from one side."""
    unrest = 0.95 * rng.lognormal(0, 0.48)
    aside = unrest * (1.0 * ring_noise(rng, 3, 10) + 0.8 * ring_noise(rng, 7, 36))
    outwards = (
        unrest * (1.0 * ring_noise(rng, 3, 12) + 0.7 * ring_noise(rng, 7, 40)) * np.sin(math.pi * DEPTH / DEEPEST)
    )
    iris = cv2.remap(iris, COLUMN + aside, (ROW + outwards).clip(0, ROWS - 1), cv2.INTER_CUBIC, None, cv2.BORDER_WRAP)
    heading = HEADING - rng.uniform(0, math.tau)
    radial, circular = np.gradient(iris, axis=0), (np.roll(iris, -1, 1) - np.roll(iris, 1, 1)) / 2
    raking = rng.uniform(0.2, 0.7) * (radial * np.cos(heading) * step(DEPTH - 0.1, 0.02) - circular * np.sin(heading))
    return (iris + raking) * (1 + rng.uniform(0.02, 0.14) * (0.4 + DEPTH) * np.cos(heading))


def _fibres(rng: Generator) -> Array:
    """Radial strands in two layers that cross, gathered into bundles."""
    layers = (_waver(rng, ring_noise(rng, rows, angles), 2.6) for rows, angles in ((5, 250), (7, 170)))
    return 1.2 * (np.maximum(*layers) - 0.5) + 0.5 * _waver(rng, ring_noise(rng, 4, 70), 2.0)


def _pleats(rng: Generator, collarette: Array) -> Array:
    """The fine dark radial folds between the pupil and the collarette."""
    lines = step(_waver(rng, ring_noise(rng, 7, int(rng.integers(130, 210))), 1.5) - 0.9, 0.22)
    return rng.uniform(0.03, 0.2) * lines * step(0.03 - collarette, 0.04)


def _crypts(rng: Generator, collarette: Array, openness: float) -> Array:
    """Gaps in the front layer, parted by strands: a lace of small ones along the collarette, and a few large ones."""
    patches = np.exp(0.55 * ring_noise(rng, 2, 12))
    lace = bump(collarette + 0.02, rng.uniform(0.05, 0.11)) * (0.35 + 0.8 * openness) + 0.05 * openness * bump(
        DEPTH - 0.8, 0.15
    )
    large = bump(collarette - 0.1, 0.12) * 0.6 * openness**2.5
    small = _pits(rng, int(rng.integers(10, 16)), int(rng.integers(85, 125)), lace * patches)
    return rng.uniform(0.14, 0.3) * (small + 0.8 * _pits(rng, 6, int(rng.integers(40, 60)), large * patches))


def _pits(rng: Generator, rows: int, angles: int, chance: Array) -> Array:
    """Hollow out some cells of a Voronoi mesh. A pit is darkest under its rim, which stands a little proud."""
    sites = rng.uniform(0.05, 0.95, (2, rows, angles)).astype(np.float32)
    centres = ((np.indices((rows, angles)) + sites).T * (ROWS / rows, ANGLES / angles)).T.astype(int)
    depths = (rng.random((rows, angles)) < chance[*centres]) * rng.uniform(0.4, 1.2, (rows, angles))
    cells = np.concatenate([sites, [depths, rng.uniform(0.3, 0.75, depths.shape)]], dtype=np.float32)
    cells = np.pad(np.pad(cells, ((0, 0), (0, 0), (1, 1)), "wrap"), ((0, 0), (1, 1), (0, 0))).reshape(4, -1)
    down, row = np.modf((ROW / ROWS * rows + 0.14 * ring_noise(rng, 2 * rows, angles)).clip(0, rows - 1e-3))
    right, column = np.modf(COLUMN / ANGLES * angles + 0.2 * ring_noise(rng, 2 * rows, angles) + angles)
    home = (row.astype(int) + 1) * (angles + 2) + column.astype(int) % angles + 1
    nearest, second, owner = np.full_like(ROW, 9), np.full_like(ROW, 9), home.copy()
    for i, j in product((-1, 0, 1), repeat=2):
        cell = home + i * (angles + 2) + j
        distance = np.sqrt((cells[0].take(cell) + i - down) ** 2 + (cells[1].take(cell) + j - right) ** 2)
        np.copyto(owner, cell, where=distance < nearest)
        nearest, second = np.minimum(nearest, distance), np.minimum(second, np.maximum(nearest, distance))
    inside = np.minimum((second - nearest) / 2 - 0.08, cells[3].take(owner) - nearest)
    hollow = step(inside, 0.025) * (1 - 0.6 * step(inside - 0.16, 0.05)) - 0.4 * bump(inside + 0.1, 0.07)
    return cv2.GaussianBlur(cells[2].take(owner) * hollow, (3, 3), 0.55)


def _furrows(rng: Generator) -> Array:
    """Broken concentric folds in the outer iris."""
    folds = np.zeros((ROWS, ANGLES), np.float32)
    for depth in rng.uniform(0.55, 0.92, rng.integers(2, 6)).tolist():
        offset = DEPTH - depth - 0.025 * ring_noise(rng, 1, 7) - 0.004 * ring_noise(rng, 1, 50)
        folds += (bump(offset, 0.011) - 0.7 * bump(offset - 0.025, 0.014)) * step(ring_noise(rng, 1, 11) - 0.2, 0.25)
    return 0.07 * rng.beta(1, 2) * folds


def ring_noise(rng: Generator, rows: int, angles: int) -> Array:
    """Smooth noise with this many blobs each way, which closes round the ring. One row stays one row."""
    tile = rng.standard_normal((rows, angles), dtype=np.float32)
    size = (2 * ANGLES, ROWS if rows > 1 else 1)
    field = cv2.resize(np.tile(tile, 2), size, interpolation=cv2.INTER_CUBIC)
    start = ANGLES // 2 + int(rng.integers(-ANGLES // angles, ANGLES // angles))  # or all irises would share a grid
    return field[:, start : start + ANGLES]


def _waver(rng: Generator, field: Array, columns: float) -> Array:
    """Bend radial features from side to side."""
    return cv2.remap(
        field, COLUMN + columns * ring_noise(rng, 8, 45), ROW, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
    )
