"""What stands between an eye and its camera: printed contact lenses, spectacles, stray hairs and a headset's rim."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from limbal.eye.layer import Layer
from limbal.eye.textures.canvas import Array, Canvas, bump, step


class Veil(NamedTuple):
    """Maps over the view plane."""

    passed: Array  # the share of the eye's light
    glare: Array  # light of its own, where 1 is about that of the skin
    solid: Array  # the opacity of rims and hairs


def paint_printed_lens(rng: Generator, pitch: float) -> Layer:
    """The share of light that a cosmetic lens passes, with dark ink or pale."""
    ink = _ink(rng, canvas := Canvas.over(-7.5, -7.5, 7.5, 7.5, pitch))
    return canvas.layer(1 + rng.choice([-1, -1, -1, 0.8]) * rng.uniform(0.15, 0.7) * ink)


def printed_lens(seed: int, pitch: float, opacity: float) -> Layer:
    """The same for the lens that a seed draws, with dark ink of this opacity."""
    canvas = Canvas.over(-7.5, -7.5, 7.5, 7.5, pitch)
    return canvas.layer(1 - opacity * _ink(np.random.default_rng([seed, 1]), canvas))


def spectacle_glare(seed: int, pitch: float, peak: float) -> Layer:
    """One lamp or two, reflected out of focus in a spectacle lens over the eye, with a faint halo."""
    rng, canvas = np.random.default_rng([seed, 2]), Canvas.over(-18, -18, 18, 18, max(pitch, 0.05))
    spots = [
        _spot(rng, canvas, rng.normal(0, 3.0, 2).clip(-6, 6), rng.uniform(0.7, 2.2)) for _ in range(rng.integers(1, 3))
    ]
    glare = np.maximum.reduce(spots)
    return canvas.layer(peak * glare / glare.max())


def _ink(rng: Generator, canvas: Canvas) -> Array:
    """Dots or spokes, in a ring round a clear centre."""
    x, y = canvas.x - rng.normal(0, 0.2), canvas.y - rng.normal(0, 0.2)
    radius, angle, spacing = np.hypot(x, y), np.arctan2(y, x), rng.uniform(0.2, 0.9)
    spokes = np.cos(round(28 / spacing) * angle)
    patterns = (
        np.cos(math.tau * x / spacing) + np.cos(math.tau * y / spacing),
        spokes + np.cos(math.tau * radius / spacing),
        1.5 * spokes,
        1.3 * canvas.noise(rng, spacing / 2),
    )
    ink = step(patterns[rng.integers(len(patterns))] - rng.uniform(0, 1.1), 0.15)
    ragged = radius + rng.uniform(0, 0.4) * canvas.noise(rng, 0.6)
    ring = step(ragged - rng.uniform(2.4, 4.2), rng.uniform(0.03, 0.3)) * step(rng.uniform(5.3, 6.2) - radius, 0.05)
    return ink * ring


def paint_veil(rng: Generator, canvas: Canvas, is_near: bool) -> Veil:
    """A quarter of the eyes are behind spectacles, and one in eight behind loose hairs."""
    passed, (glare, solid) = np.ones(canvas.shape, np.float32), np.zeros((2, *canvas.shape), np.float32)
    if rng.random() < 0.25:
        solid, tone = _rim(rng, canvas), rng.choice([0.05, rng.uniform(0.05, 1.3)])
        passed, glare = 1 - solid, tone * solid + _glare(rng, canvas)
        if rng.random() < (0.8 if is_near else 0.15):
            glare = glare + _streaks(rng, canvas)
    if rng.random() < 0.12:
        controls = rng.normal(0, 6, (rng.integers(1, 7), 3, 2)) + np.array([[0, -14], [0, 0], [0, 10]])
        depth = canvas.hairs(controls, rng.uniform(0.05, 0.25, len(controls)))
        hairs = 1 - np.exp(-canvas.blur(depth, rng.uniform(0.03, 0.15)))
        passed, glare = passed * (1 - hairs), glare + rng.choice([0.05, rng.random()]) * hairs
        solid = np.maximum(solid, np.minimum(3 * hairs, 1))
    return Veil(passed, glare, solid)


def paint_border(rng: Generator, canvas: Canvas) -> Array:
    """The opacity of the housing round a wide-angle camera's window."""
    (x, y), radius = rng.normal(0, 4, 2), rng.uniform(14, 30)
    return step(np.hypot(canvas.x - x, (canvas.y - y) * rng.uniform(0.7, 1.1)) - radius, rng.uniform(0.05, 0.8))


def _rim(rng: Generator, canvas: Canvas) -> Array:
    (x, y), (width, height), power = rng.normal(0, (4, 4.5)), rng.uniform((19, 11), (28, 20)), rng.uniform(2, 4)
    outside = ((abs(canvas.x - x) / width) ** power + (abs(canvas.y - y) / height) ** power) ** (1 / power) - 1
    return step(rng.uniform(0.3, 2.0) - abs(outside * height), rng.uniform(0.04, 0.3))


def _glare(rng: Generator, canvas: Canvas) -> Array:
    """The lamps in the lens, large and out of focus, and the haze of dust and grease."""
    glare = rng.exponential(0.06) * np.exp(0.5 * canvas.noise(rng, rng.uniform(2, 10)))
    for _ in range(rng.integers(0, 4)):
        spot = _spot(rng, canvas, rng.normal(0, 6.5, 2), 0.25 + rng.exponential(0.9))
        glare = glare + rng.choice([rng.uniform(0.1, 0.5), 3, 3]) * spot
    x, y = rng.normal(0, 8, (2, rng.integers(1, 60)))
    return glare + canvas.blur(canvas.dots(x, y, rng.exponential(0.01, len(x))), 0.08)


def _spot(rng: Generator, canvas: Canvas, centre: Array, size: float) -> Array:
    power = rng.choice([2, 2, 6])
    across, down = abs(canvas.x - centre[0]) / size, abs(canvas.y - centre[1]) / (size * rng.lognormal(0, 0.35))
    distance = (across**power + down**power) ** (1 / power)
    return step(1 - distance, rng.uniform(0.02, 0.2)) + rng.uniform(0, 0.12) * bump(distance, 2)


def _streaks(rng: Generator, canvas: Canvas) -> Array:
    """Reflections between a headset's lens and the spectacles: beaded rays that fan out from near the eye."""
    centre, spacing, first = rng.normal((0, -2), 3.5), rng.uniform(0.25, 0.7), rng.uniform(0, math.tau)
    ink = np.zeros(canvas.shape, np.uint8)
    for angle in first + spacing * np.arange(rng.integers(3, int(math.tau / spacing))):
        start, peak = rng.uniform(1, 6), rng.uniform(7, 14)
        for aside in rng.normal(0, 0.025, rng.integers(1, 4)):
            reach = np.linspace(start, peak + 6, 14)
            points = centre + reach[:, None] * (math.cos(angle + aside), math.sin(angle + aside))
            points = (16 * (points - (canvas.left, canvas.top)) / canvas.pitch).astype(int).tolist()
            for near, far, grey in zip(points, points[1:], bump(reach - peak, 3.2), strict=False):
                grey *= rng.lognormal(0, 0.5)
                thickness = max(1, round((0.06 + 0.17 * grey) / canvas.pitch))
                cv2.line(ink, near, far, min(255, 150 * grey), thickness, cv2.LINE_AA, 4)
    return canvas.blur(ink / np.float32(255), rng.uniform(0.05, 0.14)) * rng.uniform(0.5, 3.0)
