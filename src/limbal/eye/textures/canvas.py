"""A sheet measured in millimetres, so that a texture looks the same at any resolution."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator

from limbal.eye.layer import Layer

Array = np.ndarray


def bump(distance: Array, width: float | Array) -> Array:
    """A Gaussian profile of height 1."""
    return np.exp(-0.5 * np.minimum(np.square(distance / width), 40))


def step(distance: Array, width: float | Array) -> Array:
    """A soft edge from 0 to 1."""
    return 0.5 + 0.5 * np.tanh(distance / (2 * width))


@dataclass(frozen=True)
class Canvas:
    left: float
    top: float
    right: float
    bottom: float
    pitch: float

    @property
    def shape(self) -> tuple[int, int]:
        return math.ceil((self.bottom - self.top) / self.pitch) + 1, math.ceil(
            (self.right - self.left) / self.pitch
        ) + 1

    @property
    def x(self) -> Array:
        return self.left + self.pitch * np.arange(self.shape[1], dtype=np.float32)[None]

    @property
    def y(self) -> Array:
        return self.top + self.pitch * np.arange(self.shape[0], dtype=np.float32)[:, None]

    def noise(self, rng: Generator, width: float, height: float | None = None) -> Array:
        """Smooth noise of about unit variance, with blobs of this size."""
        tile = rng.standard_normal((96, 96), dtype=np.float32)
        place = np.array([[self.pitch, 0, self.left], [0, self.pitch, self.top]]) / [[width], [height or width]]
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        field = cv2.warpAffine(tile, place, self.shape[::-1], flags=flags, borderMode=cv2.BORDER_WRAP)
        return field * min(1.0, (width * (height or width)) ** 0.5 / self.pitch)  # finer noise averages out

    def hairs(self, controls: Array, width: float, taper: bool = True) -> Array:
        """The opacity of hairs along quadratic Bézier curves, whose control points are (n, 3, 2)."""
        t = np.linspace(0, 1, 10)[:, None]
        curves = np.hstack([(1 - t) ** 2, 2 * t * (1 - t), t**2]) @ controls
        fixed_point = np.round((curves - (self.left, self.top)) / self.pitch * 16).astype(np.int32)
        opacity = np.zeros(self.shape, np.float32)
        for end, share in ((10, 0.45), (7, 0.75), (4, 1.0)) if taper else ((10, 1.0),):
            pixels = share * width / self.pitch
            ink = np.zeros(self.shape, np.uint8)
            cv2.polylines(ink, list(fixed_point[:, :end]), False, 255, max(1, round(pixels - 0.7)), cv2.LINE_AA, 4)
            opacity = np.maximum(opacity, ink * np.float32(min(1.0, pixels / 1.3) / 255))
        return opacity

    def blur(self, pixels: Array, width: float) -> Array:
        return cv2.GaussianBlur(pixels, (0, 0), max(width / self.pitch, 0.1))

    def layer(self, pixels: Array) -> Layer:
        return Layer(torch.from_numpy(pixels.astype(np.float32)), self.left, self.top, self.pitch)
