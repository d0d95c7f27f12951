"""The segmenter's recipe."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.network import CROP_SIZE, GAZE_UNIT, Channel, cascade, channels_last, load_cascade, named_small
from limbal.io.digests import short_digest
from limbal.io.files import read_file
from limbal.training.degradations import (
    banding,
    cut_frame,
    expose,
    interlace,
    mask_as_iso,
    pixel_places,
    pixelate,
    sample_at,
)
from limbal.training.dice import Dice
from limbal.training.loop import Phase, Recipe
from limbal.training.stream import DeviceStream, scaled_uses
from limbal.training.views import numbered_view

USES = 8  # of each view, degraded anew each time, in batches of 16
WINDOW = 400  # batches of views that are held


class SegmenterRecipe(Recipe):
    """Teach each network of the cascade the six maps and the gaze, from the same views of the hard world.

    With weights to `start` from, any layers that those lack begin by changing nothing.
    """

    kind = "segmenter"

    def __init__(
        self,
        steps: int = 20_000,
        batch_size: int = 16,
        seed: int = 0,
        designs: Sequence[str] = ("medium",),
        start: Path | None = None,
    ) -> None:
        super().__init__(steps, batch_size, seed)
        self.designs, self.start = designs, start

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({"start": short_digest(read_file(self.start))} if self.start else {})

    def migrated(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        return named_small(tensors, "0.")

    @cached_property
    def views(self) -> DeviceStream:
        uses = scaled_uses(USES, self.batch_size)
        return DeviceStream(partial(numbered_view, self.seed), uses, WINDOW * self.batch_size, self.device)

    def phases(self) -> list[Phase]:
        self.networks = cascade(self.designs)
        if self.start:
            for network, begun in zip(self.networks.values(), load_cascade(self.start).values(), strict=False):
                network.load_state_dict(begun.state_dict(), strict=False)
        return [Phase(channels_last(self.networks), self.loss, rate=2.5e-3 if self.start else 4e-3, weight_decay=0.05)]

    def batch(self, step: int) -> list[Tensor]:
        rng = np.random.default_rng([self.seed, step, 1])
        return photographed(Dice(rng, self.batch_size, self.device), *self.views.draw(rng, step, self.batch_size))

    def loss(self, images: Tensor, labels: Tensor, gaze: Tensor, is_crop: Tensor) -> Tensor:
        """A whole frame only has to show where the iris and the opening are. In a crop, the iris counts most."""
        iris, opening = labels[:, Channel.IRIS], labels[:, Channel.BELOW_UPPER_LID] * labels[:, Channel.ABOVE_LOWER_LID]
        crop = is_crop.view(-1, 1, 1)
        area = iris.mean((1, 2), keepdim=True)
        discs = torch.where(area > 0, 1.8 * (area + 0.02).rsqrt(), 3).expand_as(iris)  # so that a small iris counts too
        lids, clutter = crop * (0.25 + iris), crop * (iris * opening + 0.03)
        weights = torch.stack([1.5 * discs, discs, lids, lids, clutter, 2 * clutter], dim=1)
        total = images.new_zeros(())
        for network in self.networks.values():
            logits, estimate = network(images)
            maps = F.binary_cross_entropy_with_logits(logits, labels, weights)
            between = product_loss(logits[:, Channel.BELOW_UPPER_LID : Channel.LASH], opening)
            error = F.smooth_l1_loss(estimate / GAZE_UNIT, gaze / GAZE_UNIT, reduction="none", beta=0.05)
            total = total + 6 * maps + 0.7 * between + 0.8 * (error.mean(1) * is_crop).mean()
        return total


def product_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """The cross-entropy of the product of several maps (B, n, H, W) against one (B, H, W)."""
    log_product = F.logsigmoid(logits).sum(1) - 1e-12
    return -torch.lerp((-log_product.expm1()).log(), log_product, truth).mean()


def photographed(dice: Dice, light: Tensor, labels: Tensor, gaze: Tensor, *flags: Tensor) -> list[Tensor]:
    """One of the many ways in which each view might be framed, mirrored and captured."""
    is_crop, is_near, is_ordinary = (flag.float().view(-1, 1, 1, 1) for flag in flags)
    side, harshness = 2 * dice.chance(0.5) - 1, 1 - 0.6 * is_ordinary
    x, y = _lens(dice, light[..., :CROP_SIZE, :CROP_SIZE], side, gaze, is_near, 1 - is_ordinary)
    images, labels = sample_at(light.float(), x, y, "bicubic"), sample_at(labels.float(), x, y) / 255
    images = expose(dice, images, harshness)
    images = interlace(dice, images + banding(dice, images, 0.06), 0.05)
    images = pixelate(dice, images, 1 + dice.chance(0.015 * is_crop) * dice.uniform(1, 8))
    pupil, iris, below, above, lash, glint = labels.split(1, dim=1)
    images = mask_as_iso(dice, images, iris, below * above, 0.015)
    images, cut = cut_frame(dice, images, 0.4 - 0.28 * is_crop, 0.25 + 0.17 * is_crop)
    shown = (pupil * (1 - cut)).amax((2, 3), keepdim=True) > 0.5
    labels = torch.cat([pupil * shown, iris * shown, below, above, torch.maximum(lash, cut), glint], dim=1)
    return [images, labels, gaze * F.pad(side.view(-1, 1), (0, 1), value=1.0), (is_crop * shown).flatten()]


def _lens(dice: Dice, crop: Tensor, side: Tensor, gaze: Tensor, is_near: Tensor, is_hard: Tensor) -> list[Tensor]:
    """Where each pixel looks: shifted and zoomed, with pixels out of square, and a near camera's perspective."""
    x, y = pixel_places(crop)
    zoom, aspect = dice.normal(0.05).clamp(max=0.1).exp(), (dice.chance(0.2 * is_hard) * dice.normal(0.04)).exp()
    x, y = side * x * zoom * aspect + dice.normal(3.0), y * zoom / aspect + dice.normal(3.0)
    across, up = gaze.deg2rad().sin().view(-1, 2, 1, 1).split(1, dim=1)
    recession = is_near * dice.uniform(0.1, 0.3) * (across * x - up * y) / (CROP_SIZE / 2)  # the far side looks smaller
    barrel = is_near * dice.uniform(0, 0.05) * (x**2 + y**2) / (CROP_SIZE / 2) ** 2
    waver = dice.chance(0.5 * is_hard) * dice.uniform(0, 1.6) * dice.field((4, 4), crop.shape[2:], channels=2)
    return [place * (1 + recession + barrel) + shift for place, shift in zip((x, y), waver.split(1, 1), strict=True)]
