"""Gaze: the network's regression, refined by how the eye model says a turned pupil and limbus look."""

from functools import cache

import torch
from torch import Tensor

from limbal.analysis.shapes import Ellipse
from limbal.eye import optics

# How far each witness is typically off. Real pupils and irises are not quite round.
NETWORK_ERROR = 4.0  # degrees
PUPIL_ERROR, LIMBUS_ERROR = 0.03, 0.07  # in elongation
REFRACTION = 1.121  # a pupil that is turned by φ looks as if turned by φ / 1.121 (Mathur et al. 2013)


def refine_gaze(regressed: Tensor, pupil: Ellipse, limbus: Ellipse, pupil_seen: Tensor) -> Tensor:
    """The mean of all gazes (2,), each weighted by how well it explains the three. `pupil_seen` is a share."""
    gazes, pupils, limbuses = _candidates()
    misfit = ((gazes - regressed).square().sum(1) + 4).sqrt() / NETWORK_ERROR
    misfit = misfit + 3 * torch.log1p((pupils - pupil.elongation).square().sum(1) * (pupil_seen / PUPIL_ERROR) ** 2 / 4)
    misfit = misfit + 3 * torch.log1p((limbuses - limbus.elongation).square().sum(1) / LIMBUS_ERROR**2 / 4)
    return (-misfit).softmax(0) @ gazes


def off_axis(gaze: Tensor) -> Tensor:
    """The whole angle, in degrees, between the optical axis and the line to the camera."""
    across, down, back = optics.axis(gaze[..., 0], gaze[..., 1])
    return torch.atan2((across**2 + down**2 + 1e-12).sqrt(), -back).rad2deg()


def elongation_at(gaze: Tensor, refraction: float = 1.0) -> Tensor:
    """The `Ellipse.elongation` (..., 2) of a circle on an eye with this gaze (..., 2)."""
    x, y, _ = optics.axis(gaze[..., 0], gaze[..., 1])
    squashed = (off_axis(gaze) / refraction).deg2rad().cos() ** 2
    amount = (squashed - 1) / (squashed + 1) / (x * x + y * y + 1e-12)
    return torch.stack([amount * (x * x - y * y), amount * 2 * x * y], dim=-1)


@cache
def _candidates() -> tuple[Tensor, Tensor, Tensor]:
    gazes = torch.cartesian_prod(torch.arange(-80.0, 81, 2), torch.arange(-60.0, 61, 2))
    return gazes, elongation_at(gazes, REFRACTION), elongation_at(gazes)
