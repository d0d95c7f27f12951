"""New identities, and captures of them."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator

from limbal.eye import lids
from limbal.eye.layer import Layer
from limbal.eye.looks import DEFAULT_LOOK, LOOKS, Look, look_named
from limbal.eye.render import view_plane
from limbal.eye.scene import Anatomy, Camera, Scene, State, Textures
from limbal.eye.textures.canvas import Array, Canvas
from limbal.eye.textures.face import Face, paint_face
from limbal.eye.textures.iris import paint_iris, vary_iris
from limbal.eye.textures.lighting import Lamps, light_face
from limbal.eye.textures.surface import paint_glints, paint_sclera

# More of the face than a frame shows, so that the eye can turn and an edit can step back.
WHOLE_FACE = Canvas.over(-28.0, -20.0, 28.0, 20.0, 0.055)


@dataclass(frozen=True)
class Greys:
    """How bright each tissue is, from 0 to 1."""

    pupil: float
    iris: float
    sclera: float
    skin: float


@dataclass(frozen=True)
class Person:
    """What all the captures of one eye share."""

    anatomy: Anatomy
    greys: Greys
    iris: Array  # from `paint_iris`
    sclera: Layer
    face: Face
    pupil_ratio: float = 40.0  # on average
    droop: float = 0.0  # of the upper lid, in millimetres


def sample(
    seed: int,
    capture: int = 0,
    gaze: float = 0.0,
    gaze_vertical: float = 0.0,
    moved: bool = True,
    look: str = DEFAULT_LOOK,
) -> Scene:
    """An ordinary 640×480 view of the eye with this seed, through a camera with one of the `LOOKS`.

    Captures differ in pupil, lids, lashes, roll, place, focus and light, and a little in the lie of the tissue.

    Args:
        seed: Decides the identity.
        capture: Decides the rest.
        gaze, gaze_vertical: Degrees to the image's right, and upwards.
        moved: Whether the gaze comes from the camera having moved, or else from the eye turning under still lids.
        look: "twin", "ring", "single" or "dim".

    >>> import limbal
    >>> scene = limbal.sample(7, gaze=30)
    >>> scene.state.gaze, tuple(limbal.render(scene).shape)
    (30, (480, 640))
    """
    return photograph(person_of(seed), moment_of(seed, capture), look_named(look), gaze, gaze_vertical, moved)


@lru_cache(maxsize=2)
def person_of(seed: int, is_other: bool = False) -> Person:
    return draw_person(np.random.default_rng([seed]), np.random.default_rng([seed, 0, 3]) if is_other else None)


def moment_of(seed: int, capture: int, is_other: bool = False) -> Generator:
    return np.random.default_rng([seed, capture, 5 if is_other else 1])


def draw_person(rng: Generator, other: Generator | None = None) -> Person:
    """One eye, or that person's `other` one: the mirror image of its face, with an iris and a pupil of its own."""
    (anatomy, greys), iris = draw_eye(rng), paint_iris(rng)
    if other:
        own, iris, lids = draw_anatomy(other, 0, 0), paint_iris(other), anatomy.lids * torch.tensor([1, -1, 1])
        anatomy = replace(anatomy, lids=lids, pupil_offset=own.pupil_offset, pupil_shape=own.pupil_shape)
    person = replace(paint_person(rng, anatomy, greys, WHOLE_FACE, iris), pupil_ratio=rng.uniform(32, 48))
    return replace(person, sclera=paint_sclera(other, greys.sclera, float(anatomy.limbus_radius))) if other else person


def draw_eye(rng: Generator) -> tuple[Anatomy, Greys]:
    """An ordinary open eye."""
    anatomy = draw_anatomy(rng, upper_lid=rng.uniform(4.15, 5.1), lower_lid=rng.uniform(5.0, 5.9))
    iris = rng.uniform(0.33, 0.48)
    sclera = iris + rng.uniform(0.145, 0.21)
    return anatomy, Greys(rng.uniform(0.04, 0.1), iris, sclera, sclera + rng.uniform(0.0, 0.12))


