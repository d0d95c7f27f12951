"""The surface of the eyeball: the sclera, and the reflections on the cornea."""

import math

import numpy as np
from numpy.random import Generator

from limbal.eye.layer import Layer
from limbal.eye.textures.canvas import Canvas, bump, step


def paint_sclera(rng: Generator, grey: float) -> Layer:
    """A smooth sclera with faint vessels, which darkens towards the limbus and the equator."""
    canvas = Canvas(-12.5, -12.5, 12.5, 12.5, 0.16)
    radius = np.hypot(canvas.x, canvas.y)
    heading = rng.uniform(0, math.tau, (14, 1)) + rng.normal(0, 0.15, (14, 3))
    reach = np.array([12.5, 10, 7.5]) + rng.normal(0, 0.6, (14, 3))
    vessels = canvas.hairs(np.stack([reach * np.cos(heading), reach * np.sin(heading)], axis=-1), 0.15)
    shade = (
        1 - rng.uniform(0, 0.4) * (radius / 12) ** 3 - rng.uniform(0, 0.15) * bump(radius - 5.5, rng.uniform(0.5, 2))
    )
    mottle = 1 + rng.uniform(0.005, 0.035) * canvas.noise(rng, 1.2, 3.0) - rng.uniform(0, 0.15) * vessels
    contact_lens = rng.choice([0] * 8 + [-0.15, 0.1]) * bump(radius - rng.uniform(6.7, 7.4), 0.14)
    return canvas.layer(grey * shade * (mottle + contact_lens))


def paint_glints(rng: Generator, pitch: float) -> Layer:
    """The images of one to three lamps or of a ring of them, their glare, and at times a dim view of the room."""
    canvas = Canvas(-5.0, -5.0, 5.0, 5.0, pitch)
    centre = rng.normal(0, 0.6, 2)
    if rng.random() < 0.25:
        heading = np.linspace(0, math.tau, rng.integers(6, 13), endpoint=False) + rng.uniform(0, 1)
        lamps = centre + rng.uniform(0.6, 1.3) * np.stack([np.cos(heading), np.sin(heading)], axis=1)
    else:
        lamps = centre + rng.normal(0, (0.8, 0.5), (rng.integers(1, 4), 2))
    size, stretch = rng.uniform(0.06, 0.2), rng.uniform(1, 1.5)
    spots = np.zeros(canvas.shape, np.float32)
    for x, y in lamps.tolist():
        spots += bump(canvas.x - x, size) * bump(canvas.y - y, size * stretch)
    glare = rng.uniform(0, 0.35) * canvas.blur(spots, 0.3)
    specks = rng.choice([0, 0, 0.3]) * step(canvas.noise(rng, 0.22) - 2, 0.15) * canvas.blur(spots, 0.7) * 6
    room = rng.choice([0, 0, 0.05, 0.14]) * step(canvas.noise(rng, 1.8) - 0.8, 0.2)
    fade = step(4.2 - np.hypot(canvas.x, canvas.y), 0.1)
    return canvas.layer(np.minimum(rng.uniform(1.2, 4) * spots**1.5 + glare + specks + room, 1) * fade)
