"""Square-pixelled views of an image at any place and scale, smooth in both."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.inputs import ImageLike, as_greys
from limbal.eye.layer import Layer


def to_tensor(image: ImageLike) -> Tensor:
    """Any image as a tensor (H, W) from 0 to 1."""
    if isinstance(image, Tensor) and image.dtype == torch.float32 and image.ndim == 2 and image.numel():
        darkest, brightest = image.detach().aminmax()
        if 0 <= darkest <= brightest <= 1:
            return image.detach().cpu()
    return torch.from_numpy(as_greys(image)).float().div_(255)


def to_array(image: Tensor) -> np.ndarray:
    """A tensor from 0 to 1 as a uint8 array."""
    return image.detach().mul(255).round_().clamp_(0, 255).byte().numpy()


def view(image: Tensor, x: float, y: float, pitch: float, height: int, width: int) -> Layer:
    """An anti-aliased view centred on (x, y), with `pitch` pixels of the image to each of its own.

    Whatever lies beyond the frame is filled with the mean of the rest.
    """
    left, top = x - pitch * (width - 1) / 2, y - pitch * (height - 1) / 2
    rows, down, row_inside = _tents(top, pitch, height, image.shape[0])
    columns, across, column_inside = _tents(left, pitch, width, image.shape[1])
    first, last = int(columns[0, 0]), int(columns[-1, -1])
    pixels = _blend(_blend(image, rows, down)[:, first : last + 1].T, columns - first, across).T.contiguous()
    inside = row_inside[:, None] * column_inside
    mean = (pixels * inside).sum() / (inside.sum() + 1e-6)
    return Layer(torch.lerp(mean, pixels, inside), left, top, pitch)


def _tents(start: float, pitch: float, count: int, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis, for each sample: the pixels that it reads, their weights, and how much of it is in the frame."""
    reach = max(pitch, 1.0)
    positions = start + pitch * torch.arange(count)
    middles = positions.clamp(0, size - 1)[:, None]
    taps = (middles - reach).ceil() + torch.arange(math.floor(2 * reach) + 1)
    pixels = taps.clamp(0, size - 1)
    weights = (1 - (taps - middles).abs() / reach).clamp(min=0) * (taps == pixels)
    inside = (torch.minimum(positions + 0.5, size - 0.5 - positions) / pitch + 0.5).clamp(0, 1)
    return pixels.long(), weights / weights.sum(1, keepdim=True), inside


def _blend(image: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """A weighted sum of each list of rows (n, k): the product with a sparse matrix."""
    return F.embedding_bag(rows, image.contiguous(), per_sample_weights=weights, mode="sum")
