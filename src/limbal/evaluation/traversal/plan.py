"""Which edits the study asks for."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from limbal.analysis.measurement import Measurement
from limbal.editing.attributes import reach
from limbal.editing.solvers import SOLVERS
from limbal.errors import LimbalError
from limbal.evaluation.traversal.sources import Sources

SEEDS, TARGETS = 10, 5  # at a scale of 1
ATTRIBUTES = "pupil_radius", "iris_radius", "pupil_ratio", "sharpness"
DIRECTIONS = "down", "up"
TOLERANCE = 1.0
EDITS = "edits"  # the folder of their images


@dataclass(frozen=True)
class Plan:
    """The seeds, and the targets in each direction, each shrink by the square root of the `scale`."""

    sources: Sources
    scale: float = 1.0
    solver: str = "gauss-newton"
    max_steps: int = 2000
    gate: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.scale <= 1:
            raise LimbalError(f"expected a scale above 0 and up to 1, got {self.scale:g}")
        if self.solver not in SOLVERS:
            raise LimbalError(f"expected the solver {' or '.join(SOLVERS)}, got {self.solver!r}")
        if not self.sources.spaces:
            raise LimbalError("expected at least one latent space")

    @property
    def seeds(self) -> int:
        return max(1, round(SEEDS * self.scale**0.5))

    @property
    def targets(self) -> int:
        return max(1, round(TARGETS * self.scale**0.5))

    @property
    def is_gated(self) -> bool:
        """A photograph never has to pass the gate."""
        return self.gate and not self.sources.photographs


@dataclass(frozen=True)
class Request:
    seed: int
    space: str
    identity_loss: bool
    attribute: str
    direction: str
    share: float  # of the way from the start to the end of the reach
    start: float
    asked: float
    image: str  # where the result is kept, within the study's folder


def requests(plan: Plan, seed: int, space: str, start: Measurement) -> Iterator[Request]:
    """Targets in even steps to each end of the reach. There are none towards an end that the start is already past."""
    folder = f"{EDITS}/seed{seed}-space{1 + list(plan.sources.spaces).index(space)}"  # a name could be any text
    for attribute in ATTRIBUTES:
        value, (low, high) = getattr(start, attribute), reach(start)[attribute]
        for direction, span in zip(DIRECTIONS, (min(low - value, 0), max(high - value, 0)), strict=True):
            for step, identity_loss in product(range(1, plan.targets + 1), (True, False)) if span else ():
                share = step / plan.targets
                image = f"{folder}/{attribute}-{direction}{step}-{'with' if identity_loss else 'without'}.png"
                yield Request(
                    seed, space, identity_loss, attribute, direction, share, value, value + share * span, image
                )
