"""Hard eyes: squints, dark irises, bright pupils, rings that mimic a boundary, mascara and pale lashes."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.random import Generator

from limbal.eye.layer import Layer
from limbal.eye.sampling import Greys, Person, draw_anatomy, paint_person
from limbal.eye.scene import Anatomy
from limbal.eye.textures.canvas import Array, Canvas, bump, step
from limbal.eye.textures.face import Face
from limbal.eye.textures.hair import Lashes
from limbal.eye.textures.iris import ANGLES, DEPTH, paint_iris, ring_noise

STOCK = 96  # painted irises, from which any number are mixed in a tenth of the time


def draw_hard_anatomy(rng: Generator, opening: float) -> Anatomy:
    """An eye whose lids are `opening` millimetres apart. From below, a lower lid looks flat or even arched."""
    lower = min(rng.triangular(1.5, 5.2, 8.0), 0.5 * opening + rng.uniform(0.5, 4.5))
    if opening < 7 and rng.random() < 0.5:  # half a blink: the upper lid crosses the pupil
        lower = opening + rng.uniform(-1.0, 1.4)
    lower = max(lower, opening - 8.0)
    half_width, middle, tilt = rng.uniform(10.5, 14.5), rng.normal(0, 1.3), rng.normal(0, 0.09)
    corners = lower - rng.uniform(-1.2, 1.2 + 0.4 * opening)
    arch = np.array([middle**2 - half_width**2, -2 * middle, 1]) / (middle**2 - half_width**2)
    lids = (np.array([[lower - opening], [lower]]) - corners) * arch + (corners, tilt, 0)
    anatomy = draw_anatomy(rng, 4.5, 5.5)
    angle = np.linspace(0, 2 * np.pi, len(anatomy.pupil_shape), endpoint=False)
    oval = rng.exponential(0.012) * np.cos(2 * angle + rng.uniform(0, 2 * np.pi))
    return replace(
        anatomy,
        lids=torch.tensor(lids, dtype=torch.float32),
        limbus_aspect=min(1.0, rng.triangular(0.88, 0.98, 1.05)),
        limbus_softness=rng.triangular(0.03, 0.16, 0.32),
        iris_depth=rng.uniform(2.8, 4.2),
        pupil_softness=rng.uniform(0.015, 0.05),
        pupil_offset=anatomy.pupil_offset * rng.uniform(0.7, 1.5),
        pupil_shape=anatomy.pupil_shape + torch.tensor(oval, dtype=torch.float32),
    )


def draw_hard_greys(rng: Generator) -> Greys:
    """One iris in twelve is nearly as dark as its pupil, and one pupil in twenty is lit from behind."""
    iris = rng.uniform(0.2, 0.5)
    pupil = iris * rng.triangular(0.0, 0.15, 0.75)
    sclera = iris * np.exp(rng.triangular(-0.08, 0.3, 1.0))
    skin = sclera * np.exp(rng.triangular(-0.6, 0.2, 1.2))
    if rng.random() < 0.08:
        iris = sclera * rng.uniform(0.08, 0.35)
        pupil = iris * rng.uniform(0.3, 0.8)
    if rng.random() < 0.05:
        pupil = iris + sclera * rng.uniform(0.15, 1.0)
    return Greys(float(pupil), float(iris), float(sclera), float(skin))


def paint_hard_person(rng: Generator, anatomy: Anatomy, greys: Greys, canvas: Canvas) -> Person:
    person = paint_person(rng, anatomy, greys, canvas, mixed_iris(rng) * _zones(rng))
    return replace(person, sclera=_fit_sclera(rng, person.sclera, anatomy), face=_make_up(rng, person.face, greys))


@cache
def stock_iris(number: int) -> Array:
    return paint_iris(np.random.default_rng([number, STOCK]))


def mixed_iris(rng: Generator) -> Array:
    """A new iris from two of the stock and some blotches, at any contrast."""
    first, second = (
        np.roll(np.log(stock_iris(int(number))), rng.integers(ANGLES), axis=1)[:, :: rng.choice([-1, 1])]
        for number in rng.integers(STOCK, size=2)
    )
    rings, share = first.mean(1, keepdims=True), rng.uniform(0, 1.2)
    blotches = rng.exponential(0.025) * ring_noise(rng, int(rng.integers(3, 12)), int(rng.integers(15, 70)))
    texture = np.cos(share) * (first - rings) + np.sin(share) * (second - second.mean(1, keepdims=True)) + blotches
    return np.exp(rings * rng.uniform(0.2, 1.2) + rng.lognormal(-0.1, 0.4) * texture).astype(np.float32)


def _zones(rng: Generator) -> Array:
    """Rings that could be taken for a boundary: a dark rim, a pupillary zone of another tone, a pale ruff, an arcus."""
    depth = DEPTH + 0.02 * ring_noise(rng, 1, 7)
    rim = -rng.uniform(0, 0.55) * step(depth - rng.uniform(0.65, 0.95), rng.uniform(0.03, 0.14))
    inner = rng.laplace(0.03, 0.12) * step(rng.uniform(0.15, 0.65) - depth, rng.uniform(0.015, 0.1))
    ruff = (rng.random() < 0.1) * rng.uniform(0.2, 0.8) * bump(DEPTH - 0.015, 0.015)
    arcus = (rng.random() < 0.06) * rng.uniform(0.1, 0.4) * bump(depth - rng.uniform(0.8, 0.92), 0.05)
    return np.exp(rim + inner + ruff + arcus).astype(np.float32)


def _fit_sclera(rng: Generator, sclera: Layer, anatomy: Anatomy) -> Layer:
    """To the limbus's shape, with uneven patches and at times the edge of a clear contact lens."""
    canvas = Canvas(sclera.left, sclera.top, sclera.pitch, (len(sclera.pixels),) * 2)
    beyond = np.hypot(canvas.x, canvas.y) - float(anatomy.limbus_radius)
    edge = (rng.random() < 0.15) * rng.normal(0, 0.15) * bump(beyond - rng.uniform(0.5, 1.6), rng.uniform(0.08, 0.2))
    shade = rng.exponential(0.04) * canvas.noise(rng, 3.5) - rng.exponential(0.2) * (beyond.clip(0) / 6) ** 2 + edge
    pixels, aspect = sclera.pixels * canvas.layer(np.exp(shade)).pixels, anatomy.limbus_aspect
    return Layer(pixels, sclera.left, sclera.top * aspect, sclera.pitch, sclera.pitch * aspect)


