"""Decoders: differentiable maps from a latent to an image."""

import math
from collections.abc import Callable, Collection, Mapping

from torch import Tensor

from limbal.editing.attributes import ATTRIBUTES


class Decoder:
    """Any differentiable `function` from a latent vector to an image (H, W) of 0 to 1, and the latent to start from.

    A subclass that knows more about its images can tell the solver, through the other methods.
    """

    seeded = False  # whether the start was drawn at random, and so has to pass the quality gate
    fixed = frozenset(name for name, attribute in ATTRIBUTES.items() if not attribute.equation)  # it cannot move these

    @property
    def is_moved(self) -> bool:
        """Whether the image of `start` differs from the edit's starting image."""
        return False

    def __init__(self, function: Callable[[Tensor], Tensor], start: Tensor) -> None:
        self.function, self.start = function, start

    def __call__(self, latent: Tensor) -> Tensor:
        return self.function(latent)

    def bounds(self, targets: Collection[str], held: Collection[str]) -> tuple[Tensor, Tensor]:
        """The least and greatest latent that an edit with these goals may use."""
        return self.start - math.inf, self.start + math.inf

    def expected(self, latent: Tensor) -> dict[str, Tensor]:
        """Attributes that follow from the latent itself, up to a constant. Their gradients need no image.

        Sharpness is in log-odds.
        """
        return {}

    def towards(self, changes: Mapping[str, float], bounds: tuple[Tensor, Tensor]) -> Tensor:
        """A first guess at the latent that changes these attributes by so much. Sharpness is in log-odds."""
        return self.start

    def steady(self, latent: Tensor) -> Tensor:
        """The image, which may leave out of its gradient whatever `expected` covers. That can be much cheaper."""
        return self(latent)

    def invented(self, latent: Tensor) -> Tensor | None:
        """The pixels that show something which the starting photograph did not."""
        return None
