"""The frontaliser's recipe: Pix2Pix, with a choice of losses."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from limbal.errors import LimbalError
from limbal.recognition.frontalizer import standardised
from limbal.recognition.pix2pix import GREY, Architecture, Discriminator, Generator, resized
from limbal.training.loop import Phase, Recipe
from limbal.training.strip_losses import LOSSES, adversarial
from limbal.training.strip_pairs import Pairs

PAPER_LOSSES = "l1", "ssim", "matrix-product"
DEFAULT_LOSSES = "l1", "ssim", "matrix-similarity", "code", "bands"


class FrontalizerRecipe(Recipe):
    kind = "frontalizer"

    def __init__(
        self,
        pairs: Pairs,
        architecture: Architecture,
        losses: Sequence[str] = DEFAULT_LOSSES,
        steps: int = 2000,
        batch_size: int = 8,
        seed: int = 0,
    ) -> None:
        super().__init__(steps, batch_size, seed)
        self.pairs, self.architecture, self.losses = pairs, architecture, known_losses(losses)

    @property
    def settings(self) -> dict[str, Any]:
        own = {"architecture": asdict(self.architecture), "losses": self.losses, "pairs": self.pairs.name}
        return super().settings | own

    def phases(self) -> list[Phase]:
        self.generator, self.discriminator = Generator(self.architecture), Discriminator(self.architecture.width)
        rate = 2e-4 * 64 / self.architecture.width  # Pix2Pix's at its own width; narrower networks bear more
        betas = 0.5, 0.999
        first = Phase(self.generator, self.generator_loss, rate, betas)
        if self.architecture.displacement:
            first = Phase(self.generator, self.generator_loss, 3 * rate)
        return [first, Phase(self.discriminator, self.discriminator_loss, 2e-4, betas)]

    def batch(self, step: int) -> list[Tensor]:
        pairs = self.pairs.draw(np.random.default_rng([self.seed, step, 3]), step, self.batch_size)
        off_angle, cues, frontal = (
            torch.stack(part).float() for part in zip(*(p.tensors() for p in pairs), strict=True)
        )
        return [standardised(off_angle), cues, standardised(frontal)]

    def generator_loss(self, off_angle: Tensor, cues: Tensor, frontal: Tensor) -> Tensor:
        """Eq. 12, where both strips show the iris. Nothing is gained by hiding more, as the mask has no gradient."""
        generated = self.generator(off_angle, cues)
        seen = generated[:, 1:].detach() * frontal[:, 1:]
        given, made, wanted = _shown(off_angle, off_angle[:, 1:]), _shown(generated, seen), _shown(frontal, seen)
        self.judged = given, made.detach(), wanted
        total = adversarial(self.discriminate(given, made), real=True)
        with torch.autocast(made.device.type, enabled=False):
            return total + sum(weight * loss(made, wanted) for weight, loss in map(LOSSES.__getitem__, self.losses))

    def discriminator_loss(self, *batch: Tensor) -> Tensor:
        """Eq. 1, on the strips that the generator has just made."""
        given, made, wanted = self.judged
        return (
            adversarial(self.discriminate(given, wanted), True) + adversarial(self.discriminate(given, made), False)
        ) / 2

    def discriminate(self, given: Tensor, frontal: Tensor) -> Tensor:
        both = resized(4 * (torch.cat([given, frontal], dim=1) - GREY), self.architecture.shape)
        return self.discriminator(both.contiguous(memory_format=torch.channels_last)).float()


def known_losses(names: Sequence[str]) -> list[str]:
    if unknown := [name for name in names if name not in LOSSES]:
        raise LimbalError(f"expected losses among {', '.join(LOSSES)}, got {unknown[0]!r}")
    return [name for name in LOSSES if name in names]


def _shown(strips: Tensor, mask: Tensor) -> Tensor:
    return GREY + (strips[:, :1] - GREY) * mask
