"""What the shipped generator learns from: simulated eyes at rest, in the layers that it paints.

Each has an iris of its own. They share one face, since a small network cannot invent sharp lashes but can learn them.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.editing.stylegan.placement import painted_points
from limbal.eye.render import eyeball, glints
from limbal.eye.sampling import sample
from limbal.eye.scene import Scene, State
from limbal.eye.textures.iris import paint_iris
from limbal.eye.tissue import REST_RATIO

SIZE = 192, 256
FACE_SEED = 1
DESCRIBING = 8  # normal values, which decide the greys and the light


def painting(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """One eye's layers (3, h, w), from −1 to 1, and the values that describe it."""
    description = rng.standard_normal(DESCRIBING, np.float32)
    pupil, iris, sclera, skin, gain, dark, right, down = description.tolist()
    scene, (x, y), face, shine = _shared()
    textures = replace(
        scene.textures,
        pupil=0.06 * math.exp(0.3 * pupil),
        iris=torch.from_numpy(0.38 * math.exp(0.12 * iris) * paint_iris(rng)).float(),
        sclera=replace(scene.textures.sclera, pixels=scene.textures.sclera.pixels * math.exp(0.05 * sclera)),
    )
    ball = torch.lerp(eyeball(replace(scene, textures=textures), x, y), torch.ones(()), shine)
    slope = 0.12 * right * (x / 12).tanh() + 0.08 * down * (y / 12).tanh()
    light = 1.05 * torch.exp(0.1 * gain + slope - 0.3 * math.exp(0.5 * dark) * ((x * x + y * y) / 400).tanh())
    layers = torch.stack([ball * light, face[0], face[1] * light * math.exp(0.05 * skin)])
    return 2 * F.avg_pool2d(layers, 2) - 1, torch.from_numpy(description)


@cache
def _shared() -> tuple[Scene, Tensor, Tensor, Tensor]:
    """The scene, the millimetres of a painting's pixels at twice its size, and the face and the glints there."""
    scene = sample(FACE_SEED)
    scene = replace(scene, anatomy=replace(scene.anatomy, pupil_offset=torch.zeros(2)), state=State(REST_RATIO))
    x, y = points = scene.anatomy.limbus_radius * painted_points(2 * SIZE[0], 2 * SIZE[1])
    return scene, points, scene.textures.face.at(x, y), glints(scene, x, y)
