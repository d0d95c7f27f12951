"""Masks as people keep them: white on the visible iris, or a class for each part of the eye."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from limbal.errors import FileError
from limbal.io.files import file_errors, reading
from limbal.io.images import read_image
from limbal.io.pixels import MAX_PIXELS, as_image

WHITE = 0.55  # of a mask's brightest grey
FLAT = np.ones((5, 5), np.uint8)  # A class fills such a square somewhere, and the greys of a soft edge do not.
SOLID = 0.96  # the share of its convex hull that a pupil fills, and that an iris round one does not
MARGIN = 0.35  # pupil radii round it, since some masks leave a gap between it and the iris
SMALLEST_PUPIL = 0.01  # of the iris's area


@dataclass(frozen=True)
class IrisClass:
    """The iris's value, among all those that a set's classes have."""

    iris: int
    values: frozenset[int]


OPENEDS = IrisClass(2, frozenset(range(4)))


def read_mask(path: Path) -> NDArray[np.uint8]:
    """A picture's greys, which tell colours apart too, or the whole numbers in a NumPy file, as OpenEDS has them."""
    with reading(path) as stream:
        if stream.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
            return read_image(path)
    try:
        with file_errors(path, "read"):
            values = np.load(path, mmap_mode="r", allow_pickle=False)
        if values.ndim == 2 and 0 < values.size <= MAX_PIXELS and (values == (mask := values.astype(np.uint8))).all():
            return as_image(np.array(mask))
    except Exception as error:  # NumPy's parser of headers raises many kinds.
        raise FileError(f"{path}: the array is damaged or cut off") from error
    raise FileError(f"{path}: expected a mask of shape (H, W) with whole numbers from 0 to 255, got {values.shape}")


def iris_class_of(paths: Iterable[Path]) -> IrisClass | None:
    """The class that surrounds the pupil's in these masks, if they have classes. Its number does not matter."""
    seen_in: dict[int, Path] = {}
    values: set[int] = set()
    for path in paths:
        classes = _classes(mask := read_mask(path))
        if len(classes) > 2 and (iris := _round_the_pupil(mask, classes)) is not None:
            seen_in.setdefault(iris, path)
            values |= set(classes)
        if len(seen_in) > 1:
            (one, first), (other, _) = seen_in.items()
            raise FileError(f"{path}: its iris has the value {other}, and in {first} it has {one}; use one numbering")
    return IrisClass(next(iter(seen_in)), frozenset(values)) if seen_in else None


def visible_iris(mask: NDArray[np.uint8], classes: IrisClass | None) -> NDArray[np.bool_]:
    """Where a mask has the iris's class, or where it is white if it does not use those classes."""
    own, classes = set(_classes(mask)), classes or (OPENEDS if mask.max() == 3 else None)
    if classes is None or not (own <= classes.values or (len(own) > 2 and classes.iris in own)):
        return mask > WHITE * mask.max()
    values = np.array(sorted(classes.values | own))
    nearest = values[np.abs(np.arange(256)[:, None] - values).argmin(1)]
    return (nearest == classes.iris)[mask]


def _classes(mask: NDArray[np.uint8]) -> list[int]:
    is_flat = cv2.erode(mask, FLAT) == cv2.dilate(mask, FLAT)
    return np.flatnonzero(np.bincount(mask[is_flat])).tolist()


def _round_the_pupil(mask: NDArray[np.uint8], classes: list[int]) -> int | None:
    """The pupil is the smallest convex class with mostly one other round it. Neither is black or background."""
    background = np.bincount(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])).argmax()
    regions = {value: _opened(mask == value) for value in classes if value not in (0, background)}
    for pupil in sorted(regions.values(), key=np.count_nonzero):
        hull = cv2.fillConvexPoly(np.zeros_like(pupil), cv2.convexHull(cv2.findNonZero(pupil)), 1)
        edge = (hull == 0) & (
            cv2.distanceTransform(1 - hull, cv2.DIST_L2, 3) < MARGIN * math.sqrt(hull.sum() / math.pi)
        )
        for value, iris in regions.items() if pupil.sum() > SOLID * hull.sum() else ():
            if 2 * iris[edge].sum() > edge.sum() and pupil.sum() > SMALLEST_PUPIL * iris.sum():
                return value
    return None


def _opened(region: NDArray[np.bool_]) -> np.ndarray:
    """Without the thin lines where the edge between two other classes passes through its value."""
    return cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_OPEN, FLAT)
