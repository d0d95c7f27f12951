"""Simulated off-angle views of real frontal images."""

from dataclasses import replace

import torch

from limbal.analysis.lifting import lift
from limbal.analysis.resampling import to_array, to_tensor
from limbal.eye.lids import following
from limbal.eye.render import render
from limbal.eye.scene import Anatomy
from limbal.eye.sensor import refocus


def draw_optics(rng):
    """Anatomy that a frontal image does not show. It is drawn once for each eye, and no recogniser sees it."""
    return Anatomy(
        cornea_radius=rng.uniform(7.2, 8.3),
        asphericity=rng.uniform(-0.5, 0),
        limbus_radius=rng.uniform(5.5, 6.3),
        limbus_softness=rng.uniform(0.05, 0.2),
        iris_depth=rng.uniform(3.1, 4.2),
        iris_cone=rng.uniform(0, 16),
    )


def lift_for_turning(image, anatomy, moved):
    return lift(to_tensor(image), anatomy=anatomy, whole_eye=not moved)


@torch.no_grad()
def turn(rng, scene, gaze, gaze_vertical, moved):
    """The view at this gaze, because the camera `moved` or the eye turned, with noise and a shallow depth of field."""
    state = replace(scene.state, gaze=gaze, gaze_vertical=gaze_vertical, roll=rng.normal(0, 2))
    camera = replace(scene.camera, noise=rng.uniform(0.002, 0.008), noise_seed=int(rng.integers(2**31)))
    camera = following(replace(camera, face=0.0, face_vertical=0.0), gaze, gaze_vertical, moved)
    image = render(replace(scene, state=state, camera=camera))
    radius = camera.scale * scene.anatomy.limbus_radius
    from_focus = ((torch.arange(camera.width) - camera.x) / radius - rng.uniform(-0.4, 0.4)).abs().clamp(max=1)
    blurred = refocus(image, (rng.uniform(0, 2.5) * radius / 100 * abs(gaze) / 50) ** 2)
    return to_array(torch.lerp(image, blurred, from_focus))
