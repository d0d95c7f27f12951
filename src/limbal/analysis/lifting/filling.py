"""Plausible pixels for what a photograph does not show."""

import cv2
import numpy as np

Array = np.ndarray


def blur(pixels: Array, width: float) -> Array:
    return cv2.GaussianBlur(pixels, (0, 0), width)


def spread(pixels: Array, known: Array, smoothing: int = 0) -> Array:
    """Continue the `known` pixels smoothly into the rest, coarse to fine. Each step of `smoothing` halves detail."""
    pyramid = [(pixels * known, known)]
    while min(pyramid[-1][1].shape) > 2:
        pyramid.append((cv2.pyrDown(pyramid[-1][0]), cv2.pyrDown(pyramid[-1][1])))
    total, weight = pyramid.pop()
    filled = np.full_like(total, total.sum() / (weight.sum() + 1e-9))
    for level, (total, weight) in reversed(list(enumerate(pyramid))):
        filled = cv2.pyrUp(filled, dstsize=total.shape[::-1])
        if level >= smoothing:
            filled += np.minimum(2 * weight, 1) * (total / (weight + 1e-6) - filled)
    return filled


def fill_eyeball(pixels: Array, known: Array, depth: Array, centre: tuple[float, float], radius: float) -> Array:
    """The iris and sclera as they would be with nothing in front of them, judged from the `known` pixels.

    The greys follow the eye's own rings and lighting. The grain comes from the same ring, a quarter turn away.
    """
    rings = np.clip(depth * 40, 0, 79)
    totals, counts = (np.bincount((rings + 0.5).astype(int).ravel(), w.ravel(), 80) for w in (pixels * known, known))
    seen = np.flatnonzero(counts >= min(5, counts.max()))
    profile = np.interp(rings, seen, totals[seen] / (counts[seen] + 1e-9)).astype(np.float32) + 1e-3
    relative = pixels / profile
    lighting = spread(relative, known, smoothing=max(1, round(np.log2(radius / 12))))
    grain = np.clip(relative / (lighting + 1e-3) - 1, -0.15, 0.15) * known

    borrowed, wanted = np.zeros_like(pixels), np.ones_like(pixels)
    for degrees in (90, -90, 180, 45, -135):
        turn = cv2.getRotationMatrix2D(centre, degrees, 1)
        turned_grain, turned_known = (cv2.warpAffine(layer, turn, pixels.shape[::-1]) for layer in (grain, known))
        borrowed += wanted * turned_grain
        wanted *= 1 - turned_known
    return profile * lighting * (1 + 0.8 * borrowed)


def extend_frame(image: Array, top: int, bottom: int, left: int, right: int) -> Array:
    """Carry an image on past its edges, as if out of focus there, with the grain of the skin beside them."""
    sharp = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REFLECT_101)
    inside = cv2.copyMakeBorder(np.ones_like(image), top, bottom, left, right, cv2.BORDER_CONSTANT, value=0)
    grain = np.clip(sharp - cv2.blur(sharp, (5, 5)), -0.012, 0.012)
    return np.where(inside > 0, sharp, spread(sharp, inside) + grain)
