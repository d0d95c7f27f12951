"""The tissue law: where each point of the iris goes as the pupil widens.

A point of tissue keeps its `depth`, 0 at the pupil's margin and 1 under the limbus, and its `turn` about the pupil.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from limbal.eye import optics
from limbal.eye.layer import look_up_ring
from limbal.eye.scene import Anatomy, Scalar, as_tensor

REST_RATIO = 40.0  # the pupil ratio at which depth is the rubber sheet's radius
DEEPEST = 1.2  # an iris texture's last row; a sideways view looks under the limbus


@dataclass(frozen=True)
class TissueLaw:
    """The iris as rings, whose shares of its width grow or shrink exponentially with the pupil ratio."""

    rings: Tensor  # their shares at the `REST_RATIO`, from the pupil outwards
    rates: Tensor  # all 0 for Daugman's rubber sheet

    def shares(self, ratio: Scalar) -> Tensor:
        ratio = as_tensor(ratio)
        return (self.rings.to(ratio).log() + self.rates.to(ratio) * (ratio - REST_RATIO) / 100).softmax(0)

    def move(self, radius: Tensor, start: Scalar, end: Scalar) -> Tensor:
        """Where tissue at a rubber-sheet `radius` goes when the pupil ratio changes from `start` to `end`."""
        before, after = (self.shares(ratio).to(radius.device) for ratio in (start, end))
        moved = radius
        for inner, width, stretch in zip(before.cumsum(0) - before, before, after / before - 1, strict=True):
            moved = moved + stretch * (radius - inner).clamp(min=0).clamp(max=width)
        return moved


# Fitted to real eyes by benchmarks/dilation.py. As the pupil widens, the collarette's ring folds up most.
TISSUE = TissueLaw(torch.tensor([0.08, 0.22, 0.15, 0.25, 0.3]), torch.tensor([0.4, -0.84, -0.05, 0.52, -0.03]))
# Fitted to the same eyes between the first segmenter's boundaries. Stored templates and latents depend on it.
STRIP_LAW = TissueLaw(torch.tensor([0.17, 0.13, 0.15, 0.2, 0.35]), torch.tensor([-0.38, -1.01, 0.32, 0.81, 0.26]))


@dataclass(frozen=True)
class Annulus:
    """The iris of one eye at one pupil ratio, in millimetres on the iris itself."""

    anatomy: Anatomy
    ratio: Scalar
    pupil_radius: Tensor
    root_radius: Tensor

    @classmethod
    def of(cls, anatomy: Anatomy, ratio: Scalar) -> "Annulus":
        apparent = torch.stack([as_tensor(anatomy.limbus_radius * ratio / 100), as_tensor(anatomy.limbus_radius)])
        return cls(anatomy, ratio, *optics.true_radius(anatomy, apparent))

    def to_tissue(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The depth and turn of points (2, h, w), and their distance outside the pupil."""
        x, y = points - self.anatomy.pupil_offset.view(2, 1, 1)
        x = x + 1e-6  # the angle has no gradient at the very centre
        turn = torch.atan2(y, x) / math.tau
        inner, outer = self._span(turn)
        outside = torch.hypot(x, y) - inner
        return TISSUE.move(outside / (outer - inner), self.ratio, REST_RATIO), turn, outside

    def from_tissue(self, depth: Tensor, turn: Tensor, clearance: Scalar = 0.0) -> Tensor:
        """The points (2, h, w) at these depths and turns, kept at least `clearance` outside the pupil."""
        inner, outer = self._span(turn)
        distance = inner + (TISSUE.move(depth, REST_RATIO, self.ratio) * (outer - inner)).clamp(min=clearance)
        heading = torch.stack([torch.cos(math.tau * turn), torch.sin(math.tau * turn)])
        return self.anatomy.pupil_offset.view(2, 1, 1) + distance * heading

    def _span(self, turn: Tensor) -> tuple[Tensor, Tensor]:
        """The distances from the pupil's centre to its margin and to the root."""
        offset = self.anatomy.pupil_offset
        ripple = look_up_ring(self.anatomy.pupil_shape[None], turn, torch.zeros(()), "bilinear") - 1
        inner = self.pupil_radius + ripple * self.pupil_radius.clamp(max=self.anatomy.ripple_limit)
        along = offset[0] * torch.cos(math.tau * turn) + offset[1] * torch.sin(math.tau * turn)
        outer = (self.root_radius**2 - offset.square().sum() + along**2).sqrt() - along
        return inner, torch.maximum(outer, inner + 0.05)
