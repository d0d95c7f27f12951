"""Several captures of one simulated eye, small and quick to make, with anatomy and camera drawn widely."""

import numpy as np
import torch
from torch import Tensor

from limbal.eye.lids import FOLLOWING
from limbal.eye.render import light
from limbal.eye.sampling import paint
from limbal.eye.scene import Camera, State
from limbal.training.views import draw_wide_anatomy, draw_wide_greys
from limbal.training.wear import expose


def capture(
    person: tuple[int, ...], number: int, gaze: float = 0.0, gaze_vertical: float = 0.0, moved: bool = True
) -> Tensor:
    """An 8-bit image of the eye that the seeds in `person` decide.

    The gaze comes from the camera having `moved`, or else from the eye turning under still lids.
    """
    own, moment = np.random.default_rng([*person, 0]), np.random.default_rng([*person, number, 1])
    anatomy = draw_wide_anatomy(own, narrowest=2.2)
    ratio, radius, greys = own.uniform(25, 55), own.uniform(55, 95), draw_wide_greys(own, palest_pupil=0.4)
    state = State(ratio + moment.normal(0, 3), gaze, gaze_vertical, moment.normal(0, 3), moment.normal(0, 0.3))
    size = 2 * round(1.45 * radius)
    camera = Camera(
        height=size,
        width=size,
        x=size / 2 + moment.normal(0, 3),
        y=size / 2 + moment.normal(0, 3),
        scale=radius * moment.uniform(0.95, 1.05) / float(anatomy.limbus_radius),
        face=gaze * moved,
        face_vertical=gaze_vertical * (1.0 if moved else FOLLOWING),
    )
    scene, _ = paint(own, moment, anatomy, state, camera, greys)
    return torch.from_numpy(np.round(255 * expose(moment, light(scene).numpy(), harshness=0.5)) / 255).float()
