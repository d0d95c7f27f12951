"""What changes from one day's session to another's, and what can go wrong with one capture."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from limbal.eye.hard.eyewear import spectacle_glare
from limbal.eye.hard.people import restyled
from limbal.eye.hard.reflections import draw_lamps, paint_reflections
from limbal.eye.looks import Look
from limbal.eye.sampling import Person
from limbal.eye.scene import Scene


def in_session(rng: Generator, person: Person, look: Look) -> tuple[Person, Look]:
    """The same eye and camera on another day: other lashes, lids and room light, and another seat."""
    camera, (right, down) = look.camera, rng.normal(0, (45, 22)).clip((-90, -45), (90, 45)).tolist()
    camera = replace(
        camera,
        x=camera.x + right,
        y=camera.y + down,
        scale=camera.scale * rng.uniform(1.0, 1.12),
        gain=camera.gain * rng.uniform(0.8, 1.1),
    )
    lamps = np.array(look.lamps) + rng.normal(0, 0.35, 2)
    droop, ratio, has_mascara = rng.uniform(0, 1.8), person.pupil_ratio + rng.uniform(-5, 9), rng.random() < 0.12
    upper, lower = (restyled(rng, person.face.lashes[lid], has_mascara, 2 * lid - 1, 0.0) for lid in (0, 1))
    person = replace(person, face=replace(person.face, lashes=(upper, lower)), pupil_ratio=ratio, droop=droop)
    return person, replace(look, lamps=tuple(map(tuple, lamps.tolist())), camera=camera)


def _camera(scene: Scene, **fields: float) -> Scene:
    return replace(scene, camera=replace(scene.camera, **fields))  # type: ignore[arg-type]


def _squint(rng: Generator, scene: Scene) -> Scene:
    upper = float(scene.anatomy.lids[0, 0]) + rng.uniform(0.8, 2.2)  # which leaves it just over the pupil's centre
    return replace(scene, state=replace(scene.state, upper_lid=upper, lower_lid=-rng.uniform(0.3, 1.8)))


def _glare(rng: Generator, scene: Scene) -> Scene:
    glare = spectacle_glare(int(rng.integers(2**31)), 1 / float(scene.camera.scale), rng.uniform(0.3, 1.2))
    return replace(scene, textures=replace(scene.textures, glare=glare))


def _glints(rng: Generator, scene: Scene) -> Scene:
    glints = paint_reflections(rng, draw_lamps(rng, is_near=True), scene.textures.glints.pitch)
    return replace(scene, textures=replace(scene.textures, glints=glints))


def _cut_off(rng: Generator, scene: Scene) -> Scene:
    scale = rng.uniform(23, 26)  # so near that the painted face still fills the frame
    inside = scale * float(scene.anatomy.limbus_radius) * rng.uniform(0.45, 0.9)
    return _camera(scene, scale=scale, x=rng.choice([inside, scene.camera.width - inside]))


HARDSHIPS: dict[str, Callable[[Generator, Scene], Scene]] = {
    "squint": _squint,
    "glare": _glare,
    "glints": _glints,
    "cut-off": _cut_off,
    "defocus": lambda rng, scene: _camera(scene, defocus=rng.uniform(2.5, 5) ** 2),
    "motion": lambda rng, scene: _camera(scene, smear=rng.uniform(10, 25), smear_angle=rng.normal(0, 30)),
    "dim": lambda rng, scene: _camera(scene, gain=rng.uniform(0.2, 0.4), noise=rng.uniform(0.015, 0.03)),
    "overexposed": lambda rng, scene: _camera(scene, gain=float(scene.camera.gain) * rng.uniform(1.5, 1.9)),
}
