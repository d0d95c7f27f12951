"""Pictures with no eye, some of which have an eye's concentric discs."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from limbal.eye.textures.canvas import Array, Canvas, step


def paint_clutter(rng: Generator, size: int) -> Array:
    """Noise at a few scales under a heap of shapes, as in the dead-leaves model of natural images."""
    image = _material(rng, size)
    for _ in range(rng.choice([0, 3, 12, 80])):
        (x, y), extent = rng.uniform(0, size, 2), size * rng.lognormal(-2, 0.8)
        if rng.random() < 0.5:
            box = (x, y), (extent, extent * rng.uniform(0.3, 1)), rng.uniform(0, 180)
            cv2.ellipse(image, box, rng.random(), int(rng.choice([-1, -1, 1, 3])))
        else:
            corners = rng.normal((x, y), extent, (rng.integers(2, 6), 2))
            cv2.fillPoly(image, [corners.astype(np.int32)], rng.random())
    return image * (1 + rng.uniform(0, 0.4) * (_material(rng, size) - 0.5))


def paint_discs(rng: Generator, size: int, x: float, y: float, radius: float) -> Array:
    """A washer, a cup, a wheel or a logo, of this radius in pixels."""
    canvas, image = Canvas(-x, -y, 1.0, (size, size)), paint_clutter(rng, size)
    tilt, squash = rng.uniform(0, math.pi), rng.choice([1, rng.uniform(0.55, 1)])
    across = canvas.x * math.cos(tilt) + canvas.y * math.sin(tilt)
    down = (canvas.y * math.cos(tilt) - canvas.x * math.sin(tilt)) / squash
    rings = [rng.uniform(1.1, 2.2)] * (rng.random() < 0.4) + [1, *np.sort(rng.uniform(0.2, 0.85, rng.integers(0, 2)))]
    for ring, grey in [
        *zip(rings, rng.uniform(0.3, 1.6, 4), strict=False),
        (rng.uniform(0.15, 0.7), rng.random() ** 3),
    ]:
        distance = np.hypot(across - rng.normal(0, 0.03 * radius), down - rng.normal(0, 0.03 * radius))
        image += step(ring * radius - distance, rng.uniform(0.2, 0.9)) * (grey * _material(rng, size) - image)
    for _ in range(rng.integers(0, 3)):
        cv2.circle(image, rng.normal((x, y), 0.4 * radius).astype(int).tolist(), int(rng.integers(1, 5)), 1.5, -1)
    return image


def _material(rng: Generator, size: int) -> Array:
    """Flat, graded, grainy or sprinkled, with a mean near 0.5."""
    image = np.full((size, size), 0.5, np.float32)
    for cells in rng.choice([2, 4, 8, 16, 40, 80, size], rng.integers(0, 4)):
        noise = rng.standard_normal((cells, max(2, cells // rng.choice([1, 1, 6]))), dtype=np.float32)
        image += rng.uniform(0, 0.13) * cv2.resize(noise, image.shape, interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.25:
        length, contrast = rng.uniform(0.5, 5), rng.uniform(0.08, 0.4)
        for start in rng.uniform(0, size, (rng.integers(100, 900), 2)):
            first, last = np.array([start, rng.normal(start, length)], int).tolist()
            cv2.line(image, first, last, 0.5 + contrast * rng.uniform(-1, 1), int(rng.integers(1, 3)))
    return image
