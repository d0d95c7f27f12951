"""The anatomy, state and camera that put an eye's boundaries where a photograph has them."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.gaze import NEARLY_FRONTAL, off_axis
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import Ellipse, Eyelids, headings
from limbal.eye import lids, optics
from limbal.eye.layer import Layer, look_up
from limbal.eye.scene import Anatomy, Camera, Scene, State, Textures

RAYS, HARMONICS = 128, 14  # round a pupil's margin
OFFSET_SPREAD, DEPTH_SPREAD = 0.25, 0.4  # between eyes, in millimetres; judged from the ranges of schematic eyes


def fit_geometry(image: Tensor, found: Segmentation, anatomy: Anatomy) -> Scene:
    """A scene with blank textures, whose face points where its eye does."""
    major, gaze, gaze_vertical = limbus_pose(found.iris, found.gaze)
    if off_axis(found.gaze) < NEARLY_FRONTAL:  # There the limbus's shape says more of the eye than of its pose.
        gaze, gaze_vertical = found.gaze.tolist()
        major = float(2 * found.iris.mean_radius / (1 + off_axis(found.gaze).deg2rad().cos()))
    x, y = found.iris.centre.tolist()
    camera = Camera(*found.shape, x, y, major / float(anatomy.limbus_radius), gaze, gaze_vertical)
    state = State(float(100 * found.pupil_radius / major), gaze, gaze_vertical)

    margin, softness = pupil_margin(image, found)
    on_iris = optics.trace(
        anatomy, optics.pose(state), *((margin - found.iris.centre[:, None]) / camera.scale)[:, None]
    )
    offset = on_iris.iris[:, 0].mean(1)
    across, down = (on_iris.iris[:, 0] - offset[:, None]).numpy()
    radii = np.interp(np.arange(RAYS) / RAYS, np.arctan2(down, across) / math.tau, np.hypot(across, down), period=1)
    radius = optics.true_radius(anatomy, anatomy.limbus_radius * state.pupil_ratio / 100)
    anatomy = replace(
        anatomy,
        pupil_offset=offset,
        pupil_shape=torch.from_numpy(radii).float() / radius,
        ripple_limit=1.15 * float(radius),
        pupil_softness=softness * float(radii.mean() / found.pupil.mean_radius),
        lids=_lid_curves(found, state, camera),
    )
    blank = Layer(torch.zeros(2, 2), 0.0, 0.0, 1.0)
    return Scene(anatomy, state, camera, Textures(0.0, blank.pixels, blank, blank, blank))


def limbus_pose(limbus: Ellipse, hint: Tensor) -> tuple[float, float, float]:
    """The radius and gaze of a circle that is seen as this ellipse. Of the two mirror answers, the nearer to `hint`."""
    (minor, major), axes = torch.linalg.eigh(limbus.stretch)
    x, y = (axes[:, 0] * (1 - (minor / major) ** 2).sqrt()).tolist()
    side = math.copysign(1, x * float(hint[0]) - y * float(hint[1]))
    return float(major), math.degrees(math.atan2(side * x, minor / major)), math.degrees(math.asin(-side * y))


def fit_anatomy(found: Segmentation) -> Anatomy:
    """An average eye, with its iris at the depth that the pupil's place inside the limbus suggests.

    From the side, a deeper pupil is seen further back. Pupils are off centre anyway, so it is only partly believed.
    """
    major, gaze, gaze_vertical = limbus_pose(found.iris, found.gaze)
    average = Anatomy()
    x, y = (found.pupil.centre - found.iris.centre).view(2, 1, 1) * average.limbus_radius / major
    two_depths = replace(average, iris_depth=average.iris_depth + torch.tensor([[0.0], [1.0]]))
    offset, deeper = (
        optics.trace(two_depths, optics.pose(State(gaze=gaze, gaze_vertical=gaze_vertical)), x, y).iris[..., 0].T
    )
    slope = deeper - offset
    change = -(slope @ offset) / (slope @ slope + (OFFSET_SPREAD / DEPTH_SPREAD) ** 2)
    return replace(average, iris_depth=average.iris_depth + float(change.clamp(-0.7, 0.9)))


def pupil_margin(image: Tensor, found: Segmentation) -> tuple[Tensor, float]:
    """Points (2, RAYS) on the pupil's edge with all its ripples, and the logistic width of that edge in pixels.

    Where the edge is hidden they fall back to the ellipse.
    """
    reach = max(3.0, 0.06 * float(found.iris.radius))
    steps = torch.linspace(-reach, reach, 33)
    ellipse, outwards = found.pupil.points(RAYS), headings(RAYS)
    x, y = ellipse[..., None] + outwards[..., None] * steps
    profiles = look_up(image, x, y)
    slopes = profiles.diff(dim=1).clamp(min=0)
    peaks = slopes.amax(1, keepdim=True)
    steepest = (slopes - 0.5 * peaks).clamp(min=1e-9)
    shifts = steepest @ (steps[1:] + steps[:-1]) / 2 / steepest.sum(1)
    rise = profiles[:, -4:].mean(1) - profiles[:, :4].mean(1)
    weights = found.clear_at(x, y)[:, 8:-8].amin(1) * (rise / rise.quantile(0.75).clamp(min=1e-3)).clamp(0, 1) ** 2

    waves = torch.arange(HARMONICS + 1)
    angles = waves[:, None] * torch.arange(RAYS) * (math.tau / RAYS)
    basis, stiffness = torch.cat([angles.cos(), angles.sin()]), torch.diag((0.5 + 0.15 * waves**2).repeat(2))
    trust = weights
    for _ in range(3):  # a lash or a crypt on the margin must not pull it
        smooth = torch.linalg.solve((basis * trust) @ basis.T + stiffness, (basis * trust) @ shifts) @ basis
        trust = weights / (1 + ((shifts - smooth) / (0.15 * reach)) ** 2)
    widths = rise * (steps[1] - steps[0]) / (4 * peaks[:, 0] + 1e-6)
    softness = float((widths * trust).sum() / (trust.sum() + 1e-6))
    return ellipse + outwards * smooth, min(max(0.9 * softness, 0.3), reach / 3)


def _lid_curves(found: Segmentation, state: State, camera: Camera) -> Tensor:
    across = torch.linspace(-6, 6, 5)
    heights = (torch.stack(found.eyelids.at(camera.x + camera.scale * across)) - camera.y) / camera.scale
    x, y = lids.face_plane(state, camera, across, heights)
    return Eyelids.fit(torch.zeros(()), x.expand_as(y)[0], y, torch.ones(5)).coefficients
