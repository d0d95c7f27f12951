"""Captures of the hard world with the iris left blank, so that any texture can be put into any of them.

Light is linear in the texture, so one render serves for many identities, and strangers can share everything but it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from limbal.eye import optics
from limbal.eye.hard.overlays import paint_overlay
from limbal.eye.hard.people import mixed_iris
from limbal.eye.hard.scenes import Foreground
from limbal.eye.render import light, regions, view_plane
from limbal.eye.scene import Camera
from limbal.eye.textures.iris import paint_iris
from limbal.eye.tissue import Annulus
from limbal.training.views import draw_hard_scene

PLATE_SIZE = 224
KNOT_DEPTHS, KNOT_ANGLES = torch.linspace(-0.25, 1.25, 13), 64
LEAST_CLEAR = 0.25  # the share of an iris that must show


class Plate(NamedTuple):
    layers: np.ndarray  # float16 (6, H, W): light without the iris, the iris's own, opening, lashes, glints, an overlay
    tissue: np.ndarray  # (2, H, W): the depth and turn that each pixel shows
    knots: np.ndarray  # (2, depths, angles + 1): where the image shows a grid of tissue, in pixels from its middle
    texture: np.ndarray  # float16 (1, rows, angles): the logarithm of some iris, less that of each ring's mean


def numbered_plate(seed: int, number: int) -> Plate:
    rng = np.random.default_rng([seed, number, 5])
    while True:
        radius, is_near, middle = rng.uniform(85, 102), rng.random() < 0.45, (PLATE_SIZE - 1) / 2
        scene, greys = draw_hard_scene(rng, Camera(PLATE_SIZE, PLATE_SIZE, middle, middle, radius), is_near, 5.0)
        parts, front = regions(scene), Foreground.draw(rng, scene.camera, greys.skin, is_near)
        opening, annulus = (parts.below_upper_lid * parts.above_lower_lid).numpy(), (parts.iris - parts.pupil).numpy()
        dark, bright = front.occluders(scene, opening, greys.iris)
        clear = (annulus * opening * (1 - dark) * (1 - bright)).sum() / annulus.sum()
        if clear > LEAST_CLEAR and scene.state.pupil_ratio < 75 and scene.textures.contact_lens is None:
            break
    rings = scene.textures.iris.mean(1, keepdim=True).expand_as(scene.textures.iris)
    without, whole = (
        front.passed * light(replace(scene, textures=replace(scene.textures, iris=iris))).numpy() + front.added
        for iris in (0 * rings, rings)
    )
    layers = np.stack([without, whole - without, opening, dark, bright, paint_overlay(rng, PLATE_SIZE, radius)])

    pose, iris = optics.pose(scene.state), Annulus.of(scene.anatomy, scene.state.pupil_ratio)
    depth, turn, _ = iris.to_tissue(optics.trace(scene.anatomy, pose, *view_plane(scene.camera)).iris)
    points = iris.from_tissue(KNOT_DEPTHS[:, None], torch.linspace(0, 1, KNOT_ANGLES + 1)[None], clearance=-1.0)
    knots = scene.camera.scale * optics.project(scene.anatomy, pose, points)
    texture = np.log(paint_iris(rng) if rng.random() < 0.5 else mixed_iris(rng))
    texture = (texture - texture.mean(1, keepdims=True))[None].astype(np.float16)
    return Plate(layers.astype(np.float16), torch.stack([depth, turn]).numpy(), knots.numpy(), texture)
