"""From targets to goals: which attributes must stay as they are."""

from collections.abc import Callable, Collection, Mapping

from torch import Tensor

from limbal.analysis.attributes import ATTRIBUTES
from limbal.analysis.segmentation import Segmentation
from limbal.editing.problem import Attribute, Goal

# What each target carries along with it. Every other attribute is held.
FOLLOWS = {
    "pupil_radius": {"pupil_ratio"},
    "pupil_ratio": {"pupil_radius"},
    "iris_radius": {"pupil_radius", "sharpness", "eyelid_opening"},
    "sharpness": set(),
    "eyelid_opening": {"sharpness"},
}


def held(targets: Collection[str]) -> set[str]:
    moving = set(targets) | ({"iris_radius"} if {"pupil_radius", "pupil_ratio"} <= set(targets) else set())
    return ATTRIBUTES.keys() - moving.union(*(FOLLOWS[name] for name in moving))


def holds_geometry(targets: Collection[str], custom: Collection[object]) -> bool:
    """Whether the paper's mask term applies."""
    return set(targets) <= {"sharpness"} and not custom


def goals_for(
    targets: Mapping[str, float],
    custom: Mapping[Callable[[Tensor], Tensor], float],
    image: Tensor,
    found: Segmentation,
    tolerance: float,
    hold_eyelids: bool,
) -> list[Goal]:
    """The targets, then what they hold. Nobody knows what a custom attribute needs to move, so it holds nothing."""
    goals = [Goal(name, ATTRIBUTES[name], value, tolerance) for name, value in targets.items()]
    for function, value in custom.items():
        goals.append(Goal(f"{getattr(function, '__name__', 'custom')}()", _of_image(function), value, tolerance))
    kept = (set() if custom else held(targets)) | ({"eyelid_opening"} - targets.keys() if hold_eyelids else set())
    if {"pupil_ratio", "iris_radius"} <= kept:
        kept -= {"pupil_ratio" if found.iris.radius > 100 else "pupil_radius"}  # the stricter of the two holds both
    for name in sorted(kept):
        goals.append(Goal(name, ATTRIBUTES[name], float(ATTRIBUTES[name](image, found)), 2 * tolerance, held=True))
    return goals


def _of_image(function: Callable[[Tensor], Tensor]) -> Attribute:
    return lambda image, found: function(image)
