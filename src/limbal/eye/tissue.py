"""The tissue law: where each point of the iris goes as the pupil widens.

A point of tissue keeps its `depth`, 0 at the pupil's margin and 1 under the limbus, and its `turn` about the pupil.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from limbal.eye import optics
from limbal.eye.layer import look_up_ring
from limbal.eye.scene import Anatomy, Scalar

REST_RATIO = 40.0  # the pupil ratio at which depth is the rubber sheet's radius
CROWDING = 1.0  # fitted to real eyes by benchmarks/dilation.py; 0 is Daugman's rubber sheet
DEEPEST = 1.2  # an iris texture's last row; a sideways view looks under the limbus


def dilate(radius: Tensor, change: Scalar) -> Tensor:
    """Where tissue at a rubber-sheet `radius` lies once the pupil ratio has grown by `change` (0 to 100).

    This is the flow dρ/dp = −CROWDING·ρ(1 − ρ): a widening pupil crowds the zone next to it most.
    Changes add up, so the opposite change is the inverse.
    """
    factor = torch.as_tensor(-CROWDING * change / 100).exp()
    within = radius.clamp(0, 1)
    return radius - within + within * factor / (1 + within * (factor - 1))


@dataclass(frozen=True)
class Annulus:
    """The iris of one eye at one pupil ratio, in millimetres on the iris itself."""

    anatomy: Anatomy
    ratio: Scalar
    pupil_radius: Tensor
    root_radius: Tensor

    @classmethod
    def of(cls, anatomy: Anatomy, ratio: Scalar) -> "Annulus":
        pupil = optics.true_radius(anatomy, anatomy.limbus_radius * ratio / 100)
        return cls(anatomy, ratio, pupil, optics.true_radius(anatomy, anatomy.limbus_radius))

    def to_tissue(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The depth and turn of points (2, h, w), and their distance outside the pupil."""
        x, y = points - self.anatomy.pupil_offset.view(2, 1, 1)
        x = x + 1e-6  # the angle has no gradient at the very centre
        turn = torch.atan2(y, x) / math.tau
        inner, outer = self._span(turn)
        outside = torch.hypot(x, y) - inner
        return dilate(outside / (outer - inner), REST_RATIO - self.ratio), turn, outside

    def from_tissue(self, depth: Tensor, turn: Tensor, clearance: Scalar = 0.0) -> Tensor:
        """The points (2, h, w) at these depths and turns, kept at least `clearance` outside the pupil."""
        inner, outer = self._span(turn)
        distance = inner + (dilate(depth, self.ratio - REST_RATIO) * (outer - inner)).clamp(min=clearance)
        heading = torch.stack([torch.cos(math.tau * turn), torch.sin(math.tau * turn)])
        return self.anatomy.pupil_offset.view(2, 1, 1) + distance * heading

    def _span(self, turn: Tensor) -> tuple[Tensor, Tensor]:
        """The distances from the pupil's centre to its margin and to the root."""
        offset = self.anatomy.pupil_offset
        inner = self.pupil_radius * look_up_ring(self.anatomy.pupil_shape[None], turn, torch.zeros(()), "bilinear")
        along = offset[0] * torch.cos(math.tau * turn) + offset[1] * torch.sin(math.tau * turn)
        outer = (self.root_radius**2 - offset.square().sum() + along**2).sqrt() - along
        return inner, torch.maximum(outer, inner + 0.05)
