"""A StyleGAN as the editor's decoder."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.editing.choices import Fit, Space
from limbal.editing.decoders import Decoder
from limbal.editing.stylegan.files import generator_from
from limbal.editing.stylegan.generator import Generator
from limbal.editing.stylegan.placement import HEIGHT, WIDTH, PlacedGenerator
from limbal.errors import LimbalError
from limbal.jobs.devices import run_method

LUMA = 0.299, 0.587, 0.114  # as colour files are read
PADDING = 192 / 255  # the grey beside the published StyleGAN3 irises of Tinsley, Czajka and Flynn


class StyleGANDecoder(Decoder):
    """The 640×480 images of a generator, of the one in a file or of the shipped one, starting from that of a `seed`.

    The latent is a z, a w, or for `w+` each layer's w in turn. `truncation` draws the mapping's result towards its
    mean, so in W and W+ it decides only the start. A conditional generator needs a `label`.
    """

    seeded = True
    noise: Sequence[Tensor] = ()  # an inversion's tuned maps

    def __init__(
        self,
        generator: Generator | str | Path | None = None,
        seed: int = 0,
        *,
        space: Space = "z",
        truncation: float = 1.0,
        label: int | None = None,
        fit: Fit = "stretch",
    ) -> None:
        if space not in get_args(Space) or fit not in get_args(Fit):
            raise LimbalError(f"expected the space z, w or w+ and the fit stretch or pad, got {space!r} and {fit!r}")
        if not math.isfinite(truncation):
            raise LimbalError(f"expected a finite truncation, got {truncation}")
        self.generator = generator_from(generator)
        self.space, self.truncation, self.fit = space, truncation, fit
        if isinstance(self.generator, PlacedGenerator):
            self.fixed |= {"gaze", "gaze_vertical"}
        self.labels = _labels(self.generator, label)
        start = self.generator.z_of(seed)
        if space != "z":
            styles = self._styles_of(start).detach()
            start = styles[:, 0] if space == "w" else styles
        self.start = start.flatten().cpu()

    def styles(self, latent: Tensor) -> Tensor:
        """A latent of this decoder's space in W+, (1, styles, w_size)."""
        latent = latent[None].to(self.generator.mapping.w_avg)
        if self.space == "z":
            return self._styles_of(latent)
        return (
            self.generator.broadcast(latent) if self.space == "w" else latent.view(1, self.generator.shape.styles, -1)
        )

    def expected(self, latent: Tensor) -> dict[str, Tensor]:
        return self.generator.expected(self.styles(latent)[0])

    def _styles_of(self, z: Tensor) -> Tensor:
        return self.generator.broadcast(self.generator.mapping(z, self.labels, self.truncation))

    def __call__(self, latent: Tensor) -> Tensor:
        (drawn,) = run_method(self.generator, "draw", self.styles(latent), list(self.noise))
        image = (drawn.cpu().clamp(-1, 1) + 1) / 2
        if image.isnan().any():
            raise LimbalError("the generator gives values that are not numbers; its weights may be damaged")
        return fitted(image[0] if len(image) == 1 else torch.tensordot(torch.tensor(LUMA), image, 1), self.fit)


def fitted(image: Tensor, fit: Fit) -> Tensor:
    """An image (H, W) as 640×480: stretched, or enlarged evenly and then padded."""
    if image.shape == (HEIGHT, WIDTH):
        return image
    scale = min(HEIGHT / image.shape[0], WIDTH / image.shape[1])
    height, width = (HEIGHT, WIDTH) if fit == "stretch" else (max(1, round(scale * side)) for side in image.shape)
    image = F.interpolate(image[None, None], (height, width), mode="bicubic", antialias=True)[0, 0].clamp(0, 1)
    left, top = (WIDTH - width) // 2, (HEIGHT - height) // 2
    return F.pad(image, (left, WIDTH - width - left, top, HEIGHT - height - top), value=PADDING)


def _labels(generator: Generator, label: int | None) -> Tensor | None:
    count = generator.latents.labels
    if not count and label is not None:
        raise LimbalError("this generator is not conditional, so it takes no --label")
    if count and label not in range(count):
        raise LimbalError(f"this generator is conditional: give --label, from 0 to {count - 1}")
    return torch.tensor([label], device=generator.mapping.w_avg.device) if count else None
