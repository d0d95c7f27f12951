"""The skin round the eye: its relief, its folds and its grain."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from limbal.eye.textures.canvas import Array, Canvas, bump, soft_max, step
from limbal.eye.textures.fissure import Fissure

GRAIN_TILE, GRAIN_PITCH = 320, 0.055


def paint_relief(rng: Generator, canvas: Canvas, fissure: Fissure) -> Array:
    """The height of the face towards the camera: the lids over the globe, the brow, the cheek, the nose and temple."""
    x, y = (canvas.x - fissure.middle) * fissure.nasal, canvas.y
    globe = -((x + 1) ** 2 / rng.uniform(30, 42) + (y + 0.5) ** 2 / rng.uniform(28, 44))
    brow = rng.uniform(2, 5) * bump(y + rng.uniform(13, 17) - 0.008 * x**2, 5.5) * bump(x + 3, 17)
    cheek = rng.uniform(1.5, 3.5) * bump(y - rng.uniform(17, 21) + 0.005 * x**2, 6.0) * bump(x + 5, 15)
    nose = rng.uniform(7, 13) * step(x + 0.15 * y - abs(fissure.reach) - rng.uniform(7.5, 10), 2.4)
    temple = rng.uniform(0.012, 0.03) * np.minimum(x + 7, 0) ** 2
    socket = brow + cheek + (nose - temple - rng.uniform(4.2, 6.2))
    above, below = fissure.distances(canvas)
    roll = rng.uniform(0.4, 1.1) * bump(below - 2.0, rng.uniform(1.2, 2.0)) + 0.6 * bump(above - 1.6, 1.3)
    roll = roll * bump(x + 1, 8.0)
    return soft_max(globe, socket, rng.uniform(3.5, 6)) + roll + 0.05 * canvas.noise(rng, 4.5, 3.0)


def paint_folds(rng: Generator, canvas: Canvas, fissure: Fissure, hooded: bool) -> Array:
    """The skin's tone, about 1: the crease of the upper lid, wrinkles, and the blotches of veins beneath."""
    (above, below), along = fissure.distances(canvas), fissure.along(canvas.x)
    wander = canvas.noise(rng, 6.0, 4.0)
    tone = 1 + 0.018 * wander + 0.008 * canvas.noise(rng, 1.6, 1.1)

    offset = above - rng.uniform(1.6, 4.2) * (1 - rng.uniform(0, 0.45) * along - 0.15 * along**2) + 0.1 * wander
    depth = rng.uniform(0, 0.06) if hooded else rng.uniform(0.15, 0.45)
    span = step(rng.uniform(0.85, 1.15) - np.abs(along + 0.1), 0.1) * (1 + 0.25 * canvas.noise(rng, 5.0))
    shade = step(-offset, 0.08) * np.exp(np.minimum(offset, 0) / rng.uniform(0.5, 1.6))  # the fold overhangs the lid
    tone *= 1 - depth * span * (0.55 * bump(offset, 0.13) + 0.7 * shade + 0.25 * bump(offset, 0.9))

    age = rng.uniform(0.02, 0.09)
    for distance, low, high in ((above, 1.5, 7.0), (above, 3.0, 9.0), (below, 2.5, 4.5), (below, 4.0, 8.5)):
        offset = distance - rng.uniform(low, high) * (1 + rng.normal(0, 0.2) * along) + 0.18 * wander
        line = bump(offset, rng.uniform(0.1, 0.25)) + 0.6 * bump(offset + 0.3, 0.7)
        tone *= 1 - age * line * bump(along - rng.normal(0, 0.5), 0.45)
    x, y = fissure.point(0, 1.15)
    return tone * (1 - rng.uniform(0.05, 0.22) * bump(canvas.x - x, 3.0) * bump(canvas.y - y + 2, 5.0))


def paint_grain(rng: Generator, canvas: Canvas, fissure: Fissure) -> Array:
    """The tiny ridges of the skin, with about unit variance. They run along the lids."""
    noise = rng.standard_normal((GRAIN_TILE, GRAIN_TILE), np.float32)
    across, down = np.fft.rfftfreq(GRAIN_TILE) / GRAIN_PITCH, np.fft.fftfreq(GRAIN_TILE)[:, None] / GRAIN_PITCH
    frequency = np.hypot(across * rng.uniform(1.8, 3.2), down) / rng.uniform(2.5, 3.6)
    wrinkles = np.hypot(9 * across, down) / 1.4  # far longer than they are wide
    spectrum = frequency**0.7 * np.exp(-(frequency**2) / 2) + 2.5 * wrinkles * np.exp(-(wrinkles**2) / 2)
    spectrum /= np.sqrt(np.mean(spectrum**2))
    spectrum *= bump(np.hypot(across, down), 1.5 / (math.pi * canvas.pitch))  # what the pixels cannot show
    tile = np.fft.irfft2(np.fft.rfft2(noise) * spectrum).astype(np.float32)
    coarse = canvas.coarse
    x, y = (
        canvas.enlarge((place + 0.12 * coarse.noise(rng, 2.0)) / GRAIN_PITCH)
        for place in (coarse.x, fissure.contours(coarse))
    )
    return cv2.remap(tile, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
