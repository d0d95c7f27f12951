"""Several captures of one simulated eye, small and quick to make."""

import numpy as np
from torch import Tensor

from limbal.eye.hard.people import draw_hard_anatomy, draw_hard_greys
from limbal.eye.hard.scenes import paint_hard
from limbal.eye.lids import following
from limbal.eye.render import light
from limbal.eye.sampling import draw_eye, paint
from limbal.eye.scene import Camera, State
from limbal.training.degradations import expose
from limbal.training.dice import Dice


def capture(
    person: tuple[int, ...],
    number: int,
    gaze: float = 0.0,
    gaze_vertical: float = 0.0,
    moved: bool = True,
    hard: bool = False,
) -> Tensor:
    """An 8-bit image of the eye that the seeds in `person` decide, an ordinary one or one of the `hard` world.

    The gaze comes from the camera having `moved`, or else from the eye turning under still lids.
    """
    own, moment = np.random.default_rng([*person, 0]), np.random.default_rng([*person, number, 1])
    anatomy, greys = (draw_hard_anatomy(own, own.uniform(7, 13)), draw_hard_greys(own)) if hard else draw_eye(own)
    ratio, radius, is_near = own.uniform(25, 55), own.uniform(55, 95), own.random() < 0.4
    state = State(ratio + moment.normal(0, 3), gaze, gaze_vertical, moment.normal(0, 3), moment.normal(0, 0.3))
    size = 2 * round(1.45 * radius)
    camera = Camera(
        height=size,
        width=size,
        x=size / 2 + moment.normal(0, 3),
        y=size / 2 + moment.normal(0, 3),
        scale=radius * moment.uniform(0.95, 1.05) / float(anatomy.limbus_radius),
    )
    sitting = own, moment, anatomy, state, following(camera, gaze, gaze_vertical, moved), greys
    scene = paint_hard(*sitting, is_near) if hard else paint(*sitting)
    return expose(Dice(moment, 1), light(scene)[None, None], harshness=0.5, burnt=0.25)[0, 0]
