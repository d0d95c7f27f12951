"""Gaze: the network's regression, refined by how the eye model says a turned pupil, limbus and glints look."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from limbal.analysis.shapes import Ellipse
from limbal.eye import optics
from limbal.eye.scene import Anatomy

# The error scale of each gaze cue, from benchmarks/gaze.py. Real pupils and irises are not quite round.
NETWORK_ERROR = 4.5  # degrees
PUPIL_ERROR, LIMBUS_ERROR = 0.035, 0.07  # in elongation
GLINT_ERROR = 0.03  # in iris radii
LAMPS_LEVEL = torch.tensor([[1.0], [0.3]])  # Lamps lie evenly to each side of a camera, but often below it.
USUAL_PUPIL = torch.tensor([-0.02, 0.0])  # the elongation of real frontal pupils, which are a little taller than wide
# From benchmarks/off_angle.py and benchmarks/gaze.py:
NEARLY_FRONTAL = 14.0  # degrees, within which refraction does not matter to a match
UNSURE = 2.5  # degrees; a smaller angle is more likely noise than gaze, and is drawn towards 0


class Glints(NamedTuple):
    """The lamps' reflections, which lie about the cornea's centre of curvature if the lamps lie about the camera."""

    centre: Tensor  # (2,), in iris radii from the limbus's centre
    error: Tensor

    @classmethod
    def of(cls, weights: Tensor, x: Tensor, y: Tensor) -> "Glints":
        """From a map of glints at these places. One lamp is seldom on the axis, and a wide ring is partly hidden."""
        places, centre = torch.stack(torch.broadcast_tensors(x, y)).flatten(1), torch.zeros(2)
        for reach in (0.7, 0.35):  # mean shift, away from the tears along the lids
            near = weights.flatten() * (-(((places - centre[:, None]).square().sum(0) / reach**2) ** 2)).exp() + 1e-9
            centre = places @ near / near.sum()
        spread = ((places[0] - centre[0]).square() @ near / near.sum()).sqrt()
        return cls(centre, GLINT_ERROR + 6 * (0.08 - spread).relu() + 3 * (spread - 0.19).relu() + 0.02 / near.sum())


def refine_gaze(regressed: Tensor, pupil: Ellipse, limbus: Ellipse, pupil_seen: Tensor, glints: Glints) -> Tensor:
    """The gaze (2,) that best explains all four. `pupil_seen` is the share of its edge that is not hidden.

    An ellipse looks the same from two mirror directions, so only the gazes near the likeliest are averaged.
    """
    gazes, pupils, limbuses, reflections = _candidates()
    # Far aside the network, which has seen no eye past 65°, falls short. Sooner than that, glints slide off the cornea.
    saturation, sliding = 1 + (off_axis(regressed) - torch.tensor([42, 15])).relu() / 3
    misfit = (
        student_t_nll(gazes, regressed, NETWORK_ERROR * saturation)
        + student_t_nll(pupils, pupil.elongation - USUAL_PUPIL, PUPIL_ERROR / pupil_seen)
        + student_t_nll(limbuses, limbus.elongation, LIMBUS_ERROR * saturation)
        + student_t_nll(reflections * LAMPS_LEVEL, glints.centre * LAMPS_LEVEL[:, 0], glints.error * sliding)
    )
    from_likeliest = (gazes - gazes[:, misfit.argmin(), None]).square().sum(0)
    gaze = gazes @ (-misfit - (from_likeliest / 20**2) ** 2).softmax(0)
    return gaze * (gaze @ gaze) / (gaze @ gaze + UNSURE**2)


def off_axis(gaze: Tensor) -> Tensor:
    """The whole angle, in degrees, between the optical axis and the line to the camera."""
    across, down, back = optics.axis(gaze[..., 0], gaze[..., 1])
    return torch.atan2((across**2 + down**2 + 1e-12).sqrt(), -back).rad2deg()


def angle_by_pupil(pupil: Ellipse) -> float:
    """The whole angle, in degrees, that a round pupil would need to look this narrow."""
    minor, major = torch.linalg.eigvalsh(pupil.stretch.detach())
    return float((torch.div(*optics.apparent_pupil(torch.arange(90.0))) - minor / major).abs().argmin())


def elongation_at(gaze: Tensor, refracted: bool = False) -> Tensor:
    """The `Ellipse.elongation` (..., 2) of the limbus, or the `refracted` pupil, at this gaze (..., 2)."""
    x, y, _ = optics.axis(gaze[..., 0], gaze[..., 1])
    angle = off_axis(gaze)
    squashed = (torch.div(*optics.apparent_pupil(angle)) if refracted else angle.deg2rad().cos()) ** 2
    amount = (squashed - 1) / (squashed + 1) / (x * x + y * y + 1e-12)
    return torch.stack([amount * (x * x - y * y), amount * 2 * x * y], dim=-1)


def student_t_nll(expected: Tensor, observed: Tensor, error: Tensor | float) -> Tensor:
    """Minus the log-likelihood of a pair of numbers, under Student's t with four degrees of freedom."""
    return 3 * torch.log1p((expected - observed[:, None]).square().sum(0) / (4 * error**2))


@cache
@torch.inference_mode(False)  # whoever asks first, gradients must be able to pass through these later
def _candidates() -> list[Tensor]:
    """Gazes (2, n), with the elongation of the pupil and of the limbus and the place of the glints at each."""
    gazes, eye = torch.cartesian_prod(torch.arange(-80.0, 81, 2), torch.arange(-60.0, 61, 2)), Anatomy()
    reflections = optics.axis(*gazes.T)[:2].T * (optics.sag(eye) - eye.cornea_radius) / eye.limbus_radius
    return [each.T.contiguous() for each in (gazes, elongation_at(gazes, True), elongation_at(gazes), reflections)]
