"""Differentiable texture look-ups."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


def look_up(texture: Tensor, x: Tensor, y: Tensor, mode: str = "bicubic") -> Tensor:
    """Sample (..., H, W) at pixel positions of shape (h, w), which gives (..., h, w). Edges continue outwards."""
    height, width = texture.shape[-2:]
    if x.ndim == y.ndim == 2 and len(x) == y.shape[1] == 1 and _are_whole(x) and _are_whole(y):
        rows, columns = (v.flatten().round().long().clamp(0, side - 1) for v, side in ((y, height), (x, width)))
        return texture.index_select(-2, rows).index_select(-1, columns)
    x, y = x * (2 / width) + (1 / width - 1), y * (2 / height) + (1 / height - 1)
    grid = torch.stack(torch.broadcast_tensors(x, y)).movedim(0, -1)  # much quicker than interleaving them
    # PyTorch shares this work among threads by batch only, so the rows are dealt into two.
    parts = 2 - len(grid) % 2
    batch = texture.reshape(1, -1, height, width).expand(parts, -1, -1, -1)
    sampled = F.grid_sample(batch, grid.unflatten(0, (parts, -1)), mode, "border", align_corners=False)
    return sampled.transpose(0, 1).reshape(*texture.shape[:-2], *grid.shape[:2])


def _are_whole(positions: Tensor) -> bool:
    """Whether they are pixel centres, as where a photograph has not moved."""
    return not positions.requires_grad and bool((positions - positions.round()).abs().max() < 2e-3)


def look_up_ring(ring: Tensor, turn: Tensor, row: Tensor, mode: str = "bicubic") -> Tensor:
    """Sample (..., rows, angles), whose columns close into a ring, at fractions of a turn."""
    wrapped = torch.cat([ring[..., -2:], ring, ring[..., :3]], dim=-1)
    return look_up(wrapped, turn % 1 * ring.shape[-1] + 2, row, mode)


@dataclass(frozen=True)
class Layer:
    """A flat texture, placed in millimetres."""

    pixels: Tensor  # (..., H, W)
    left: float  # the centre of the first pixel
    top: float
    pitch: float  # millimetres a pixel
    row_pitch: float | None = None  # if it differs

    def at(self, x: Tensor, y: Tensor, mode: str = "bicubic") -> Tensor:
        return look_up(self.pixels, (x - self.left) / self.pitch, (y - self.top) / (self.row_pitch or self.pitch), mode)
