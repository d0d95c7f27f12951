"""What real cameras and real scenes do to a clean view."""

import cv2
import numpy as np
from numpy.random import Generator


def expose(rng: Generator, image: np.ndarray, harshness: float = 1.0) -> np.ndarray:
    """Uneven light, blur, a tone curve, clipping and noise, on a float32 image. The result runs from 0 to 1."""
    size = image.shape[::-1]
    coarse = rng.normal(0, rng.exponential(0.1), (4, 4)).astype(np.float32)
    shading = cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
    image = np.maximum(image, 0) * np.exp(shading)
    if rng.random() < 0.7:
        blur = harshness * rng.exponential(0.55) + 0.2
        image = cv2.GaussianBlur(image, (0, 0), blur, None, blur * rng.choice([1, 1, np.exp(rng.normal(0, 0.5))]))
    if rng.random() < 0.15:  # a shallow depth of field
        ramp = np.interp(np.arange(size[0]), (0, size[0] - 1), rng.permutation([-0.3, 1.0]))
        nearness = ramp.clip(0, 1).astype(np.float32)
        image = image + nearness * (cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 2.5)) - image)
    unclipped = rng.choice([0.99, rng.uniform(1 - 0.55 * harshness, 1)])
    white = np.quantile(image[::5, ::5], unclipped) * rng.uniform(0.95, 1.5)
    image = (image / (float(white) + 1e-3)) ** float(np.exp(rng.normal(-0.1, 0.3)))
    if rng.random() < 0.2:  # a soft shoulder in place of hard clipping
        image = np.tanh(rng.uniform(1, 2.5) * image)
    grain = cv2.GaussianBlur(rng.standard_normal(image.shape, dtype=np.float32), (0, 0), rng.uniform(0.2, 0.8))
    image = image + harshness * rng.exponential(0.012) * grain
    if rng.random() < 0.15:  # in-camera sharpening
        image = image + rng.uniform(0.3, 1.2) * (image - cv2.GaussianBlur(image, (0, 0), 1.2))
    return np.clip(image, 0, 1)


def obstruct(rng: Generator, image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add stray hairs, spectacle rims and their reflections. Also returns the opacity of the dark and the bright."""
    dark, bright = np.zeros((2, *image.shape), np.uint8)
    size = len(image)
    if rng.random() < 0.12:
        for _ in range(rng.integers(1, 5)):
            _arc(rng, dark, rng.uniform(0, size, 2), 1)
    if rng.random() < 0.05:
        _arc(rng, dark, rng.choice([0.08, 0.92], 2) * size, int(rng.integers(3, 14)))
    if rng.random() < 0.15:
        for _ in range(rng.integers(1, 4)):
            box = tuple(rng.uniform(0, size, 2)), tuple(2 + rng.exponential(9, 2)), rng.uniform(0, 180)
            cv2.ellipse(bright, box, 255, -1, cv2.LINE_AA)
    hairs = cv2.GaussianBlur(dark, (0, 0), rng.uniform(0.4, 1.2)) / np.float32(255)
    spots = cv2.GaussianBlur(bright, (0, 0), rng.uniform(0.5, 2.0)) / np.float32(255)
    return image * (1 - rng.uniform(0.4, 0.9) * hairs) + rng.uniform(0.3, 1.5) * spots, hairs, spots


def mask_as_iso(rng: Generator, image: np.ndarray, iris: np.ndarray, opening: np.ndarray) -> np.ndarray:
    """Paint the sclera and the lids flat grey, as a masked ISO record has them."""
    iris, opening = (cv2.GaussianBlur(part, (0, 0), rng.uniform(0.5, 1.2)) for part in (iris, opening))
    return opening * (iris * image + (1 - iris) * 200 / 255) + (1 - opening) * 128 / 255


def cut_frame(rng: Generator, image: np.ndarray, chance: float, deepest: float) -> tuple[np.ndarray, np.ndarray]:
    """End the picture early on some sides, as a frame's edge or a border does. Also returns what was cut."""
    top, bottom, left, right = ((rng.random(4) < chance) * rng.uniform(0, deepest, 4) * len(image)).astype(int)
    cut = np.ones(image.shape, bool)
    cut[top : len(image) - bottom, left : len(image) - right] = False
    fill = image[~cut].mean() if rng.random() < 0.75 else rng.choice([0, rng.random()])
    return np.where(cut, np.float32(fill), image), cut


def _arc(rng: Generator, ink: np.ndarray, through: np.ndarray, thickness: int) -> None:
    radius, heading = rng.uniform(60, 400), rng.uniform(0, 2 * np.pi)
    centre = through + radius * np.array([np.cos(heading), np.sin(heading)])
    cv2.circle(ink, centre.astype(int).tolist(), int(radius), 255, thickness, cv2.LINE_AA)
