"""Labelled views of the hard world, before any sensor has degraded them."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from limbal.analysis.network import CROP_REACH, CROP_SIZE
from limbal.eye.hard.lookalikes import paint_clutter, paint_discs
from limbal.eye.hard.people import draw_hard_anatomy, draw_hard_greys
from limbal.eye.hard.scenes import Foreground, draw_hard_state, facing, paint_hard
from limbal.eye.lids import following
from limbal.eye.render import light, regions
from limbal.eye.sampling import Greys, draw_eye, paint
from limbal.eye.scene import Camera, Scene, State

VIEW_SIZE = CROP_SIZE + 32  # with room to shift and zoom
RENDER_SIZE = 256
LEAST_PUPIL = 0.05  # the share of a pupil that must show for its eye to count as open


class View(NamedTuple):
    image: np.ndarray  # float16 (1, VIEW_SIZE, VIEW_SIZE), neither exposed nor clipped yet
    labels: np.ndarray  # uint8 (6, VIEW_SIZE, VIEW_SIZE), in the order of `Channel`
    gaze: np.ndarray  # (2,)
    is_crop: bool = False  # a close crop round an open eye's iris
    is_near: bool = False  # through a wide-angle camera close to the eye
    is_ordinary: bool = False  # of an eye and a camera like those of `sample`


def numbered_view(seed: int, number: int) -> View:
    return draw_view(np.random.default_rng([seed, number]))


def draw_view(rng: Generator) -> View:
    """A crop, a crop that missed, or a whole frame. Some show no iris, but a closed eye, skin or no face at all."""
    kind = rng.choice(["hard", "ordinary", "skin", "other"], p=[0.74, 0.19, 0.02, 0.05])
    framing, radius = rng.choice(["crop", "miss", "frame"], p=[0.6, 0.13, 0.27]), CROP_SIZE / 2 / CROP_REACH
    if framing == "crop":
        radius, offset = radius * rng.lognormal(0, 0.07), rng.normal(0, 2, 2)
    elif framing == "miss":  # or the network would find an iris that fills any crop, and confirm every wrong guess
        radius = radius * rng.choice([rng.uniform(0.4, 0.85), rng.uniform(1.15, 1.7), rng.uniform(1.7, 3.3)])
        offset = rng.normal(0, 0.15 * radius, 2)
    else:
        radius, offset = 9 * 7 ** rng.beta(1.3, 2.0), rng.triangular(-70, 0, 70, 2)
    x, y = VIEW_SIZE / 2 + offset
    if kind == "other":
        radius = min(radius, 70)
        image = paint_discs(rng, VIEW_SIZE, x, y, radius) if rng.random() < 0.7 else paint_clutter(rng, VIEW_SIZE)
        return View(image[None].astype(np.float16), np.zeros((6, *image.shape), np.uint8), np.zeros(2, np.float32))
    if kind == "skin":
        y = VIEW_SIZE / 2 + rng.choice([-1, 1]) * (VIEW_SIZE / 2 + radius * rng.uniform(0.8, 2))
    is_near, zoom = kind != "ordinary" and rng.random() < 0.4, RENDER_SIZE / VIEW_SIZE
    camera = Camera(RENDER_SIZE, RENDER_SIZE, float(zoom * x), float(zoom * y), float(zoom * radius))
    scene, greys = _ordinary(rng, camera) if kind == "ordinary" else draw_hard_scene(rng, camera, is_near)
    front = Foreground.none(camera) if kind == "ordinary" else Foreground.draw(rng, scene.camera, greys.skin, is_near)

    parts = regions(scene)
    pupil, iris, below, above = (part.numpy() for part in vars(parts).values())
    is_open = bool((pupil * below * above).sum() > LEAST_PUPIL * pupil.sum() + 1e-3)
    maps = pupil * is_open, iris * is_open, below, above, *front.occluders(scene, below * above, greys.iris)
    stack = front.passed * light(scene).numpy() + front.added, *maps
    layers = np.stack([cv2.resize(layer, (VIEW_SIZE, VIEW_SIZE), interpolation=cv2.INTER_AREA) for layer in stack])
    if framing == "frame" and rng.random() < 0.3:
        _add_other_eye(layers, round(x + radius * rng.uniform(2.5, 5.5)))
    gaze = np.array([scene.state.gaze, scene.state.gaze_vertical], np.float32)
    labels = (255 * layers[1:]).round().astype(np.uint8)
    return View(
        layers[:1].astype(np.float16), labels, gaze, bool(framing == "crop") and is_open, is_near, kind == "ordinary"
    )


def draw_hard_scene(rng: Generator, camera: Camera, is_near: bool, narrowest: float = 0.0) -> tuple[Scene, Greys]:
    """Any hard eye whose lids are at least `narrowest` millimetres apart. The camera's scale is pixels a radius."""
    opening = rng.choice([rng.triangular(4, 9, 15), rng.uniform(1.5, 7), rng.uniform(0.02, 1.5)], p=[0.66, 0.3, 0.04])
    anatomy, greys = draw_hard_anatomy(rng, max(opening, narrowest)), draw_hard_greys(rng)
    state = draw_hard_state(rng, is_near)
    camera = facing(rng, replace(camera, scale=camera.scale / anatomy.limbus_radius), state)
    return paint_hard(rng, rng, anatomy, state, camera, greys, is_near), greys


def _ordinary(rng: Generator, camera: Camera) -> tuple[Scene, Greys]:
    (anatomy, greys), moved = draw_eye(rng), rng.random() < 0.5
    across = rng.choice([0, rng.normal(0, 12), rng.uniform(-65, 65)], p=[0.2, 0.35, 0.45])
    up = rng.choice([0, rng.normal(0, 15)], p=[0.6, 0.4]).clip(-40, 40)
    state = State(rng.triangular(12, 40, 89), float(across), float(up), rng.normal(0, 5), rng.normal(-0.3, 0.8))
    camera = following(replace(camera, scale=camera.scale / anatomy.limbus_radius), across, up, moved)
    return paint(rng, rng, anatomy, state, camera, greys), greys


def _add_other_eye(layers: np.ndarray, nose: int) -> None:
    """Mirror a frame about a column."""
    if 0 < nose < VIEW_SIZE:
        layers[..., nose:] = layers[..., np.abs(2 * nose - 1 - np.arange(nose, VIEW_SIZE))]
