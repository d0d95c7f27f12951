"""From the targets that a user gives to the settings that are applied and the goals that a solver must meet."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from limbal.analysis.attributes import Measure
from limbal.analysis.segmentation import Segmentation
from limbal.editing.attributes import ATTRIBUTES, held
from limbal.editing.origin import Origin
from limbal.editing.problem import Goal
from limbal.errors import LimbalError, UnreachableError

Custom = Mapping[Callable[[Tensor], Tensor], float]

FINEST_SHARE = 0.08  # the most that a tolerance of 1 allows a saturating attribute, as a share of its target


def checked_targets(given: Mapping[str, object], custom: Custom, tolerance: float) -> dict[str, float]:
    """Those that are not None. An exact setting must lie within its limits."""
    if unknown := given.keys() - ATTRIBUTES.keys():
        raise TypeError(f"edit() got an unexpected keyword argument {min(unknown)!r}")
    targets = {name: float(value) for name, value in given.items() if value is not None}  # type: ignore[arg-type]
    if not all(map(math.isfinite, [*targets.values(), *custom.values()])) or not 0 < tolerance < math.inf:
        raise LimbalError("targets must be finite numbers, and the tolerance must be above 0")
    for name, value in targets.items():
        low, high = ATTRIBUTES[name].limits
        if ATTRIBUTES[name].setting and not low <= value <= high:
            raise UnreachableError(f"cannot reach {spoken(name)} {value:g}, where an edit allows {low:g} to {high:g}")
    return targets


def goals_for(
    targets: Mapping[str, float],
    custom: Custom,
    origin: Origin,
    tolerance: float,
    hold_readings: bool,
    hold_eyelids: bool,
) -> list[Goal]:
    """The targets, then what they hold. Nobody knows what a custom attribute needs to move, so it holds nothing."""
    start = origin.original, origin.start.found

    def goal(name: str, value: float | None, is_held: bool) -> Goal:
        attribute = ATTRIBUTES[name]
        measure = attribute.measure(*start)
        own = 0.0 if attribute.is_relative else getattr(origin.measured, name)
        value = own if value is None else value
        share = min(1.0, FINEST_SHARE * abs(value) + 1e-3) if attribute.saturates and not is_held else 1.0
        return Goal(name, measure, own, value, tolerance * share * (1 + is_held), is_held, attribute.saturates)

    goals = [goal(name, value, False) for name, value in targets.items()]
    for function, value in custom.items():
        name, measure = f"{getattr(function, '__name__', 'custom')}()", _of_image(function)
        goals.append(Goal(name, measure, measure(*start).item(), value, tolerance))
    kept = held(targets) if hold_readings and not custom else set()
    kept |= {"eyelid_opening"} - targets.keys() if hold_eyelids else set()
    if {"pupil_ratio", "iris_radius"} <= kept:
        kept -= {"pupil_ratio" if start[1].iris.radius > 100 else "pupil_radius"}  # the stricter of the two holds both
    return goals + [goal(name, None, True) for name in sorted(kept)]


def holds_geometry(targets: Mapping[str, float], custom: Custom) -> bool:
    """Whether the paper's mask term applies: nothing that is asked for moves a boundary."""
    controls = [ATTRIBUTES[name].control for name in targets]
    return not custom and all(control and not control.is_geometric for control in controls)


def spoken(name: str) -> str:
    return name.replace("_", " ")


def _of_image(function: Callable[[Tensor], Tensor]) -> Measure:
    def attribute(image: Tensor, found: Segmentation) -> Tensor:
        value = function(image)
        if not isinstance(value, Tensor) or value.numel() != 1:
            got = f"the shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
            raise LimbalError(f"expected a custom attribute to return a tensor of one number, got {got}")
        if torch.is_grad_enabled() and image.requires_grad and not value.requires_grad:
            raise LimbalError("a custom attribute lost the gradient: write it in PyTorch, without detaching the image")
        return value.reshape(())

    return attribute
