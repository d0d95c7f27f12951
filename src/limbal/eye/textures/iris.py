"""The iris as near-infrared light shows it: mostly relief, with little pigment."""

import cv2
import numpy as np
from numpy.random import Generator

from limbal.eye.textures.canvas import Array, bump, step
from limbal.eye.tissue import DEEPEST

ROWS, ANGLES = 96, 640
DEPTH = np.linspace(0, DEEPEST, ROWS, dtype=np.float32)[:, None]


def paint_iris(rng: Generator) -> Array:
    """One identity's iris (ROWS, ANGLES) in tissue coordinates, with a mean near 1."""
    collarette = DEPTH - rng.uniform(0.2, 0.42) - 0.035 * _noise(rng, 1, 26) - 0.02 * _noise(rng, 1, 70)
    ciliary = step(collarette, 0.02)
    ridge = rng.uniform(0.2, 1.4) * bump(collarette - 0.02, 0.03) * (1 + 0.5 * _noise(rng, 1, 40))
    fibres = _waver(rng, _noise(rng, 6, 260) + 0.8 * _noise(rng, 8, 110), 2.5)
    fibres *= rng.uniform(0.15, 0.6) * (1.4 - rng.uniform(0.4, 1.0) * ciliary)
    stroma = 0.45 * _noise(rng, 9, 36) + 0.5 * _noise(rng, 18, 80) + 0.35 * _noise(rng, 38, 190)
    relief = ridge + fibres + stroma * (1.2 - 0.6 * DEPTH) - _crypts(rng, collarette) - _furrows(rng)
    slope = np.gradient(cv2.GaussianBlur(relief, (0, 0), 1), axis=0)
    texture = np.exp(rng.uniform(0.045, 0.12) * (relief + rng.uniform(-1.5, 1.5) * slope))

    zones = 1 + rng.uniform(-0.22, 0.12) * (1 - step(collarette, 0.06)) + 0.03 * _noise(rng, 2, 5)
    rim = 1 - rng.triangular(-0.12, 0.12, 0.35) * step(DEPTH - rng.uniform(0.75, 0.95), 0.07)
    ruff = 1 - rng.uniform(0.1, 0.6) * step(rng.uniform(0.005, 0.025) * (1 + 0.4 * _noise(rng, 1, 110)) - DEPTH, 0.006)
    freckles = 1 - rng.uniform(0.15, 0.5) * step(_noise(rng, 12, 60) - rng.uniform(2.2, 4.0), 0.15)
    return texture * zones * rim * ruff * freckles


def _crypts(rng: Generator, collarette: Array) -> Array:
    """Radial oval pits with raised rims, on both sides of the collarette and near the root."""
    likely = bump(collarette - 0.11, 0.08) + 0.7 * bump(collarette + 0.09, 0.04) + 0.5 * bump(DEPTH - 0.88, 0.05)
    count = int(rng.integers(45, 100))
    pits = 0.85 * _noise(rng, count // 7, count) + 0.4 * _noise(rng, count // 3, 2 * count)
    field = _waver(rng, pits, 2) + 1.3 * likely
    field -= rng.uniform(1.4, 2.7)
    return rng.uniform(1.5, 3.2) * (step(field, 0.12) - 0.3 * bump(field + 0.35, 0.22))


def _furrows(rng: Generator) -> Array:
    """Broken concentric folds in the outer iris."""
    folds = np.zeros((ROWS, ANGLES), np.float32)
    for depth in rng.uniform(0.55, 0.92, rng.integers(1, 5)).tolist():
        offset = DEPTH - depth - 0.025 * _noise(rng, 1, 7)
        folds += (bump(offset, 0.011) - 0.5 * bump(offset - 0.025, 0.014)) * step(_noise(rng, 1, 11), 0.25)
    return rng.uniform(0.3, 1.8) * folds


def _noise(rng: Generator, rows: int, angles: int) -> Array:
    """Smooth noise with this many blobs each way, which closes round the ring. One row stays one row."""
    tile = rng.standard_normal((rows, angles), dtype=np.float32)
    size = (2 * ANGLES, ROWS if rows > 1 else 1)
    return cv2.resize(np.tile(tile, 2), size, interpolation=cv2.INTER_CUBIC)[:, ANGLES // 2 : -ANGLES // 2]


def _waver(rng: Generator, field: Array, columns: float) -> Array:
    """Bend radial features from side to side."""
    x, y = np.meshgrid(np.arange(ANGLES, dtype=np.float32), np.arange(ROWS, dtype=np.float32))
    return cv2.remap(field, x + columns * _noise(rng, 8, 45), y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
