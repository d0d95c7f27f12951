"""How the attributes hang together: how far each can go, what follows it, and what is held."""

from collections.abc import Collection

from limbal.analysis.measurement import Measurement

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


def reach(start: Measurement) -> dict[str, tuple[float, float]]:
    """The least and greatest value that an ordinary image should be able to take."""
    radius, opening = start.iris_radius, start.eyelid_opening
    return {
        "pupil_radius": (0.2 * radius, 0.7 * radius),
        "iris_radius": (0.75 * radius, 1.25 * radius),
        "pupil_ratio": (20, 70),
        "sharpness": (start.sharpness / 4, min(2 * start.sharpness, 90)),
        "eyelid_opening": (0.6 * opening, min(1.1 * opening, 2 * radius - 1)),
        "gaze": (-60, 60),
        "gaze_vertical": (-30, 30),
        "roll": (-45, 45),
    }


def implied(names: Collection[str]) -> set[str]:
    """A pupil's radius and ratio together decide the radius of the iris."""
    return set(names) | ({"iris_radius"} if {"pupil_radius", "pupil_ratio"} <= set(names) else set())


def held(targets: Collection[str]) -> set[str]:
    moving = implied(targets)
    return FOLLOWS.keys() - POSE - moving.union(*(FOLLOWS[name] for name in moving))


def holds_geometry(targets: Collection[str], custom: Collection[object]) -> bool:
    """Whether the paper's mask term applies."""
    return set(targets) <= {"sharpness"} and not custom
