"""StyleGAN2's residual discriminator (figure 7c of its paper)."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.editing.stylegan.layers import Dense, activate, blur, gain
from limbal.editing.stylegan.synthesis import Shape

GROUP = 4  # images whose spread is shown to the last layers


class Discriminator(nn.Module):
    """The mirror of a generator's `shape`. Classes are told apart by projection (Miyato and Koyama)."""

    def __init__(self, shape: Shape, labels: int = 0) -> None:
        super().__init__()
        channels = shape.channels[::-1]
        self.first = _Convolution(shape.colours, channels[0], 1)
        self.blocks = nn.Sequential(*(_Block(inputs, outputs) for inputs, outputs in pairwise(channels)))
        self.last = _Convolution(channels[-1] + 1, channels[-1], 3)
        self.features = Dense(channels[-1] * math.prod(shape.base), channels[-1])
        self.scores = Dense(channels[-1], max(labels, 1))

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        """A logit for each image, high if it seems real. Without classes, `labels` are all 0."""
        x = self.last(_with_spread(self.blocks(self.first(images))))
        return self.scores(activate(self.features(x.flatten(1)))).gather(1, labels[:, None])[:, 0]


def _with_spread(x: Tensor) -> Tensor:
    """Add a map of the standard deviation within small groups of images, which gives away a lack of variety."""
    group = next(size for size in range(GROUP, 0, -1) if len(x) % size == 0)
    spread = (x.float().unflatten(0, (group, -1)).var(0, correction=0) + 1e-8).sqrt().mean((1, 2, 3))
    return torch.cat([x, spread.repeat(group).to(x.dtype)[:, None, None, None].expand_as(x[:, :1])], dim=1)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.same, self.halving = _Convolution(inputs, inputs, 3), _Convolution(inputs, outputs, 3, halves=True)
        self.skip = nn.Parameter(torch.randn(outputs, inputs, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        skipped = F.conv2d(blur(x, 1)[..., ::2, ::2], self.skip * gain(self.skip))
        return (skipped + self.halving(self.same(x))) * math.sqrt(0.5)


class _Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, halves: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs, kernel, kernel))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.halves, self.padding = halves, kernel // 2

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight * gain(self.weight)
        if self.halves:
            return activate(F.conv2d(blur(x, 1 + self.padding), weight, self.bias, stride=2))
        return activate(F.conv2d(x, weight, self.bias, padding=self.padding))
