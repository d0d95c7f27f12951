"""Losses on a network's gradient, which both generators' recipes use."""

import torch
from torch import Tensor


def gradient(value: Tensor, inputs: Tensor) -> Tensor:
    """One that a loss can be built on."""
    with torch.autocast(value.device.type, enabled=False):
        return torch.autograd.grad(value, inputs, create_graph=True)[0]


def r1_penalty(logits: Tensor, images: Tensor) -> Tensor:
    """The R1 penalty of Mescheder et al.: the squared gradient of the discriminator at the real images."""
    return gradient(logits.sum(), images).square().sum((1, 2, 3)).mean()
