"""A sheet measured in millimetres, so that a texture looks the same at any resolution."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator

from limbal.eye.layer import Layer

Array = np.ndarray
Window = tuple[slice, slice]

COARSE_PITCH = 0.165  # fine enough for folds and shading


def bump(distance: Array, width: float | Array) -> Array:
    """A Gaussian profile of height 1."""
    return np.exp(-0.5 * np.minimum(np.square(distance / width), 40))


def step(distance: Array, width: float | Array) -> Array:
    """A soft edge from 0 to 1."""
    return 0.5 + 0.5 * np.tanh(distance / (2 * width))


def soft_max(first: Array, second: Array | float, width: float) -> Array:
    """The greater of two, with the corner between them rounded over this width."""
    return np.maximum(first, second) + np.square(np.maximum(width - np.abs(first - second), 0)) / (4 * width)


@dataclass(frozen=True)
class Canvas:
    left: float  # the centre of the first pixel
    top: float
    pitch: float
    shape: tuple[int, int]

    @classmethod
    def over(cls, left: float, top: float, right: float, bottom: float, pitch: float) -> "Canvas":
        return cls(left, top, pitch, (math.ceil((bottom - top) / pitch) + 1, math.ceil((right - left) / pitch) + 1))

    @property
    def x(self) -> Array:
        return self.left + self.pitch * np.arange(self.shape[1], dtype=np.float32)[None]

    @property
    def y(self) -> Array:
        return self.top + self.pitch * np.arange(self.shape[0], dtype=np.float32)[:, None]

    @property
    def coarse(self) -> "Canvas":
        """The same sheet with larger pixels, on which smooth things are quicker to paint."""
        shift, (rows, columns) = (self._factor - 1) / 2 * self.pitch, (-(-size // self._factor) for size in self.shape)
        return Canvas(self.left + shift, self.top + shift, self.pitch * self._factor, (rows, columns))

    def enlarge(self, coarse: Array) -> Array:
        """What was painted on the `coarse` canvas, on this one."""
        return cv2.resize(coarse, None, fx=self._factor, fy=self._factor)[: self.shape[0], : self.shape[1]]

    def part(self, left: float, top: float, right: float, bottom: float) -> tuple["Canvas", Window]:
        """The part of the sheet within these bounds, at least one pixel, and where it lies."""
        corners = (np.array([[top, left], [bottom, right]]) - (self.top, self.left)) / self.pitch
        (row, column), (last_row, last_column) = corners.clip(0, np.subtract(self.shape, 1)).astype(int).tolist()
        shape = last_row - row + 1, last_column - column + 1
        part = Canvas(self.left + column * self.pitch, self.top + row * self.pitch, self.pitch, shape)
        return part, (slice(row, last_row + 1), slice(column, last_column + 1))

    def noise(self, rng: Generator, width: float, height: float | None = None) -> Array:
        """Smooth noise of about unit variance, with blobs of this size."""
        height = height or width
        cells = [
            math.ceil(size * self.pitch / max(blob, self.pitch)) + 1
            for size, blob in zip(self.shape, (height, width), strict=True)
        ]
        field = cv2.resize(rng.standard_normal(cells, np.float32), self.shape[::-1], interpolation=cv2.INTER_CUBIC)
        return field * min(1.0, (width * height) ** 0.5 / self.pitch)  # finer noise averages out

    def dots(self, x: Array, y: Array, areas: Array) -> Array:
        """The share of each pixel that specks of these areas cover, each spread over the four pixels round it."""
        rows, columns = self.shape
        x, y = (x - self.left) / self.pitch, (y - self.top) / self.pitch
        inside = (x >= 0) & (x < columns - 1) & (y >= 0) & (y < rows - 1)
        (right, column), (down, row), areas = np.modf(x[inside]), np.modf(y[inside]), areas[inside] / self.pitch**2
        places, cover = (row * columns + column).astype(np.intp), np.zeros(rows * columns, np.float32)
        for offset, share in ((0, areas * (1 - down)), (columns, areas * down)):
            np.add.at(cover, places + offset, (share * (1 - right)).astype(np.float32))
            np.add.at(cover, places + offset + 1, (share * right).astype(np.float32))
        return cover.reshape(self.shape)

    def hairs(self, controls: Array, widths: Array) -> Array:
        """How many hairs deep each pixel lies. They taper along quadratic Béziers, with control points (n, 3, 2)."""
        longest = np.linalg.norm(np.diff(controls, axis=1), axis=2).sum(1).max()
        t = np.linspace(0, 1, 4 + int(longest / self.pitch), dtype=np.float32)
        x, y = controls.astype(np.float32).transpose(2, 0, 1) @ np.stack([(1 - t) ** 2, 2 * t * (1 - t), t**2])
        lengths = np.sqrt(np.diff(x) ** 2 + np.diff(y) ** 2)
        return self.dots(x[:, 1:], y[:, 1:], lengths * widths.astype(np.float32)[:, None] * (1 - 0.9 * t[1:] ** 1.6))

    def blur(self, pixels: Array, width: float) -> Array:
        size = 1 + 2 * math.ceil(2.5 * width / self.pitch)
        return cv2.GaussianBlur(pixels, (size, size), width / self.pitch)

    def layer(self, pixels: Array) -> Layer:
        return Layer(torch.from_numpy(pixels.astype(np.float32, copy=False)), self.left, self.top, self.pitch)

    @property
    def _factor(self) -> int:
        return max(1, round(COARSE_PITCH / self.pitch))
