"""Kinds of iris camera. A look changes the capture, never the identity."""

import math
from dataclasses import dataclass

from limbal.errors import LimbalError
from limbal.eye.scene import Camera


@dataclass(frozen=True)
class Look:
    description: str
    lamps: tuple[tuple[float, float], ...]  # where the cornea mirrors them, in millimetres from its centre of curvature
    lamp_size: tuple[float, float]  # of each of those images, across and down
    camera: Camera  # a typical capture's


def ring_of(count: int, radius: float) -> tuple[tuple[float, float], ...]:
    return tuple(
        (radius * math.cos(math.tau * k / count), radius * math.sin(math.tau * k / count)) for k in range(count)
    )


LOOKS = {
    "twin": Look(
        "Two lamps, a neutral exposure and a fine grain",
        ((-0.6, 0.3), (0.6, 0.3)),
        (0.13, 0.15),
        Camera(scale=18.7, defocus=1.0, sharpening=0.8, vignetting=0.2, gain=1.17, noise=0.0145, clumping=0.5),
    ),
    "ring": Look(
        "A close view inside a ring of lamps, bright and crisp",
        ring_of(8, 0.95),
        (0.14, 0.14),
        Camera(scale=22.0, defocus=1.2, sharpening=1.0, gain=1.25, gamma=0.9, noise=0.017, clumping=0.6),
    ),
    "single": Look(
        "One lamp, a hard tone curve that burns out the skin, and sharpened edges",
        ((-0.3, 0.8),),
        (0.17, 0.25),
        Camera(
            scale=18.0, defocus=2.0, sharpening=2.0, vignetting=0.1, gain=1.35, gamma=1.3, noise=0.014, clumping=0.8
        ),
    ),
    "dim": Look(
        "A wide, dim view under three small lamps, with dark corners",
        ((-0.9, -0.35), (1.0, -0.35), (1.0, 0.25)),
        (0.13, 0.13),
        Camera(
            scale=16.8, defocus=0.9, sharpening=1.2, vignetting=0.85, gamma=1.1, offset=0.03, noise=0.0115, clumping=0.6
        ),
    ),
}
DEFAULT_LOOK = "twin"


def look_named(name: str) -> Look:
    if name not in LOOKS:
        raise LimbalError(f"there is no look {name!r}; choose from {', '.join(LOOKS)}")
    return LOOKS[name]
