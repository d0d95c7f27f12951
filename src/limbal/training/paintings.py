"""What the shipped generator learns from: simulated eyes at rest, laid out as it paints them.

Each has an iris of its own. They share one face, since a small network cannot invent sharp lashes but can learn them.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F

from limbal.analysis.resampling import to_array
from limbal.editing.stylegan.placement import painted_points
from limbal.eye.layer import look_up
from limbal.eye.render import render, visible_iris
from limbal.eye.sampling import sample
from limbal.eye.scene import Scene, State
from limbal.eye.textures.iris import paint_iris
from limbal.eye.tissue import REST_RATIO

SIZE = 192, 256
HEIGHT, WIDTH, RADIUS = 560, 800, 110.0  # of the render that a painting is read from
FACE = 1  # its seed
DESCRIBING = 9  # normal values, which decide the lids, the greys and the light


def painting(seed: int) -> dict[str, np.ndarray]:
    """One eye's painting, the mask of its iris, and the values that describe it."""
    rng = np.random.default_rng([seed])
    description = rng.standard_normal(DESCRIBING, np.float32)
    *looks, right, down = description.tolist()
    scene = _scene(paint_iris(rng), *looks)
    x, y = painted_points(2 * SIZE[0], 2 * SIZE[1])
    maps = torch.stack([render(scene), visible_iris(scene)])
    image, mask = look_up(maps, scene.camera.x + RADIUS * x, scene.camera.y + RADIUS * y, "bilinear")
    lit = image * torch.exp(0.12 * right * (x / 2).tanh() + 0.08 * down * (y / 2).tanh())
    image, mask = F.avg_pool2d(torch.stack([lit, mask]), 2)
    return {"image": to_array(image), "mask": to_array(mask), "description": description}


def _scene(
    iris: np.ndarray, upper: float, lower: float, pupil: float, grey: float, sclera: float, gain: float, dark: float
) -> Scene:
    scene = sample(FACE)
    textures = replace(
        scene.textures,
        pupil=0.06 * np.exp(0.3 * pupil),
        iris=torch.from_numpy(0.38 * np.exp(0.12 * grey) * iris).float(),
        sclera=replace(scene.textures.sclera, pixels=scene.textures.sclera.pixels * np.exp(0.05 * sclera)),
    )
    camera = replace(
        scene.camera,
        height=HEIGHT,
        width=WIDTH,
        x=(WIDTH - 1) / 2,
        y=(HEIGHT - 1) / 2,
        scale=RADIUS / scene.anatomy.limbus_radius,
        defocus=0.0,
        noise=0.0,
        gain=1.05 * np.exp(0.1 * gain),
        vignetting=0.3 * np.exp(0.5 * dark),
    )
    anatomy = replace(scene.anatomy, pupil_offset=torch.zeros(2))
    return Scene(anatomy, State(REST_RATIO, upper_lid=0.3 * upper, lower_lid=0.15 * lower), camera, textures)
