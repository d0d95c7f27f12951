"""Gaze: the network's regression, refined by how the eye model says a turned pupil and limbus look."""

from functools import cache

import torch
from torch import Tensor

from limbal.analysis.shapes import Ellipse
from limbal.eye import optics

# The error scale of each gaze cue. Real pupils and irises are not quite round.
NETWORK_ERROR = 5.0  # degrees
PUPIL_ERROR, LIMBUS_ERROR = 0.025, 0.04  # in elongation
USUAL_PUPIL = torch.tensor([-0.02, 0.0])  # the elongation of real frontal pupils, which are a little taller than wide
NEARLY_FRONTAL = 14.0  # degrees, within which refraction does not matter to a match
UNSURE = 5.0  # degrees; a smaller angle is more likely noise than gaze, and is drawn towards 0


def refine_gaze(regressed: Tensor, pupil: Ellipse, limbus: Ellipse, pupil_seen: Tensor) -> Tensor:
    """The gaze (2,) that best explains all three. `pupil_seen` is the share of its edge that is not hidden.

    An ellipse looks the same from two mirror directions, so only the gazes near the likeliest are averaged.
    """
    gazes, pupils, limbuses = _candidates()
    misfit = (
        student_t_nll(gazes, regressed, NETWORK_ERROR)
        + student_t_nll(pupils, pupil.elongation - USUAL_PUPIL, PUPIL_ERROR / pupil_seen)
        + student_t_nll(limbuses, limbus.elongation, LIMBUS_ERROR)
    )
    from_likeliest = (gazes - gazes[:, misfit.argmin(), None]).square().sum(0)
    gaze = gazes @ (-misfit - (from_likeliest / 20**2) ** 2).softmax(0)
    return gaze * (gaze @ gaze) / (gaze @ gaze + UNSURE**2)


def off_axis(gaze: Tensor) -> Tensor:
    """The whole angle, in degrees, between the optical axis and the line to the camera."""
    across, down, back = optics.axis(gaze[..., 0], gaze[..., 1])
    return torch.atan2((across**2 + down**2 + 1e-12).sqrt(), -back).rad2deg()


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
def _candidates() -> tuple[Tensor, Tensor, Tensor]:
    gazes = torch.cartesian_prod(torch.arange(-80.0, 81, 2), torch.arange(-60.0, 61, 2))
    return gazes.T.contiguous(), elongation_at(gazes, True).T.contiguous(), elongation_at(gazes).T.contiguous()
