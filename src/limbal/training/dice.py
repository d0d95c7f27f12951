"""Random numbers for a batch of images, on its device: one for each image, or a smooth field over each."""

from functools import cache

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor


class Dice:
    """Each number has the shape (count, 1, 1, 1). Dice from equal generators roll alike."""

    def __init__(self, rng: Generator, count: int, device: torch.device | str = "cpu") -> None:
        self.count, self.device = count, torch.device(device)
        self.generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Tensor:
        return torch.empty(self.count, 1, 1, 1, device=self.device).uniform_(low, high, generator=self.generator)

    def normal(self, deviation: float = 1.0, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        return torch.empty(self.count, *shape, device=self.device).normal_(0, deviation, generator=self.generator)

    def exponential(self, mean: float) -> Tensor:
        return -mean * (1 - self.uniform()).log()

    def chance(self, probability: float | Tensor) -> Tensor:
        """1 or 0."""
        return (self.uniform() < probability).float()

    def field(self, cells: tuple[int, int], size: tuple[int, ...], channels: int = 1) -> Tensor:
        """Smooth noise (count, channels, *size) of about unit variance, with this many blobs down and across."""
        down, across = (_enlarging(*lengths, self.device) for lengths in zip(cells, size, strict=True))
        return down.T @ self.normal(1.0, (channels, *cells)) @ across


@cache
def _enlarging(cells: int, size: int, device: torch.device) -> Tensor:
    """Cubic interpolation along one axis, as a matrix (cells, size). Two products are quicker than `interpolate`."""
    return F.interpolate(torch.eye(cells)[None, :, None], (1, size), mode="bicubic")[0, :, 0].to(device)
