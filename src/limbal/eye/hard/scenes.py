"""Whole hard scenes, and the light that reaches a camera from one, with what hides the eye."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from limbal.eye.hard.eyewear import paint_border, paint_printed_lens, paint_veil
from limbal.eye.hard.lookalikes import paint_clutter
from limbal.eye.hard.people import paint_hard_person
from limbal.eye.hard.reflections import draw_lamps, paint_reflections
from limbal.eye.render import glints, lashes, view_plane
from limbal.eye.sampling import Greys, canvas_seen, light_person
from limbal.eye.scene import Anatomy, Camera, Scene, State
from limbal.eye.textures.canvas import Array, Canvas


def draw_hard_state(rng: Generator, is_near: bool) -> State:
    """Any pupil and roll, and a gaze up to 65° aside or 45° up or down. A near camera mostly looks from below."""
    level, tilted = (rng.uniform(-65, 65), rng.normal(0, 4)), (rng.normal(0, 22), rng.uniform(-40, 40))
    gaze = rng.choice(np.array([rng.normal(0, 5, 2), level, tilted]), p=[0.42, 0.38, 0.2])
    if is_near:
        gaze = rng.normal((0, 14), (18, 16))
    roll = rng.choice([rng.normal(0, 9), rng.uniform(-50, 50), rng.uniform(-180, 180)], p=[0.83, 0.12, 0.05])
    ratio = rng.triangular(12, 33, 75) if rng.random() < 0.9 else rng.uniform(60, 89)
    across, up = gaze.clip((-65, -45), (65, 45)).tolist()
    return State(ratio, across, up, float(roll))


def facing(rng: Generator, camera: Camera, state: State) -> Camera:
    """The camera, with none, some or all of the gaze coming from its place and the rest from the eye's turn."""
    moved = rng.choice([0.0, 1.0, rng.random()])
    up = max(moved, rng.uniform(0.55, 1.0)) * state.gaze_vertical
    return replace(camera, face=float(moved * state.gaze + rng.normal(0, 3)), face_vertical=float(up))


def paint_hard(
    person: Generator, moment: Generator, anatomy: Anatomy, state: State, camera: Camera, greys: Greys, is_near: bool
) -> Scene:
    """What the camera sees of a hard eye. A near camera's lamps are near too, so they light the eyeball unevenly."""
    canvas, lamps = canvas_seen(state, camera), draw_lamps(moment, is_near)
    painted = paint_hard_person(person, anatomy, greys, canvas)
    shrunk = replace(lamps, places=lamps.places / (1 + 2 * is_near))  # for the skin, which faces them from further off
    scene = light_person(painted, moment, state, camera, shrunk)
    coarse, (across, down) = canvas.coarse, moment.normal((0, 0.01), (0.03 if is_near else 0.012, 0.015))
    shade = across * coarse.x.clip(-12, 12) + down * coarse.y.clip(-8, 8)
    shade = shade + moment.exponential(0.06) * coarse.noise(moment, 7.0)
    scene.textures.face.pixels[0] *= canvas.layer(canvas.enlarge(np.exp(shade).astype(np.float32))).pixels
    lens = paint_printed_lens(person, canvas.pitch) if person.random() < 0.05 else None
    textures = replace(scene.textures, glints=paint_reflections(moment, lamps, canvas.pitch), contact_lens=lens)
    return replace(scene, textures=textures)


class Occluders(NamedTuple):
    """Opacities over an image, from 0 to 1."""

    dark: Array  # lashes, hairs, rims and the camera's housing
    bright: Array  # glints and glare


@dataclass(frozen=True)
class Foreground:
    """All that lies in front of a scene's face. Its light becomes `passed` × light + `added`."""

    passed: Array
    added: Array
    solid: Array

    @classmethod
    def none(cls, camera: Camera) -> "Foreground":
        nothing = np.zeros((camera.height, camera.width), np.float32)
        return cls(1 - nothing, nothing, nothing)

    @classmethod
    def draw(cls, rng: Generator, camera: Camera, skin: float, is_near: bool) -> "Foreground":
        x, y = view_plane(camera)
        canvas = Canvas(float(x[0, 0]), float(y[0, 0]), 1 / float(camera.scale), (camera.height, camera.width))
        passed, glare, solid = paint_veil(rng, canvas, is_near)
        if rng.random() < (0.6 if is_near else 0.05):
            border, housing = paint_border(rng, canvas), rng.uniform(0, 0.3) * paint_clutter(rng, max(canvas.shape))
            glare = glare + border * (housing[: camera.height, : camera.width] - glare)
            passed, solid = passed * (1 - border), np.maximum(solid, border)
        return cls(passed.astype(np.float32), (skin * glare).astype(np.float32), solid.astype(np.float32))

    def occluders(self, scene: Scene, between_lids: Array, iris: float) -> Occluders:
        """What hides an iris of this grey. Even haze does not, so glare counts by how far it stands out."""
        x, y = view_plane(scene.camera)
        unit = float(scene.camera.scale) / 10  # pixels in 0.1 mm
        fringe = cv2.GaussianBlur(lashes(scene, x, y).numpy(), (0, 0), 0.6 * unit)
        spots = cv2.GaussianBlur(glints(scene, x, y).numpy() * between_lids, (0, 0), 0.4 * unit)
        glare = (self.added - np.median(self.added[::8, ::8])) * (1 - self.solid)
        bright = np.maximum(8 * spots - 1.2, 2.5 * glare / max(iris, 0.3) - 0.7)
        return Occluders(np.maximum(4 * fringe - 0.2, 2 * self.solid).clip(0, 1), bright.clip(0, 1))