def photograph(
    person: Person, moment: Generator, look: Look, gaze: float = 0.0, gaze_vertical: float = 0.0, moved: bool = True
) -> Scene:
    """One capture of a person, which `moment` decides."""
    state = State(
        pupil_ratio=person.pupil_ratio + moment.uniform(-7, 7),
        gaze=gaze,
        gaze_vertical=gaze_vertical,
        roll=moment.normal(0, 2.5),
        upper_lid=moment.uniform(-0.45, 0.45) - person.droop,
        lower_lid=moment.normal(0, 0.15),
    )
    usual = lids.following(look.camera, gaze, gaze_vertical, moved)
    camera = replace(
        usual,
        x=usual.x + moment.normal(0, 14),
        y=usual.y + moment.normal(0, 10),
        scale=usual.scale * moment.uniform(0.92, 1.08),
        defocus=usual.defocus * moment.lognormal(0, 0.4),
        gain=usual.gain * moment.uniform(0.9, 1.1),
        noise=usual.noise * moment.uniform(0.8, 1.2),
        noise_seed=int(moment.integers(2**31)),
    )
    return light_person(person, moment, state, camera, lamps_of(moment, look))


def draw_anatomy(rng: Generator, upper_lid: float, lower_lid: float) -> Anatomy:
    """An adult eye, with its lids this far above and below the centre of the limbus."""
    angle = np.linspace(0, math.tau, 64, endpoint=False)
    waves = np.arange(2, 9)[:, None]
    ripples = rng.normal(0, 0.06 / waves**2) * np.cos(waves * angle + rng.uniform(0, math.tau, waves.shape))
    half_width, middle, corner_height = rng.uniform(11, 13.5), rng.normal(0, 1.0), rng.normal(1.8, 0.7)
    tilt = rng.normal(0, 0.07)
    # Both lids pass through the same two corners.
    arch = np.array([middle**2 - half_width**2, -2 * middle, 1]) / (middle**2 - half_width**2)
    rises = np.array([[min(-upper_lid - corner_height, -1.0)], [max(lower_lid - corner_height, 1.0)]])
    return Anatomy(
        cornea_radius=rng.uniform(7.3, 8.2),
        asphericity=rng.uniform(-0.45, -0.1),
        limbus_radius=float(np.clip(rng.normal(5.92, 0.25), 5.3, 6.4)),
        limbus_softness=rng.uniform(0.15, 0.25),
        pupil_softness=rng.uniform(0.012, 0.025),
        iris_depth=rng.uniform(3.3, 4.0),
        iris_cone=float(np.clip(rng.normal(8.3, 3.3), 0, 16)),
        pupil_offset=torch.tensor(rng.normal(0, (0.17, 0.12)), dtype=torch.float32),
        pupil_shape=torch.tensor(1 + ripples.sum(0) - 0.01 * np.cos(2 * angle), dtype=torch.float32),
        lids=torch.tensor(rises * arch + (corner_height, tilt, 0), dtype=torch.float32),
    )


def paint(person: Generator, moment: Generator, anatomy: Anatomy, state: State, camera: Camera, greys: Greys) -> Scene:
    """Paint just what any camera sees of an ordinary eye, under the lamps of any look."""
    look = list(LOOKS.values())[moment.integers(len(LOOKS))]
    painted = paint_person(person, anatomy, greys, canvas_seen(state, camera), paint_iris(person))
    return light_person(painted, moment, state, camera, lamps_of(moment, look))


def canvas_seen(state: State, camera: Camera) -> Canvas:
    """The part of the face that a camera sees, at its resolution."""
    across, down = view_plane(camera)
    x, y = lids.face_plane(state, camera, across[:, [0, -1]], down[[0, -1]])
    left, top, right, bottom = float(x.min()), float(y.min()), float(x.max()), float(y.max())
    return Canvas.over(left - 1, top - 1, right + 1, bottom + 1, 1 / float(camera.scale))


def lamps_of(moment: Generator, look: Look) -> Lamps:
    return Lamps(np.array(look.lamps) * moment.uniform(0.92, 1.08) + moment.normal(0, 0.2, 2), look.lamp_size)


def paint_person(rng: Generator, anatomy: Anatomy, greys: Greys, canvas: Canvas, iris: Array) -> Person:
    sclera = paint_sclera(rng, greys.sclera, float(anatomy.limbus_radius))
    return Person(anatomy, greys, iris, sclera, paint_face(rng, canvas, anatomy.lids.numpy(), greys.skin))


def light_person(person: Person, moment: Generator, state: State, camera: Camera, lamps: Lamps) -> Scene:
    iris = torch.from_numpy(person.greys.iris * vary_iris(moment, person.iris)).float()
    glints = paint_glints(moment, lamps, float(state.gaze), person.face.canvas.pitch)
    face, lashes = light_face(moment, person.face, lamps, camera)
    return Scene(person.anatomy, state, camera, Textures(person.greys.pupil, iris, person.sclera, glints, face, lashes))
