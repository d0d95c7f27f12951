"""Plausible pixels for what a photograph does not show."""

import cv2
import numpy as np

Array = np.ndarray

BAND = 64  # rows of a large frame that are worked on at a time, to stay in the processor's cache


def ramp(values: Array, zero: float, one: float) -> Array:
    return np.clip((values - zero) / (one - zero), 0, 1)


def mix(first: Array, second: Array, share: Array) -> Array:
    return first + share * (second - first)


def blur(pixels: Array, width: float) -> Array:
    return cv2.GaussianBlur(pixels, (0, 0), width)


def push_pull_inpaint(pixels: Array, known: Array, smoothing: int = 0) -> Array:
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


def ring_greys(pixels: Array, known: Array, depth: Array, smoothing: int) -> Array:
    """Smooth greys for every pixel, from the rings (at depths of 0 to 2) and the lighting of the `known` ones."""
    rings = np.clip(depth * 40, 0, 79)
    nearest = (rings + 0.5).astype(np.intp).ravel()
    totals, counts = (np.bincount(nearest, weights.ravel(), 80) for weights in (pixels * known, known))
    seen = np.flatnonzero(counts >= min(5, counts.max()))
    profile = np.interp(rings, seen, totals[seen] / (counts[seen] + 1e-9)).astype(np.float32).clip(min=0.01)
    return profile * push_pull_inpaint(pixels / profile, known, smoothing).clip(min=0.01)


def borrowed_grain(grain: Array, known: Array, centre: tuple[np.intp, ...]) -> Array:
    """For every pixel, the relative texture of a `known` one on the same ring, mostly a quarter turn away."""
    both = np.dstack([np.clip(grain, -0.15, 0.15) * known, known])
    borrowed, wanted = np.zeros_like(grain), np.ones_like(grain)
    for degrees in (90, -90, 180, 45):
        turn = cv2.getRotationMatrix2D(tuple(map(float, centre)), degrees, 1)
        turned_grain, turned_known = cv2.split(cv2.warpAffine(both, turn, grain.shape[::-1], flags=cv2.INTER_NEAREST))
        borrowed += wanted * turned_grain
        wanted *= 1 - turned_known
    return 0.8 * borrowed


def extend_frame(image: Array, top: int, bottom: int, left: int, right: int) -> Array:
    """Carry an image on past its edges, ever more out of focus, with the grain of the skin beside them."""
    image = image.copy()
    _mend_dead_lines(image)
    height, width = image.shape
    unit = max(height, width) / 160

    def padded(pixels: Array, mode: int) -> Array:
        return cv2.copyMakeBorder(pixels, top, bottom, left, right, mode)

    greys = cv2.blur(image, (2 * round(unit) + 1,) * 2)
    frame, mirrored = padded(greys, cv2.BORDER_REPLICATE), padded(image - greys, cv2.BORDER_REFLECT_101)
    small = cv2.resize(frame, None, fx=0.5 / unit, fy=0.5 / unit, interpolation=cv2.INTER_LINEAR)
    far = cv2.resize(blur(small, 4.5), frame.shape[::-1], interpolation=cv2.INTER_LINEAR)
    rows, columns = (
        np.abs(np.clip(steps, 0, size - 1) - steps).astype(np.float32) / unit
        for steps, size in ((np.arange(-top, height + bottom), height), (np.arange(-left, width + right), width))
    )
    for first in range(0, len(frame), BAND):
        band = np.s_[first : first + BAND]
        distance = np.maximum(rows[band, None], columns)
        grain = 0.015 + 0.2 / (1 + distance**2)
        frame[band] = mix(frame[band], far[band], np.minimum(distance / 12, 1)) + np.clip(mirrored[band], -grain, grain)
    frame[top : top + height, left : left + width] = image
    return frame


def _mend_dead_lines(image: Array) -> None:
    """Some sensors leave their first or last lines blank. Those must not become a line across a wider picture."""
    for lines in (image, image.T):
        for line, inner in ((1, 2), (0, 1), (-2, -3), (-1, -2)):
            if np.median(np.abs(lines[line] - lines[inner])) > 0.1:
                lines[line] = lines[inner]
