"""Plausible pixels for what a photograph does not show."""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Array = np.ndarray

SEAM = 3.0  # 160ths of a picture, over which its mirror image fades into what is made up
PATCH = 6  # pixels; wider than the correlation of a sensor's noise
TILE = 64  # patches a side, after which a quilt repeats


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


def quilt(grain: Array, known: Array, shape: tuple[int, ...], patch: int = PATCH) -> Array:
    """More of a fine texture, from patches drawn at random where all of it is `known`. It is 0 if there are none."""
    whole = cv2.erode((known > 0.9).astype(np.uint8), np.ones((patch, patch)), anchor=(0, 0), borderValue=0)
    if not len(corners := np.flatnonzero(whole)):
        return quilt(grain, known, shape, patch // 2) if patch > 1 else np.zeros(shape, np.float32)
    counts = [-(-side // patch) for side in shape]
    rng, tile = np.random.default_rng(0), np.minimum(counts, TILE)
    rows, columns = np.divmod(rng.choice(corners, tile), whole.shape[1])
    patches = sliding_window_view(grain, (patch, patch))[rows, columns].swapaxes(1, 2).reshape(tile[0] * patch, -1)
    return np.tile(patches, -(-np.array(counts) // tile))[: shape[0], : shape[1]]


def robust_deviation(values: Array) -> float:
    """A standard deviation that outliers do not inflate: that of the middle 90%, scaled as for a Gaussian."""
    values = np.abs(values.ravel())
    return float(np.sqrt(np.mean(values[values <= np.quantile(values, 0.9)] ** 2) / 0.623)) if len(values) else 0.0


def sensor_noise(image: Array) -> float:
    """The standard deviation of an image's noise, from its finest diagonal detail."""
    return robust_deviation(np.diff(np.diff(image, axis=0)[::4], axis=1)[:, ::4] / 2)


def dead_lines(image: Array) -> Array:
    """The first or last lines that some sensors leave blank, and NaN elsewhere."""
    return np.where(_mended(image) != image, image, np.float32("nan"))


def extend_frame(image: Array, top: int, bottom: int, left: int, right: int) -> Array:
    """Carry an image on past its edges with bare skin: the greys beside them less any lashes, and the image's grain."""
    image = _mended(image)
    (height, width), unit = image.shape, max(image.shape) / 160
    shape = top + height + bottom, left + width + right
    small = cv2.resize(image, None, fx=1 / unit, fy=1 / unit, interpolation=cv2.INTER_AREA)
    bare = cv2.medianBlur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((3, 3))), 5)
    borders = [math.ceil(side / unit) for side in (top, bottom, left, right)]
    place = np.array([[1, 0, borders[2] * unit - left], [0, 1, borders[0] * unit - top]]) / unit
    far = blur(np.pad(bare, np.reshape(borders, (2, 2)), "edge"), 6)
    frame = cv2.warpAffine(far, place, shape[::-1], None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)

    grain = image - cv2.blur(image, (5, 5))
    roughness = cv2.dilate(cv2.resize(np.abs(grain), small.shape[::-1], interpolation=cv2.INTER_AREA), np.ones((3, 3)))
    is_calm = (roughness <= np.quantile(roughness, 0.6)) & (small > np.median(small) / 2) & (small < 0.98)
    calm = cv2.resize(is_calm.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
    frame += quilt(grain, calm, shape)

    reach = math.ceil(SEAM * unit)
    sides = [min(side, reach) for side in (top, bottom, left, right)]
    rows, columns = (
        np.abs(np.clip(steps, 0, size - 1) - steps).astype(np.float32) / reach
        for steps, size in (
            (np.arange(-sides[0], height + sides[1]), height),
            (np.arange(-sides[2], width + sides[3]), width),
        )
    )
    near = np.s_[top - sides[0] : top + height + sides[1], left - sides[2] : left + width + sides[3]]
    frame[near] = mix(
        np.pad(image, np.reshape(sides, (2, 2)), "reflect"), frame[near], np.maximum(rows[:, None], columns)
    )
    return frame


def _mended(image: Array) -> Array:
    """Dead lines belong to the sensor, and must not move with the picture."""
    image = image.copy()
    for lines in (image, image.T):
        for line, inner in ((1, 2), (0, 1), (-2, -3), (-1, -2)):
            if np.median(np.abs(lines[line] - lines[inner])) > 0.1:
                lines[line] = lines[inner]
    return image
