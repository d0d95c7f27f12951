"""Patterns that the images of different eyes can share: printed lenses, grids, spokes and watermarks."""

import math
import string

import cv2
import numpy as np
from numpy.random import Generator

from limbal.eye.textures.canvas import Array, Canvas, step


def paint_overlay(rng: Generator, size: int, radius: float) -> Array:
    """Ink from 0 to 1 over a square image, in the middle of which is an iris of this radius in pixels."""
    x, y = rng.normal((1 - size) / 2, 0.04 * radius, 2).tolist()
    canvas = Canvas(x, y, 1.0, (size, size))
    ink = (_lattice, _spokes, _polar_dots, _scatter, _writing, _writing, _outlines)[rng.integers(7)](
        rng, canvas, radius
    )
    if rng.random() < 0.4:  # a lens leaves the pupil clear
        ink = ink * step(np.hypot(canvas.x, canvas.y) - radius * rng.uniform(0.4, 0.7), rng.uniform(0.3, 4))
    return ink


def _lattice(rng: Generator, canvas: Canvas, radius: float) -> Array:
    """Stripes, or dots or a mesh on a square or a hexagonal lattice."""
    count, tilt = int(rng.integers(1, 4)), rng.choice([0, math.pi / 4, rng.uniform(0, math.pi)])
    frequency, angles = math.tau / (radius * rng.uniform(0.05, 0.28)), tilt + math.pi * np.arange(count) / count
    waves = [np.cos(frequency * (canvas.x * math.cos(angle) + canvas.y * math.sin(angle))) for angle in angles]
    return step(np.mean(waves, axis=0) - rng.uniform(-0.3, 0.65), rng.choice([0.03, rng.uniform(0.03, 0.3)]))


def _spokes(rng: Generator, canvas: Canvas, radius: float) -> Array:
    angle = np.arctan2(canvas.y, canvas.x) + rng.choice([0, rng.normal(0, 0.3)]) * np.hypot(canvas.x, canvas.y) / radius
    wave = np.cos(int(10 * 10 ** rng.random()) * angle + rng.uniform(0, math.tau))
    if rng.random() < 0.3:  # unevenly spaced
        heights = rng.standard_normal(rng.integers(50, 250))
        wave = np.interp(angle / math.tau, np.arange(len(heights)) / len(heights), heights, period=1)
    return step(wave - rng.uniform(-0.2, 0.8), rng.choice([0.04, rng.uniform(0.04, 0.5)]))


def _polar_dots(rng: Generator, canvas: Canvas, radius: float) -> Array:
    around = np.cos(rng.integers(14, 90) * np.arctan2(canvas.y, canvas.x))
    across = np.cos(math.tau * np.hypot(canvas.x, canvas.y) / (radius * rng.uniform(0.07, 0.3)))
    return step(rng.choice([around * across, (around + across) / 2]) - rng.uniform(0, 0.6), rng.uniform(0.03, 0.2))


def _scatter(rng: Generator, canvas: Canvas, radius: float) -> Array:
    """Round dots of about one size, anywhere."""
    ink, dot = np.zeros(canvas.shape, np.uint8), radius * rng.uniform(0.012, 0.055)
    count, unevenness = int(rng.uniform(0.05, 0.5) * ink.size / (math.pi * dot**2)), rng.choice([0, 0.25])
    line = int(rng.choice([cv2.LINE_8, cv2.LINE_AA]))
    places, sizes = 16 * rng.uniform(0, len(ink), (count, 2)), 16 * dot * rng.lognormal(0, unevenness, count)
    for place, size in zip(places.astype(int).tolist(), sizes.astype(int).tolist(), strict=True):
        cv2.circle(ink, place, size, 255, -1, line, 4)
    return ink / np.float32(255)


def _writing(rng: Generator, canvas: Canvas, radius: float) -> Array:
    ink, height = np.zeros(canvas.shape, np.uint8), radius * rng.uniform(0.1, 0.6)
    font, thickness = int(rng.integers(0, 5)), max(1, round(height * rng.uniform(0.04, 0.16)))
    for row in np.arange(rng.uniform(0, 2 * height), len(ink) + height, height * rng.uniform(1.2, 3)):
        text = "".join(rng.choice(list(string.ascii_letters + string.digits + "  "), 40))
        cv2.putText(ink, text, (-int(rng.integers(30)), int(row)), font, height / 22, 255, thickness, cv2.LINE_AA)
    turn = cv2.getRotationMatrix2D((len(ink) / 2,) * 2, rng.choice([0, rng.uniform(-50, 50)]), 1)
    return cv2.warpAffine(ink, turn, canvas.shape) / np.float32(255)


def _outlines(rng: Generator, canvas: Canvas, radius: float) -> Array:
    """A logo or a graticule: boxes, rings and lines."""
    ink, thickness = np.zeros(canvas.shape, np.uint8), max(1, round(radius * rng.uniform(0.01, 0.07)))
    for corner, other in rng.integers(0, len(ink), (rng.integers(3, 12), 2, 2)).tolist():
        if rng.random() < 0.3:
            cv2.circle(ink, corner, round(radius * rng.uniform(0.1, 0.5)), 255, thickness, cv2.LINE_AA)
        else:
            (cv2.line if rng.random() < 0.5 else cv2.rectangle)(ink, corner, other, 255, thickness, cv2.LINE_AA)
    return ink / np.float32(255)
