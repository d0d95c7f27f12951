"""Square-pixelled views of an image at any place and scale, smooth in both."""

import math

import numpy as np
import torch
from torch import Tensor

from limbal.eye.layer import Layer
from limbal.io.images import as_image


def to_tensor(image: np.ndarray) -> Tensor:
    return torch.from_numpy(as_image(image)).float().div_(255)


def to_array(image: Tensor) -> np.ndarray:
    return image.detach().mul(255).round_().clamp_(0, 255).byte().numpy()


def view(image: Tensor, x: float, y: float, pitch: float, height: int, width: int) -> Layer:
    """An anti-aliased view centred on (x, y), with `pitch` pixels of the image to each of its own.

    Whatever lies beyond the frame is filled with the mean of the rest.
    """
    left, top = x - pitch * (width - 1) / 2, y - pitch * (height - 1) / 2
    rows, down, row_inside = _tents(top, pitch, height, image.shape[0])
    columns, across, column_inside = _tents(left, pitch, width, image.shape[1])
    pixels = down @ image[rows, columns] @ across.T
    inside = row_inside[:, None] * column_inside
    mean = (pixels * inside).sum() / (inside.sum() + 1e-6)
    return Layer(torch.lerp(mean, pixels, inside), left, top, pitch)


def _tents(start: float, pitch: float, count: int, size: int) -> tuple[slice, Tensor, Tensor]:
    """Along one axis: the pixels that are read, their weights for each sample, and how much of it is in the frame."""
    reach = max(pitch, 1.0)
    positions = start + pitch * torch.arange(count)
    first = min(max(math.floor(start - reach), 0), size - 1)
    last = max(min(math.ceil(start + pitch * count + reach), size), first + 1)
    weights = (1 - (torch.arange(first, last) - positions.clamp(0, size - 1)[:, None]).abs_() / reach).clamp_(min=0)
    inside = (torch.minimum(positions + 0.5, size - 0.5 - positions) / pitch + 0.5).clamp(0, 1)
    return slice(first, last), weights / (weights.sum(1, keepdim=True) + 1e-9), inside