def _make_up(rng: Generator, face: Face, greys: Greys) -> Face:
    """Other lashes and lid margins. Without mascara, lashes can be as pale as the skin in near infrared."""
    has_mascara = rng.random() < 0.2
    grey = rng.uniform(0.01, 0.08) if has_mascara or rng.random() < 0.4 else greys.skin * rng.uniform(0.15, 0.9)
    margin = rng.uniform(0, 1.4) * (rng.random() < 0.5)  # how much of the upper lid's underside shows
    upper = restyled(rng, face.lashes[0], has_mascara, -1, margin)
    lower = restyled(rng, face.lashes[1], has_mascara, 1, rng.uniform(-0.3, 0.8))
    near, (above, below) = face.near, face.fissure.distances(face.near)
    uneven = 1 + 0.4 * near.noise(rng, 4.0)
    bands = rng.normal(-0.15, 0.25) * step(margin + 0.4 - above, rng.uniform(0.05, 0.5)) * step(above - below, 0.4)
    bands += rng.normal(0.05, 0.2) * step(rng.uniform(0.5, 4) - below, rng.uniform(0.1, 1)) * step(below - above, 0.4)
    if has_mascara:
        clots = step(near.noise(rng, 0.3) + rng.uniform(-0.5, 1.5), 0.3) * step(
            1 - abs(face.fissure.along(near.x)), 0.1
        )
        bands -= rng.uniform(0, 2) * clots * bump(above - margin - 0.6, rng.uniform(0.2, 0.6))
    skin = face.skin.copy()
    skin[face.window] *= np.exp(bands * uneven * step(1.15 - abs(face.fissure.along(near.x)), 0.1))
    return replace(face, skin=skin, sheen=face.sheen * rng.uniform(0, 1.3), lashes=(upper, lower), lash_grey=grey)


def restyled(rng: Generator, fringe: Lashes, has_mascara: bool, outwards: int, shift: float) -> Lashes:
    """Longer or shorter, curled away from the eye or drooping over it, and with mascara thick and clumped."""
    roots = fringe.controls[:, :1]
    hairs = (fringe.controls - roots) * rng.uniform(0.6, 1.5)
    hairs[..., 1] += hairs[..., 2] * rng.choice([0, rng.uniform(-0.4, 0.8)]) * outwards
    widths = fringe.widths * rng.uniform(0.4, 1.3)
    if has_mascara:
        leaders = np.maximum.accumulate(np.arange(len(roots)) * (rng.random(len(roots)) < rng.uniform(0.1, 0.4)))
        hairs += np.array([0, 0.6, 0.95])[:, None] * ((roots + hairs)[leaders] - roots - hairs)
        widths = fringe.widths * rng.uniform(1.2, 3.0)
    return Lashes(roots + hairs + (0, outwards * shift, 0), widths)
