"""What an edit asks for: the goals, and the terms of the paper's loss (eq. 2)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.attributes import Measure
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import SegmenterLike
from limbal.analysis.strips import ANGLES, Strip, unwrap
from limbal.editing.decoders import Decoder
from limbal.editing.identity import FilterBank, default_filters


@dataclass(frozen=True)
class Goal:
    """An attribute that must end within `tolerance` of `value`. A held one may drift freely within half of that."""

    name: str
    attribute: Measure
    start: float  # its value in the starting image
    value: float
    tolerance: float
    held: bool = False
    saturates: bool = False  # whether it runs from 0 to 100 like a logistic curve, and is best solved for in log-odds

    def change(self, current: float) -> float:
        """From a value to its aim."""
        if not self.saturates:
            return self.aim(current) - current
        share, wanted = (min(max(score / 100, 1e-6), 1 - 1e-6) for score in (current, self.aim(current)))
        return math.log(wanted / (1 - wanted) * (1 - share) / share)

    def slope(self, current: float) -> float:
        """Of the value, against what `change` is in."""
        return max(current * (1 - current / 100), 1e-4) if self.saturates else 1.0

    def aim(self, current: float) -> float:
        """A held value that has missed its goal is taken all the way back, and a lesser drift only to the slack."""
        slack = self.tolerance / 2 if self.held and self.excess(current) < 1 else 0.0
        return min(max(current, self.value - slack), self.value + slack)

    def excess(self, current: float) -> float:
        """How far a value is from the goal, in tolerances. Below 1 the goal is met."""
        return abs(current - self.value) / self.tolerance


@dataclass(frozen=True)
class LossWeights:
    """The λ of eq. 2."""

    attribute: float = 1.0
    identity: float = 1.0
    mask: float = 1.0  # counts where the edit should leave the geometry alone
    eyelid: float = 0.0  # above 0 it holds the eyelid opening, even while the iris radius changes
    pull: float = 0.0  # towards the starting latent


@dataclass(frozen=True)
class Trial:
    """One latent, with its image and what that image measures."""

    latent: Tensor
    pixels: np.ndarray  # 8-bit
    image: Tensor  # those pixels as they are read back once saved
    found: Segmentation
    values: list[Tensor]  # one for each goal


@dataclass(frozen=True)
class Problem:
    """What a solver is given: it yields `evaluate(latent)` at each step, within `bounds`."""

    decoder: Decoder
    goals: Sequence[Goal]
    weights: LossWeights
    segmenter: SegmenterLike
    filters: FilterBank | None
    original: Tensor
    original_found: Segmentation
    saved: Callable[[np.ndarray], np.ndarray]
    carry: Callable[[Tensor], Segmentation] | None = None  # a latent's boundaries, in place of the segmenter's
    refine: Callable[[Tensor], Tensor] | None = None  # improves the decoder's guess

    @cached_property
    def bounds(self) -> tuple[Tensor, Tensor]:
        targets, held = ([goal.name for goal in self.goals if goal.held == kind] for kind in (False, True))
        return self.decoder.bounds(targets, held)

    @cached_property
    def guess(self) -> Tensor:
        """The decoder's own first guess at the answer."""
        changes = {goal.name: goal.change(goal.start) for goal in self.goals}
        guess = self.decoder.towards(changes, self.bounds)
        return self.refine(guess) if self.refine else guess

    def evaluate(self, latent: Tensor, exact: bool = True, penalised: bool = True) -> Trial:
        """Measure the image of a latent as it would be saved. Gradients skip the rounding.

        Unless they must be `exact`, they come from the decoder for the attributes that it expects. Only a trial that
        will be `penalised` needs the whole gradient of its image.
        """
        latent = latent.detach().requires_grad_()
        image = (self.decoder if penalised else self.decoder.steady)(latent).clamp(0, 1)
        pixels = to_array(image)
        image = to_tensor(self.saved(pixels)) + (image - image.detach())
        expected = self.decoder.expected(latent)
        found = self._segment(image.detach() if expected and not (exact or penalised) else image, latent)
        values = [goal.attribute(image, found) for goal in self.goals]
        for index, goal in enumerate(self.goals):
            if goal.name in expected and not (exact and values[index].requires_grad):
                value, model = values[index].detach(), expected[goal.name]
                values[index] = value + goal.slope(float(value)) * (model - model.detach())
        return Trial(latent, pixels, image, found, values)

    def unchanged(self) -> Trial:
        """The starting image itself."""
        pixels = to_array(self.original)
        image, start = to_tensor(self.saved(pixels)), self.decoder.start
        if torch.equal(image, self.original):
            return Trial(start, pixels, image, self.original_found, [torch.tensor(goal.start) for goal in self.goals])
        found = self._segment(image, start)
        return Trial(start, pixels, image, found, [goal.attribute(image, found) for goal in self.goals])

    def _segment(self, image: Tensor, latent: Tensor) -> Segmentation:
        return self.carry(latent.detach()) if self.carry else self.segmenter(image)

    def excess(self, trial: Trial) -> Tensor:
        return torch.tensor([goal.excess(value.item()) for goal, value in zip(self.goals, trial.values, strict=True)])

    def solved(self, trial: Trial) -> bool:
        return bool((self.excess(trial) < 1).all())

    def loss(self, trial: Trial) -> Tensor:
        """Eq. 2, with the L1 attribute losses of eqs. 5 and 7 to 10."""
        total = self.penalty(trial)
        for goal, value in zip(self.goals, trial.values, strict=True):
            is_eyelid_term = goal.held and goal.name == "eyelid_opening" and self.weights.eyelid
            weight = self.weights.eyelid if is_eyelid_term else self.weights.attribute
            total = total + weight * (value - goal.aim(value.item())).abs()
        return total

    def penalty(self, trial: Trial) -> Tensor:
        """The terms that compare the image and its latent with the starting ones."""
        total = self.weights.pull * (trial.latent - self.decoder.start).square().sum() / 2
        if self.weights.identity:
            total = total + self.weights.identity * self.identity_loss(trial)
        if self.weights.mask:
            total = total + self.weights.mask * self.mask_loss(trial)
        return total

    def identity_loss(self, trial: Trial) -> Tensor:
        """Eq. 3: the mean of |φ(x) − φ(x₀)| where both show iris. Each is unwrapped with its own boundaries."""
        strip = unwrap(trial.image, trial.found)
        for goal, value in zip(self.goals, trial.values, strict=True):
            if goal.name == "roll":  # Unless it is undone, the loss opposes it.
                columns = round(value.item() * ANGLES / 360)
                strip = Strip(strip.pixels.roll(columns, 1), strip.mask.roll(columns, 1))
        features, seen = self._original_features
        both = seen * strip.mask.detach()
        return ((self._features(strip) - features).abs().mean(0) * both).sum() / (both.sum() + 1e-6)

    def mask_loss(self, trial: Trial) -> Tensor:
        """Eq. 4: the cross-entropy of the mask against the starting one, less its value when they are equal."""
        start = self._original_mask
        return F.binary_cross_entropy(0.01 + 0.98 * trial.found.mask, start) - F.binary_cross_entropy(start, start)

    def _features(self, strip: Strip) -> Tensor:
        return (self.filters or default_filters())(strip)

    @cached_property
    def _original_features(self) -> tuple[Tensor, Tensor]:
        strip = unwrap(self.original, self.original_found)
        return self._features(strip), strip.mask

    @cached_property
    def _original_mask(self) -> Tensor:
        return 0.01 + 0.98 * self.original_found.mask
