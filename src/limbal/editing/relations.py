"""How the attributes hang together: what follows a target, and what is held."""

from collections.abc import Collection

# What each target carries along with it. Every other attribute is held.
FOLLOWS = {
    "pupil_radius": {"pupil_ratio"},
    "pupil_ratio": {"pupil_radius"},
    "iris_radius": {"pupil_radius", "sharpness", "eyelid_opening"},
    "sharpness": set(),
    "eyelid_opening": {"sharpness"},
    "gaze": {"pupil_radius", "iris_radius", "sharpness", "eyelid_opening"},
    "gaze_vertical": {"pupil_radius", "iris_radius", "sharpness", "eyelid_opening"},
    "roll": {"eyelid_opening"},
}
# The eye model holds its pose by itself, and more exactly than a pose can be measured.
POSE = {"gaze", "gaze_vertical", "roll"}


def implied(names: Collection[str]) -> set[str]:
    """A pupil's radius and ratio together decide the radius of the iris."""
    return set(names) | ({"iris_radius"} if {"pupil_radius", "pupil_ratio"} <= set(names) else set())


def held(targets: Collection[str]) -> set[str]:
    moving = implied(targets)
    return FOLLOWS.keys() - POSE - moving.union(*(FOLLOWS[name] for name in moving))


def holds_geometry(targets: Collection[str], custom: Collection[object]) -> bool:
    """Whether the paper's mask term applies."""
    return set(targets) <= {"sharpness"} and not custom
