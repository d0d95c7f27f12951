"""Which attributes vary, and over what values."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from limbal.editing.attributes import ATTRIBUTES, LENGTH
from limbal.errors import LimbalError

Values = str | float | Iterable[float]

USUAL = {"pupil_ratio": "25:65", "sharpness": "50%:120%"}
MOST_STEPS = 1000
FORMS = "a range such as 25:65, a grid such as -50:50:10 or a list such as 20,40"


@dataclass(frozen=True)
class Spread:
    """One attribute's values: the two ends of a range, or the points of a grid."""

    name: str
    values: tuple[float, ...]
    is_range: bool = False
    is_relative: bool = False  # the values are percentages of each image's own

    def __post_init__(self) -> None:
        if self.name not in ATTRIBUTES:
            raise LimbalError(f"cannot vary {self.name!r}; choose from {', '.join(ATTRIBUTES).replace('_', '-')}")
        low, high = ATTRIBUTES[self.name].limits
        if self.is_relative:
            if not ATTRIBUTES[self.name].control:
                raise LimbalError(f"{self.name}: expected plain numbers, got percentages")
            low, high = LENGTH
        if outside := [value for value in self.values if not (low <= value <= high and math.isfinite(value))]:
            expected = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
            raise LimbalError(f"{self.name}: expected values {expected}, got {outside[0]:g}")
        if self.is_range and self.values[0] > self.values[1]:
            raise LimbalError(f"{self.name}: expected the lower end first, got {self}")

    def __str__(self) -> str:
        return (":" if self.is_range else ",").join(f"{value:.12g}{'%' * self.is_relative}" for value in self.values)

    @classmethod
    def of(cls, name: str, given: Values) -> "Spread":
        """From text as on the command line, a number, a tuple (low, high) or any other sequence of points."""
        name, separator, is_relative = name.replace("-", "_"), ",", False
        try:
            if isinstance(given, str):
                separator, is_relative = ":" if ":" in given else ",", "%" in given
                parts = [part.strip() for part in given.split(separator)]
                if any(part.endswith("%") != is_relative for part in parts):
                    raise LimbalError(f"{name}: expected % after every number or after none, got {given!r}")
                numbers = [float(part.removesuffix("%")) for part in parts]
            else:
                numbers = [float(number) for number in (given if isinstance(given, Iterable) else [given])]
                separator = ":" if isinstance(given, tuple) and len(given) == 2 else ","
            if not numbers or (separator == ":" and len(numbers) > 3):
                raise ValueError
        except (TypeError, ValueError):
            raise LimbalError(f"{name}: expected {FORMS}, got {given!r}") from None
        is_grid = separator == ":" and len(numbers) == 3
        values = tuple(dict.fromkeys(_grid(name, *numbers) if is_grid else numbers))
        return cls(name, values, separator == ":" and not is_grid and len(values) == 2, is_relative)

    @property
    def points(self) -> int:
        return 1 if self.is_range else len(self.values)

    def draw(self, rng: Generator, point: int) -> float:
        """A random value of a range, or that point of a grid."""
        return round(rng.uniform(self.values[0], self.values[1]), 3) if self.is_range else self.values[point]


@dataclass(frozen=True)
class Variation:
    """Several attributes' spreads. Their grids cross, and their ranges are drawn anew at each point."""

    spreads: tuple[Spread, ...]

    @classmethod
    def of(cls, vary: Mapping[str, Values] | None) -> "Variation":
        """With nothing to vary, it is the `USUAL` one."""
        spreads = {spread.name: spread for spread in (Spread.of(*pair) for pair in (vary or USUAL).items())}
        if len(spreads) < len(vary or USUAL):
            raise LimbalError("an attribute is varied twice")
        if {"pupil_ratio", "pupil_radius", "iris_radius"} <= spreads.keys():
            raise LimbalError("any two of the pupil ratio, pupil radius and iris radius decide the third; vary two")
        return cls(tuple(spreads[name] for name in ATTRIBUTES if name in spreads))

    @property
    def settings(self) -> dict[str, str]:
        return {spread.name: str(spread) for spread in self.spreads}

    @property
    def points(self) -> int:
        return math.prod(spread.points for spread in self.spreads)

    @property
    def is_random(self) -> bool:
        return any(spread.is_range for spread in self.spreads)

    def plan(self, rng: Generator, count: int) -> list[int]:
        """The points for `count` variants: every point as often as all can be, and then some at random."""
        rounds, rest = divmod(count, self.points)
        some = sorted(rng.choice(self.points, rest, replace=False).tolist())
        return [number % self.points for number in range(rounds * self.points)] + some

    def targets(self, rng: Generator, point: int, own: Mapping[str, float]) -> dict[str, float]:
        """The targets at one point, for an image that measures `own`."""
        places = np.unravel_index(point, [spread.points for spread in self.spreads])
        targets = {}
        for spread, place in zip(self.spreads, places, strict=True):
            value = spread.draw(rng, int(place))
            targets[spread.name] = round(value * own[spread.name] / 100, 3) if spread.is_relative else value
        return targets


def _grid(name: str, first: float, last: float, step: float) -> list[float]:
    if not (0 < step < math.inf and 0 <= (last - first) / step <= MOST_STEPS):
        raise LimbalError(
            f"{name}: expected LOW:HIGH:STEP that goes up in {MOST_STEPS} steps or fewer, "
            f"got {first:g}:{last:g}:{step:g}"
        )
    return [round(first + step * index, 9) + 0.0 for index in range(int((last - first) / step + 1e-9) + 1)]
