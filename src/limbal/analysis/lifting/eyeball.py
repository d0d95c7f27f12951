"""The pupil, iris and sclera of a photograph, with whatever hides them filled in."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.lifting.filling import (
    Array,
    borrowed_grain,
    mix,
    push_pull_inpaint,
    quilt,
    ramp,
    ring_greys,
    robust_deviation,
)
from limbal.analysis.lifting.window import Window
from limbal.eye import optics
from limbal.eye.layer import Layer
from limbal.eye.render import cornea_centre
from limbal.eye.scene import Scene, Textures
from limbal.eye.tissue import DEEPEST, Annulus


def take_eyeball(window: Window, scene: Scene) -> tuple[Textures, Textures]:
    """The scene's textures with its eyeball taken from the window, and with 1 wherever that had to be invented."""
    pixels, clear, past_pupil = window.pixels, window.clear, window.past_pupil
    pupil = _whole_pupil(window) / window.light
    rim = window.inside / float(scene.anatomy.limbus_softness)
    core, level = ramp(rim, 1, 3), max(1, round(math.log2(0.5 / window.frame.pitch)))

    # The render blends the iris into the pupil and into the sclera by logistic shares, which are divided out here.
    iris = pupil + (pixels - pupil) * (1 + np.exp(-np.clip(past_pupil, 1, 30)))
    known = clear * core * ramp(past_pupil, 1.5, 2.5)
    greys = ring_greys(iris, known, window.depth, level)
    centre = np.unravel_index(past_pupil.argmin(), pixels.shape)[::-1]
    iris = mix(greys * (1 + borrowed_grain(iris / greys - 1, known, centre)), iris, clear * core)
    sclera = iris + (pixels - iris) * (core < 1) * (1 + np.exp(np.clip(rim, -30, 3)))
    greys = ring_greys(sclera, clear * (1 - core), np.minimum(0.5 - window.inside / 3, 0.75), level)
    sclera = mix(mix(greys + 0.8 * window.grain, iris, core), sclera, clear)

    on_iris = _to_tissue(window.layer(np.stack([iris, 1 - clear * ramp(rim, -1, 0)])), scene)
    on_sclera = _to_sclera(window.layer(np.stack([sclera, 1 - clear])), scene)
    taken, invented = (
        replace(scene.textures, iris=on_iris[channel], sclera=replace(on_sclera, pixels=on_sclera.pixels[channel]))
        for channel in range(2)
    )
    return replace(taken, pupil=window.layer(pupil, cornea_centre(scene.anatomy, optics.pose(scene.state)))), invented


def _whole_pupil(window: Window) -> Array:
    """The pupil less its reflections, carried on outwards with its own grey and grain, for when it widens."""
    pixels = window.pixels * window.light  # The lamps' shading does not show in it.
    inner = (window.past_pupil < -5) & (window.clear > 0.9)
    if inner.sum() < 9:
        return np.full_like(pixels, np.quantile(pixels, 0.02))
    grey = np.median(pixels[inner])
    bound = 4 * robust_deviation(pixels[inner] - grey) + 1.5 / 255
    known = (inner & (np.abs(pixels - grey) < bound)).astype(np.float32)
    shading = push_pull_inpaint(pixels, known, smoothing=2)
    grain = pixels - shading
    return shading + mix(quilt(grain, known, pixels.shape), grain, known)


def _to_tissue(seen: Layer, scene: Scene) -> Tensor:
    """Carry channels from the view plane to the iris's tissue coordinates."""
    anatomy, annulus = scene.anatomy, Annulus.of(scene.anatomy, scene.state.pupil_ratio)
    rows = 2 * math.ceil(DEEPEST * float(annulus.root_radius - annulus.pupil_radius) / seen.pitch + 4)
    angles = 2 * math.ceil(math.pi * anatomy.limbus_radius / seen.pitch)
    depth, turn = torch.linspace(0, DEEPEST, rows)[:, None], torch.arange(angles)[None] / angles
    # The blurred margin holds no texture of its own, so it repeats the tissue just outside it.
    x, y = annulus.from_tissue(depth, turn, clearance=2 * anatomy.pupil_softness)
    coarse = torch.stack(torch.meshgrid(*[torch.linspace(-7.5, 7.5, 51)] * 2, indexing="xy"))
    x, y = Layer(optics.project(anatomy, optics.pose(scene.state), coarse), -7.5, -7.5, 0.3).at(x, y, "bilinear")
    return seen.at(x, y)


def _to_sclera(seen: Layer, scene: Scene) -> Layer:
    half = seen.pixels.shape[-1] // 2
    steps = torch.arange(-half, half) * seen.pitch
    x, y = optics.project_sclera(scene.anatomy, optics.pose(scene.state), steps[None], steps[:, None])
    return Layer(seen.at(x, y), float(steps[0]), float(steps[0]), seen.pitch)
