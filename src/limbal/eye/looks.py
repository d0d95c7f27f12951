"""Kinds of iris camera. A look changes the capture, never the identity."""

from dataclasses import dataclass

from limbal.errors import LimbalError


@dataclass(frozen=True)
class Look:
    description: str


LOOKS = {
    "twin": Look("Two lamps, a neutral exposure and a fine grain"),
    "ring": Look("A close view inside a ring of lamps, bright and crisp"),
    "single": Look("One lamp, a hard tone curve that burns out the skin, and sharpened edges"),
    "dim": Look("A wide, dim view with dark corners"),
}
DEFAULT_LOOK = "twin"


def look_named(name: str) -> Look:
    if name not in LOOKS:
        raise LimbalError(f"there is no look {name!r}; choose from {', '.join(LOOKS)}")
    return LOOKS[name]
