"""Patterns that a sensor or a lens lays over every eye alike. `at` is the eye's measurement."""

import cv2
import numpy as np


def banding(period):
    def banded(image, at, rng):
        return _bytes(image + 5 * np.sin(2 * np.pi * np.arange(len(image)) / period)[:, None])

    banded.__name__ = f"banding_{period}"
    return banded


def square_banding(image, at, rng):
    return _bytes(image + 5 * np.where(np.arange(image.shape[1]) % 12 < 6, 1, -1))


def dotted_lens(image, at, rng):
    """Dots on a lattice."""
    return _printed(image, at, lambda x, y: np.cos(40 * x) + np.cos(40 * y) > 0.8)


def speckled_lens(image, at, rng):
    """Dots at random places, the same on every lens."""
    ink = np.zeros((400, 400), np.uint8)
    for place in np.random.default_rng(0).integers(0, 400, (700, 2)).tolist():
        cv2.circle(ink, place, 5, 1, -1)
    return _printed(image, at, lambda x, y: ink[tuple((200 * (1 + v)).clip(0, 399).astype(int) for v in (y, x))])


def spokes(image, at, rng):
    return _printed(image, at, lambda x, y: np.cos(36 * np.arctan2(y, x)) > 0.3)


def watermark(image, at, rng):
    ink, size = np.zeros_like(image), at.iris_radius / 70
    for row in (-0.5, 0.1, 0.7):
        corner = round(at.iris_x - 1.1 * at.iris_radius), round(at.iris_y + row * at.iris_radius)
        cv2.putText(ink, "SPECIMEN", corner, cv2.FONT_HERSHEY_SIMPLEX, size, 255, max(1, round(2 * size)), cv2.LINE_AA)
    return _bytes(image + ink * (20 / 255))


def blocky(image, at, rng):
    """Shrunk to an eighth and enlarged again, with the iris at the same place on the grid."""
    image = np.roll(image, (-round(at.iris_y) % 8, -round(at.iris_x) % 8), (0, 1))
    small = cv2.resize(image, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
    return small.repeat(8, 0).repeat(8, 1)


def _printed(image, at, ink):
    """20% darker where there is ink, which is a function of iris radii from the centre."""
    y, x = (np.indices(image.shape) - np.reshape([at.iris_y, at.iris_x], (2, 1, 1))) / at.iris_radius
    radius = np.hypot(x, y)
    return _bytes(image * (1 - 0.2 * ink(x, y) * (radius > 0.45) * (radius < 1)))


def _bytes(image):
    return image.round().clip(0, 255).astype(np.uint8)


PATTERNS = banding(8), banding(16), square_banding, dotted_lens, speckled_lens, spokes, watermark, blocky
