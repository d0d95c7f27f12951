"""The segmenter's recipe."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from limbal.analysis.network import CROP_SIZE, GAZE_UNIT, Channel, SegmenterNetwork, channels_last
from limbal.training.loop import Phase, Recipe
from limbal.training.stream import Stream
from limbal.training.views import VIEW_SIZE, View, draw_view
from limbal.training.wear import cut_frame, expose, mask_as_iso, obstruct


class SegmenterRecipe(Recipe):
    """Learn the six maps and the gaze from simulated views."""

    kind = "segmenter"

    def __init__(self, steps: int = 20_000, batch_size: int = 16, seed: int = 0) -> None:
        super().__init__(steps, batch_size, seed)
        self.views = Stream(lambda number: draw_view(np.random.default_rng([seed, number])), uses=14)

    def phases(self) -> list[Phase]:
        self.network = channels_last(SegmenterNetwork())
        return [Phase(self.network, self.loss, rate=4e-3, weight_decay=0.03)]

    def batch(self, step: int) -> list[Tensor]:
        rng = np.random.default_rng([self.seed, step, 1])
        examples = [_example(rng, view) for view in self.views.draw(rng, step, self.batch_size)]
        return [torch.from_numpy(np.stack(column)) for column in zip(*examples, strict=True)]

    def loss(self, images: Tensor, labels: Tensor, gaze: Tensor, is_crop: Tensor) -> Tensor:
        """A whole frame only has to show where the iris is. In a crop, lashes and glints count only over the iris."""
        logits, estimate = self.network(images)
        labels = labels / 255
        crop, iris = is_crop.view(-1, 1, 1), labels[:, Channel.IRIS]
        everywhere, over_iris = torch.ones_like(iris), crop * (iris + 0.02)
        near_iris = crop * (0.15 + 0.85 * iris.amax(1, keepdim=True)).expand_as(iris)
        weights = torch.stack([3 * everywhere, 3 * everywhere, near_iris, near_iris, over_iris, 2 * over_iris], dim=1)
        maps = F.binary_cross_entropy_with_logits(logits, labels, weights)
        error = F.smooth_l1_loss(estimate / GAZE_UNIT, gaze / GAZE_UNIT, reduction="none", beta=0.1)
        return 6 * maps + 0.5 * (error.mean(1) * is_crop).mean()


def _example(rng: Generator, view: View) -> tuple[np.ndarray, ...]:
    """One of the many ways in which a view might be shifted, mirrored and captured."""
    slack = (VIEW_SIZE - CROP_SIZE) / 2
    top, left = np.clip(rng.normal(slack, 3, 2), 0, 2 * slack).round().astype(int)
    side = rng.choice([-1, 1])
    window = np.s_[..., top : top + CROP_SIZE, left : left + CROP_SIZE]
    labels = view.labels[window][..., ::side].copy()
    image, hairs, spots = obstruct(rng, view.image[window][..., ::side].astype(np.float32))
    image = expose(rng, image)
    if rng.random() < 0.015:
        iris, below, above = labels[Channel.IRIS : Channel.LASH] / 255
        image = mask_as_iso(rng, image, iris, below * above)
    image, cut = cut_frame(rng, image, *((0.12, 0.42) if view.is_crop else (0.4, 0.25)))
    labels[Channel.LASH] = np.maximum(labels[Channel.LASH], 255 * np.minimum(2.5 * hairs + cut, 1))
    labels[Channel.GLINT] = np.maximum(labels[Channel.GLINT], 255 * np.minimum(3 * spots, 1))
    if not labels[Channel.PUPIL][~cut].any():
        labels[[Channel.PUPIL, Channel.IRIS]] = 0
    gaze = np.array([side * view.gaze[0], view.gaze[1]], np.float32)
    return image[None].astype(np.float32), labels, gaze, np.array(view.is_crop, np.float32)
