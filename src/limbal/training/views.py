"""Labelled views of simulated eyes, drawn far more widely than any one sensor would see them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator

from limbal.analysis.network import CROP_REACH, CROP_SIZE
from limbal.eye import lids
from limbal.eye.render import glints, light, regions, view_plane
from limbal.eye.sampling import Greys, draw_anatomy, paint
from limbal.eye.scene import Anatomy, Camera, State

VIEW_SIZE = CROP_SIZE + 16  # with room to shift
SUPERSAMPLING = 1.5


@dataclass(frozen=True)
class View:
    image: np.ndarray  # float16 (VIEW_SIZE, VIEW_SIZE), neither exposed nor clipped yet
    labels: np.ndarray  # uint8 (6, VIEW_SIZE, VIEW_SIZE), in the order of `Channel`
    gaze: tuple[float, float]
    is_crop: bool  # a close crop round the iris, not a whole frame


def draw_view(rng: Generator) -> View:
    """A crop or a whole frame. One in fourteen shows no iris: a closed eye, skin, or no face at all."""
    kind = rng.choice(["crop", "frame", "closed", "skin", "other"], p=[0.66, 0.27, 0.03, 0.015, 0.025])
    if kind == "other":
        return View(_pattern(rng), np.zeros((6, VIEW_SIZE, VIEW_SIZE), np.uint8), (0.0, 0.0), False)
    anatomy, state = draw_wide_anatomy(rng), draw_wide_state(rng)
    if kind == "closed":
        height = rng.uniform(0, 4)
        anatomy = replace(anatomy, lids=torch.tensor([[height, 0, -0.012], [height + 0.05, 0, -0.0123]]))
    camera = _camera(rng, anatomy, state, kind == "crop")
    if kind == "skin":
        camera = replace(camera, y=camera.height + 8 * camera.scale if rng.random() < 0.5 else -8 * camera.scale)
    scene, lashes = paint(rng, rng, anatomy, state, camera, draw_wide_greys(rng))

    x, y = view_plane(camera)
    parts = regions(scene)
    between = parts.below_upper_lid * parts.above_lower_lid
    shown = float((parts.iris * between).sum() > 0.1 * parts.iris.sum())
    lash = lashes.at(*lids.face_at_rest(scene, x, y), "bilinear")
    maps = parts.pupil * shown, parts.iris * shown, parts.below_upper_lid, parts.above_lower_lid
    stack = torch.stack([light(scene), *maps, lash, glints(scene, x, y) * between])
    image, *labels = F.interpolate(stack[None], VIEW_SIZE, mode="bilinear", antialias=True)[0].numpy()
    labels[4] = cv2.GaussianBlur(labels[4], (0, 0), 0.6) * 4 - 0.2
    labels[5] = cv2.dilate(labels[5], np.ones((3, 3))) * 8 - 1.2
    packed = (255 * np.clip(labels, 0, 1)).round().astype(np.uint8)
    return View(image.astype(np.float16), packed, (float(state.gaze), float(state.gaze_vertical)), kind == "crop")


def draw_wide_anatomy(rng: Generator, narrowest: float = 0.3) -> Anatomy:
    anatomy = draw_anatomy(rng, upper_lid=rng.triangular(narrowest, 4, 7.5), lower_lid=rng.triangular(2.5, 5.0, 7.5))
    return replace(
        anatomy,
        limbus_softness=rng.uniform(0.04, 0.26),
        iris_depth=rng.uniform(3.0, 4.3),
        pupil_softness=rng.uniform(0.015, 0.06),
    )


def draw_wide_state(rng: Generator) -> State:
    """Two in five look at the camera, and the rest up to 65° aside or 38° up or down."""
    level, tilted = (rng.uniform(-65, 65), rng.normal(0, 4)), (rng.normal(0, 25), rng.uniform(-38, 38))
    gaze = rng.choice(np.array([rng.normal(0, 4, 2), level, tilted]), p=[0.4, 0.38, 0.22]).clip(-65, 65)
    return State(rng.triangular(12, 38, 80), float(gaze[0]), float(gaze[1]), rng.normal(0, 9))


def draw_wide_greys(rng: Generator, palest_pupil: float = 0.65) -> Greys:
    iris = rng.uniform(0.2, 0.6)
    return Greys(
        pupil=iris * rng.triangular(0.0, 0.1, palest_pupil),
        iris=iris,
        sclera=iris * float(np.exp(rng.triangular(-0.08, 0.15, 1.0))),
        skin=iris * float(np.exp(rng.triangular(-0.25, 0.3, 1.1))),
    )


def _camera(rng: Generator, anatomy: Anatomy, state: State, is_crop: bool) -> Camera:
    if is_crop:
        radius = CROP_SIZE / 2 / CROP_REACH * np.exp(rng.normal(0, 0.06))
        x, y = rng.normal(0, 1.5, 2)
    else:
        radius = np.exp(rng.uniform(np.log(8), np.log(66)))
        x, y = rng.triangular(-75, 0, 75, 2)
    size = round(VIEW_SIZE * SUPERSAMPLING)
    moved = rng.choice([0.0, 1.0, 1.0, rng.random()])  # the share of the gaze that comes from the camera's place
    return Camera(
        height=size,
        width=size,
        x=float(size / 2 + SUPERSAMPLING * x),
        y=float(size / 2 + SUPERSAMPLING * y),
        scale=float(SUPERSAMPLING * radius / anatomy.limbus_radius),
        face=float(moved * state.gaze + rng.normal(0, 4)),
        face_vertical=float(max(moved, lids.FOLLOWING) * state.gaze_vertical),
    )


def _pattern(rng: Generator) -> np.ndarray:
    """Noise at a few scales, with edges and strokes, but no eye."""
    image = np.full((VIEW_SIZE, VIEW_SIZE), 0.5, np.float32)
    for cells in rng.choice([2, 4, 8, 16, 40, VIEW_SIZE], rng.integers(0, 4)):
        noise = rng.standard_normal((cells, cells), dtype=np.float32)
        image += rng.uniform(0, 0.2) * cv2.resize(noise, image.shape, interpolation=cv2.INTER_CUBIC)
    for _ in range(rng.integers(0, 6)):
        cv2.fillPoly(image, [rng.integers(-40, VIEW_SIZE + 40, (rng.integers(2, 6), 2), np.int32)], rng.random())
    return image.astype(np.float16)
