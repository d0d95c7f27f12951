"""From the targets that a user gives to the goals that a solver must meet."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from limbal.analysis.attributes import ATTRIBUTES, Attribute, roll_from
from limbal.analysis.segmentation import Segmentation
from limbal.editing.problem import Goal
from limbal.editing.relations import held
from limbal.errors import LimbalError


def goals_for(
    targets: Mapping[str, float],
    custom: Mapping[Callable[[Tensor], Tensor], float],
    image: Tensor,
    found: Segmentation,
    tolerance: float,
    hold_eyelids: bool,
) -> list[Goal]:
    """The targets, then what they hold. Nobody knows what a custom attribute needs to move, so it holds nothing."""
    attributes = ATTRIBUTES | ({"roll": roll_from(image, found)} if "roll" in targets else {})
    goals = [Goal(name, attributes[name], value, tolerance) for name, value in targets.items()]
    for function, value in custom.items():
        goals.append(Goal(f"{getattr(function, '__name__', 'custom')}()", _of_image(function), value, tolerance))
    kept = (set() if custom else held(targets)) | ({"eyelid_opening"} - targets.keys() if hold_eyelids else set())
    if {"pupil_ratio", "iris_radius"} <= kept:
        kept -= {"pupil_ratio" if found.iris.radius > 100 else "pupil_radius"}  # the stricter of the two holds both
    for name in sorted(kept):
        goals.append(Goal(name, ATTRIBUTES[name], float(ATTRIBUTES[name](image, found)), 2 * tolerance, held=True))
    return goals


def _of_image(function: Callable[[Tensor], Tensor]) -> Attribute:
    def attribute(image: Tensor, found: Segmentation) -> Tensor:
        value = function(image)
        if not isinstance(value, Tensor) or value.numel() != 1:
            got = f"the shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
            raise LimbalError(f"expected a custom attribute to return a tensor of one number, got {got}")
        if torch.is_grad_enabled() and image.requires_grad and not value.requires_grad:
            raise LimbalError("a custom attribute lost the gradient: write it in PyTorch, without detaching the image")
        return value.reshape(())

    return attribute
