"""What the discriminator sees through (Karras et al., Training Generative Adversarial Networks with Limited Data).

These are the paper's blitting, geometric and colour transformations, less hue and saturation, which grey has not.
"""

import math
from functools import cache

import torch
from scipy.fft import dct
from torch import Tensor


def augmented(images: Tensor, probability: float) -> Tensor:
    """Apply each transformation to each of the images (N, C, H, W) with this probability. Twice differentiable."""
    if not probability:
        return images
    count, _, height, width = images.shape
    matrices = _placements(count, height, width, probability).to(images.device)
    factor, offset = _tones(count, probability).to(images.device)
    with torch.autocast(images.device.type, enabled=False):
        return warped(images.float(), matrices) * factor + offset


def warped(images: Tensor, matrices: Tensor) -> Tensor:
    """Read each image at `matrices` (N, 2, 3) times (x, y, 1), in pixels from its centre, mirrored beyond its edges.

    This is done at twice the size, so that interpolation does not blur.
    """
    rows, columns = (_doubling(side, images.device) for side in images.shape[2:])
    large = rows @ images @ columns.T
    height, width = large.shape[2:]
    y, x = (torch.arange(side, device=images.device) - (side - 1) / 2 for side in (height, width))
    of_x, of_y, shift = matrices[..., None, None].unbind(2)
    x, y = (of_x * x + of_y * y[:, None] + 2 * shift).unbind(1)
    return rows.T @ _bilinear(large, x + (width - 1) / 2, y + (height - 1) / 2) @ columns / 4


@cache
def _doubling(side: int, device: torch.device) -> Tensor:
    """The matrix that upsamples by 2 with an ideal filter. Half its transpose undoes it exactly."""
    small, large = (dct(torch.eye(size).numpy(), axis=0, norm="ortho") for size in (side, 2 * side))
    return torch.from_numpy(large[:side].T @ small * math.sqrt(2)).to(device)


def _bilinear(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """As `grid_sample`, whose second derivative, which R1 needs, some versions of PyTorch lack."""
    _, channels, height, width = images.shape
    left, top = x.floor(), y.floor()
    columns = [_mirrored(left.long() + step, width) for step in (0, 1)]
    rows = []
    for step in (0, 1):
        first = _mirrored(top.long() + step, height) * width
        places = [(first + column).flatten(1)[:, None].expand(-1, channels, -1) for column in columns]
        west, east = (images.flatten(2).gather(2, place).view_as(images) for place in places)
        rows.append(west.lerp(east, (x - left)[:, None]))
    return rows[0].lerp(rows[1], (y - top)[:, None])


def _mirrored(index: Tensor, size: int) -> Tensor:
    index = index % (2 * size)
    return torch.minimum(index, 2 * size - 1 - index)


def _sometimes(values: Tensor, probability: float) -> Tensor:
    return values * (torch.rand(len(values), 1) < probability)


def _placements(count: int, height: int, width: int, p: float) -> Tensor:
    """Flips, quarter turns, whole shifts, zooms, turns, stretches and fine shifts, as in the paper's appendix B."""
    size, either = torch.tensor([width, height]), 1 - math.sqrt(1 - p)  # one of two turns happens with probability p

    def turn(turns: Tensor) -> Tensor:
        cos, sin = (math.tau * turns).cos(), (math.tau * turns).sin()
        return torch.cat([cos, -sin, sin, cos], dim=1).view(count, 2, 2)

    linear = torch.diag_embed(1 - _sometimes(torch.randint(2, (count, 1)), p) * torch.tensor([2.0, 0.0]))
    linear = linear @ turn(_sometimes(torch.randint(4, (count, 1)) / 4, p))
    shift = linear @ _sometimes(((torch.rand(count, 2) - 0.5) * size / 4).round(), p)[..., None]
    linear = linear * _sometimes(0.2 * torch.randn(count, 1), p).exp2()[..., None]
    linear = linear @ turn(_sometimes(torch.rand(count, 1), either))
    linear = linear @ torch.diag_embed((_sometimes(torch.randn(count, 1), p) * torch.tensor([0.2, -0.2])).exp2())
    linear = linear @ turn(_sometimes(torch.rand(count, 1), either))
    shift = shift + linear @ _sometimes(torch.randn(count, 2) * size / 8, p)[..., None]
    return torch.cat([linear, shift], dim=2)


def _tones(count: int, p: float) -> Tensor:
    """Brightness, contrast and luma flips, as a factor and an offset for each image."""
    brightness = _sometimes(0.2 * torch.randn(count, 1), p)
    factor = _sometimes(0.5 * torch.randn(count, 1), p).exp2() * (1 - 2 * _sometimes(torch.randint(2, (count, 1)), p))
    return torch.stack([factor, factor * brightness])[..., None, None]
