"""The surface of the eyeball: the sclera, and the reflections on the cornea."""

import math

import numpy as np
from numpy.random import Generator

from limbal.eye.layer import Layer
from limbal.eye.textures.canvas import Canvas, bump, step
from limbal.eye.textures.lighting import Lamps

BURN = 3.0  # how many times brighter than white a lamp's image is, so that it stays white when blurred


def paint_sclera(rng: Generator, grey: float, limbus_radius: float) -> Layer:
    """A smooth sclera with faint vessels, which darkens towards the equator and where it thins into the cornea."""
    canvas = Canvas.over(-12.5, -12.5, 12.5, 12.5, 0.14)
    radius = np.hypot(canvas.x, canvas.y)
    heading = rng.uniform(0, math.tau, (30, 1)) + rng.normal(0, 0.13, (30, 3))
    reach = np.array([12.5, 10, 7.5]) + rng.normal(0, 0.6, (30, 3))
    courses = np.stack([reach * np.cos(heading), reach * np.sin(heading)], axis=-1)
    vessels = canvas.blur(canvas.hairs(courses, rng.uniform(0.05, 0.2, 30)), 0.1)
    shade = (
        1
        - rng.uniform(0.12, 0.35) * (radius / 12) ** 3
        - rng.uniform(0.02, 0.08) * bump(radius - 5.5, rng.uniform(0.5, 1.2))
    )
    shade *= 1 - rng.uniform(0.3, 0.42) * step(limbus_radius - 0.17 - radius, 0.14)
    mottle = 1 + rng.uniform(0.008, 0.025) * canvas.noise(rng, 1.4, 3.0) + 0.006 * canvas.noise(rng, 0.4)
    contact_lens = rng.choice([0] * 30 + [-0.08, 0.06]) * bump(radius - rng.uniform(6.7, 7.4), 0.12)
    return canvas.layer(grey * shade * (mottle - rng.uniform(0.02, 0.14) * vessels + contact_lens))


def paint_glints(rng: Generator, lamps: Lamps, gaze: float, pitch: float) -> Layer:
    """The images of the lamps, their glare, their ghosts in the lens, and at times a dim view of the nose or room."""
    canvas = Canvas.over(-5.0, -5.0, 5.0, 5.0, pitch)
    x, y = lamps.places.T[..., None]
    width, height = (max(size, 0.5 * pitch) for size in lamps.size)
    power = rng.uniform(0.8, 1.2, x.shape)

    def spots(spread: float, scale: float = 1.0) -> np.ndarray:
        return (power * bump(canvas.y.T - scale * y, spread * height)).T @ bump(canvas.x - scale * x, spread * width)

    cores = BURN * np.minimum((spots(1) * (1 + 0.2 * canvas.noise(rng, 0.13))) ** 2, 1)  # the tear film is not smooth
    glare = (rng.uniform(0.05, 0.14) * spots(2.2) + rng.uniform(0.005, 0.03) * spots(6)) / len(x) ** 0.3
    ghosts = rng.uniform(0, 0.1) * spots(0.5, -0.6) + rng.uniform(0, 0.04) * spots(0.8, 1.8)
    towards = math.copysign(1, gaze + rng.normal(0, 4))  # a turned cornea reaches only to that side
    side = bump(canvas.x - towards * rng.uniform(2.8, 4.2), 0.55) * bump(canvas.y - rng.normal(0, 0.8), 1.2)
    room = rng.choice([0.01, 0.05, 0.12]) * step(side * (1 + 0.4 * canvas.noise(rng, 0.5, 0.8)) - 0.6, 0.1)
    return canvas.layer((cores + glare + ghosts + room) * step(4.6 - np.hypot(canvas.x, canvas.y), 0.06))
