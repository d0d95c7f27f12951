"""New identities, and captures of them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator

from limbal.eye import lids
from limbal.eye.layer import Layer
from limbal.eye.looks import DEFAULT_LOOK, look_named
from limbal.eye.render import view_plane
from limbal.eye.scene import Anatomy, Camera, Scene, State, Textures
from limbal.eye.textures.canvas import Canvas
from limbal.eye.textures.face import paint_face
from limbal.eye.textures.iris import paint_iris
from limbal.eye.textures.surface import paint_glints, paint_sclera

ZOOM_ROOM = 1.45  # how much more of the face is painted than the frame shows, so that an edit can step back


@dataclass(frozen=True)
class Greys:
    """How bright each tissue is, from 0 to 1."""

    pupil: float
    iris: float
    sclera: float
    skin: float


def sample(
    seed: int,
    capture: int = 0,
    gaze: float = 0.0,
    gaze_vertical: float = 0.0,
    moved: bool = True,
    look: str = DEFAULT_LOOK,
) -> Scene:
    """An ordinary 640×480 view of the eye with this seed. Captures differ in pupil, lids, place, focus and light.

    The gaze comes from the camera having `moved`, or else from the eye turning under still lids.
    """
    look_named(look)
    person, moment = np.random.default_rng([seed]), np.random.default_rng([seed, capture, 1])
    anatomy = draw_anatomy(person, upper_lid=person.uniform(3.6, 5.6), lower_lid=person.uniform(4.8, 6.2))
    iris = person.uniform(0.3, 0.5)
    greys = Greys(person.uniform(0.03, 0.09), iris, iris + person.uniform(0.18, 0.3), person.uniform(0.62, 0.82))
    state = State(
        pupil_ratio=person.uniform(33, 45) + moment.uniform(-6, 6),
        gaze=gaze,
        gaze_vertical=gaze_vertical,
        roll=moment.normal(0, 2.5),
        upper_lid=moment.normal(0, 0.3),
    )
    camera = Camera(
        x=319.5 + moment.normal(0, 14),
        y=239.5 + moment.normal(0, 10),
        scale=moment.uniform(17, 20.5),
        face=gaze * moved,
        face_vertical=gaze_vertical * (1.0 if moved else lids.FOLLOWING),
        defocus=moment.uniform(0.5, 1.1),
        gain=moment.uniform(0.92, 1.08),
        noise=moment.uniform(0.006, 0.012),
        noise_seed=int(moment.integers(2**31)),
    )
    return paint(person, moment, anatomy, state, camera, greys, ZOOM_ROOM)[0]


def draw_anatomy(rng: Generator, upper_lid: float, lower_lid: float) -> Anatomy:
    """An adult eye, with its lids this far above and below the centre of the limbus."""
    angle = np.linspace(0, math.tau, 64, endpoint=False)
    waves = np.arange(2, 9)[:, None]
    ripples = rng.normal(0, 0.06 / waves**2) * np.cos(waves * angle + rng.uniform(0, math.tau, waves.shape))
    half_width, middle, corner_height = rng.uniform(11, 15), rng.normal(0, 1.5), rng.normal(1.6, 0.9)
    tilt = rng.normal(0, 0.05)
    # Both lids pass through the same two corners.
    arch = np.array([middle**2 - half_width**2, -2 * middle, 1]) / (middle**2 - half_width**2)
    rises = np.array([[min(-upper_lid - corner_height, -1.0)], [max(lower_lid - corner_height, 1.0)]])
    return Anatomy(
        cornea_radius=rng.uniform(7.3, 8.2),
        asphericity=rng.uniform(-0.45, -0.1),
        limbus_radius=float(np.clip(rng.normal(5.92, 0.25), 5.3, 6.4)),
        limbus_softness=rng.uniform(0.06, 0.2),
        iris_depth=rng.uniform(3.3, 4.0),
        iris_cone=float(np.clip(rng.normal(8.3, 3.3), 0, 16)),
        pupil_offset=torch.tensor(rng.normal(0, (0.2, 0.14)), dtype=torch.float32),
        pupil_shape=torch.tensor(1 + ripples.sum(0) - 0.01 * np.cos(2 * angle), dtype=torch.float32),
        lids=torch.tensor(rises * arch + (corner_height, tilt, 0), dtype=torch.float32),
    )


def paint(
    person: Generator,
    moment: Generator,
    anatomy: Anatomy,
    state: State,
    camera: Camera,
    greys: Greys,
    room: float = 1.0,
) -> tuple[Scene, Layer]:
    """Give an eye its textures, as fine as the camera resolves. Also returns the opacity of its lashes."""
    pitch = 1 / float(camera.scale)
    across, down = view_plane(camera)
    x, y = lids.face_plane(state, camera, room * across[:, [0, -1]], room * down[[0, -1]])
    canvas = Canvas(float(x.min()) - 1, float(y.min()) - 1, float(x.max()) + 1, float(y.max()) + 1, pitch)
    iris = torch.from_numpy((greys.iris * paint_iris(person)).astype(np.float32))
    sclera, glints = paint_sclera(person, greys.sclera), paint_glints(moment, pitch)
    face, lashes = paint_face(person, moment, canvas, anatomy.lids.numpy(), greys.skin)
    anatomy = replace(anatomy, pupil_softness=max(float(anatomy.pupil_softness), 0.3 * pitch))
    return Scene(anatomy, state, camera, Textures(greys.pupil, iris, sclera, glints, face, lashes)), lashes
