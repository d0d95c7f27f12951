"""Lamps in any place, and their images in the cornea: a headset's ring lies right across the iris."""

import math

import numpy as np
from numpy.random import Generator

from limbal.eye.layer import Layer
from limbal.eye.looks import ring_of
from limbal.eye.textures.canvas import Array, Canvas, bump, step
from limbal.eye.textures.lighting import Lamps
from limbal.eye.textures.surface import BURN

REACH = 8.0  # millimetres from the cornea's centre of curvature
CORNEA = 4.6  # beyond this a lamp is mirrored by the rough sclera, and its image breaks up


def draw_lamps(rng: Generator, is_near: bool) -> Lamps:
    """One to four lamps or a ring of them. Those of a near camera surround the eye, and the lids shade some."""
    size = rng.uniform(0.05, 0.13) if is_near else rng.uniform(0.06, 0.25)
    if is_near and rng.random() < 0.8:
        places = np.array(ring_of(int(rng.integers(6, 21)), rng.uniform(2.0, 4.2))) * rng.uniform(0.85, 1.1, 2)
        places = places[places[:, 1] >= min(rng.uniform(-8, 1), places[:, 1].max())] + rng.normal(0, (0.5, 0.9))
    elif rng.random() < 0.25:
        places = np.array(ring_of(int(rng.integers(4, 13)), rng.uniform(0.6, 1.6))) + rng.normal(0, 0.4, 2)
    else:
        places = rng.normal(0, (0.9, 0.5), (rng.integers(1, 5), 2)) * (1 + is_near) + rng.normal(0, 0.4, 2)
    return Lamps(places, (size, size * rng.uniform(1, 1.8)))


def paint_reflections(rng: Generator, lamps: Lamps, pitch: float) -> Layer:
    """Each lamp's image with its halo and spikes, and at times the dim image of a window, a screen or the lashes."""
    canvas = Canvas.over(-REACH, -REACH, REACH, REACH, pitch)
    opacity = np.zeros(canvas.shape, np.float32)
    width, height = (max(size, 0.5 * pitch) for size in lamps.size)
    power, halo, spikes = BURN * rng.uniform(0.3, 1.3), rng.uniform(0, 0.15), rng.exponential(0.06)
    for x, y in lamps.places.tolist():
        part, window = canvas.part(x - 1.6, y - 1.6, x + 1.6, y + 1.6)
        out = math.hypot(x, y)
        slant = 0.15 * x * math.copysign(1, y) + rng.normal(0, 0.1)
        across, down = part.x - x - slant * (part.y - y), part.y - y
        swell = rng.lognormal(0, 0.15) * (1 + 0.03 * out**2)
        distance = np.hypot(across / width, down / (height * swell))
        core = np.minimum(bump(distance, 1) ** 2 * 1.5, 1)
        if out > CORNEA * rng.uniform(0.9, 1.2):
            core = step(part.noise(rng, 0.16) - 2.4 + 3 * bump(np.hypot(across, down), rng.uniform(0.2, 0.6)), 0.1)
        opacity[window] += power * core + halo * bump(distance, 2.2) + spikes * bump(across, width) * bump(down, 0.5)
    if rng.random() < 0.25:
        opacity += _room(rng, canvas)
    return canvas.layer(opacity * step(REACH - 0.4 - np.hypot(canvas.x, canvas.y), 0.06))


def _room(rng: Generator, canvas: Canvas) -> Array:
    (x, y), (width, height) = rng.normal(0, 2.2, 2), rng.uniform(0.3, 1.8, 2)
    inside = 1 - np.maximum(abs(canvas.x - x) / width, abs(canvas.y - y - 0.1 * canvas.x**2) / height)
    stripes = 1 + rng.uniform(0, 0.6) * canvas.noise(rng, rng.uniform(0.15, 1), rng.uniform(0.5, 2)).clip(-1.5, 1.5)
    on_cornea = step(CORNEA - np.hypot(canvas.x, canvas.y), 0.2)
    return rng.exponential(0.07) * step(inside, rng.uniform(0.03, 0.25)) * stripes * on_cornea
