"""The encoder's recipe: it learns from a generator's own images, whose latents are known."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator as Random
from torch import Tensor

from limbal.editing.choices import Fit
from limbal.editing.inversion.encoder import KIND, SIZE, Encoder
from limbal.editing.stylegan.decoder import StyleGANDecoder
from limbal.editing.stylegan.generator import Generator
from limbal.training.loop import Phase, Recipe
from limbal.training.stream import Stream

DIRECTIONS, PROBES = 20, 200


class EncoderRecipe(Recipe):
    kind = KIND

    def __init__(
        self, generator: Generator, steps: int = 3000, batch_size: int = 32, seed: int = 0, fit: Fit = "stretch"
    ) -> None:
        super().__init__(steps, batch_size, seed)
        self.generator, self.fit = generator, fit
        self.pairs = Stream(self._pair, uses=24, window=6000)

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"generator": self.generator.digest(), "fit": self.fit}

    def phases(self) -> list[Phase]:
        self.encoder, self.visible = Encoder(self.generator.latents.w_size), self._visible_directions()
        return [Phase(self.encoder, self.loss, rate=2e-3, weight_decay=0.2)]

    def batch(self, step: int) -> list[Tensor]:
        rng = np.random.default_rng([self.seed, step])
        images, offsets = zip(*self.pairs.draw(rng, step, self.batch_size), strict=True)
        return [torch.stack([_photographed(rng, image) for image in images])[:, None], torch.stack(offsets)]

    def loss(self, images: Tensor, offsets: Tensor) -> Tensor:
        visible = self.visible.to(offsets)
        return (self.encoder(images) - offsets @ visible.T @ visible).square().sum(1).mean() / len(visible)

    def _visible_directions(self) -> Tensor:
        """The directions of W that change a coarse image most. The rest would only be learned by heart."""
        slopes = []
        for number in range(min(PROBES, self.steps)):
            decoder = self._decoder(number)
            coarse = F.adaptive_avg_pool2d(decoder(decoder.start.requires_grad_())[None], (SIZE[0] // 2, SIZE[1] // 2))
            slopes.append(torch.autograd.grad(coarse, decoder.start, torch.randn_like(coarse))[0])
        return torch.linalg.svd(torch.stack(slopes), full_matrices=False).Vh[:DIRECTIONS]

    @torch.no_grad()
    def _pair(self, number: int) -> tuple[Tensor, Tensor]:
        """An image, and the offset of its w from the mean."""
        decoder = self._decoder(number)
        image = F.adaptive_avg_pool2d(decoder(decoder.start)[None], SIZE)[0]
        return image, decoder.start - self.generator.mapping.w_avg

    def _decoder(self, number: int) -> StyleGANDecoder:
        """Half of them start further out than usual, as real eyes will."""
        rng, labels = np.random.default_rng([self.seed, number, 1]), self.generator.latents.labels
        seed, reach = int(rng.integers(2**32)), float(rng.choice([1.0, 1.6]))
        label = int(rng.integers(labels)) if labels else None
        return StyleGANDecoder(self.generator, seed, space="w", truncation=reach, label=label, fit=self.fit)


def _photographed(rng: Random, image: Tensor) -> Tensor:
    """With grain, and at times cut short by the edges of a frame."""
    top, bottom, left, right = (rng.integers(2) * rng.uniform(0, 0.3, 4) * np.repeat(SIZE, 2)).astype(int)
    kept = image[top : SIZE[0] - bottom, left : SIZE[1] - right]
    grain = torch.from_numpy(rng.standard_normal(kept.shape, np.float32)) * rng.uniform(0, 0.04)
    return F.pad(kept + grain, (left, right, top, bottom), value=float(kept.mean()))
