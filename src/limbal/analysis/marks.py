"""A segmentation from someone else's marks: circles, a mask of the visible iris, or OpenEDS's four classes."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from limbal.analysis.gaze import elongation_at
from limbal.analysis.inputs import ImageLike
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import IRIS, OTHER, PUPIL, SCLERA, Segmentation
from limbal.analysis.segmenter import Circle, default_segmenter
from limbal.analysis.shapes import Ellipse, Eyelids
from limbal.errors import LimbalError, NoIrisError
from limbal.eye.layer import Layer

FEWEST_POINTS = 12  # on a boundary
REWEIGHTINGS = 6
Triple = tuple[float, float, float]


@torch.no_grad()
def segmentation_from_circles(
    image: ImageLike, pupil: Triple, iris: Triple, mask: ArrayLike | None = None
) -> Segmentation:
    """The segmentation of a frontal eye whose pupil and limbus are these circles.

    Args:
        image: The image that they were marked in.
        pupil, iris: x, y and radius, in pixels.
        mask: (H, W), not 0 on visible iris. Without it, Limbal's network finds the lids, lashes and glints.
    """
    pixels, outer = to_tensor(image), Circle(*iris)
    if not (
        np.isfinite([*pupil, *iris]).all() and 0 < pupil[2] < outer.radius - np.hypot(*np.subtract(pupil, iris)[:2])
    ):
        raise LimbalError(f"expected a pupil inside an iris, each as (x, y, radius), got {pupil} and {iris}")
    found = default_segmenter().at(pixels, outer)
    found = replace(
        found, pupil=Ellipse.circle(*pupil), iris=Ellipse.circle(*iris), gaze=torch.zeros(2), confidence=1.0
    )
    return found if mask is None else _showing(found, _checked(mask, pixels, "mask") != 0)


@torch.no_grad()
def segmentation_from_mask(image: ImageLike, mask: ArrayLike) -> Segmentation:
    """The segmentation whose visible iris is `mask` (H, W), where that is not 0.

    The pupil is the mask's largest hollow. Limbal's network gives only the gaze.
    """
    pixels = to_tensor(image)
    visible, hull = _checked(mask, pixels, "mask") != 0, np.zeros(pixels.shape, np.uint8)
    if visible.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(visible.astype(np.uint8))), 1)
    depths = cv2.distanceTransform((hull > visible).astype(np.uint8), cv2.DIST_L2, 5)
    _, radius, _, centre = cv2.minMaxLoc(depths)
    near = cv2.circle(np.zeros_like(hull), centre, round(2 * radius), 1, -1) > 0
    pupil = _largest(near & (hull > visible))
    return _showing(_fitted(pixels, np.select([pupil, visible], [PUPIL, IRIS], OTHER)), visible)


@torch.no_grad()
def segmentation_from_classes(image: ImageLike, classes: ArrayLike) -> Segmentation:
    """The segmentation that fits `classes` (H, W): 0 other, 1 sclera, 2 iris and 3 pupil, as RITnet gives them.

    Limbal's network gives the gaze, and the lashes and glints, which those classes do not mark.
    """
    pixels = to_tensor(image)
    labels = _checked(classes, pixels, "classes")
    if not np.isin(labels, range(4)).all():
        raise LimbalError(f"expected the classes 0 to 3, got values from {labels.min()} to {labels.max()}")
    found = _fitted(pixels, labels)
    return _showing(found, (labels >= IRIS) * (found.clutter_map < 0.4).numpy())


def _checked(marks: ArrayLike, image: Tensor, name: str) -> np.ndarray:
    if (array := np.asarray(marks)).shape != image.shape:
        raise LimbalError(f"expected the {name} in the image's shape {tuple(image.shape)}, got {array.shape}")
    return array


def _fitted(image: Tensor, classes: np.ndarray) -> Segmentation:
    """Each ellipse is fitted where its own boundary shows, and not along a lid."""
    disc = _largest(classes >= IRIS)
    pupil = _robust_fit(_border(_largest(disc & (classes == PUPIL)), classes == IRIS))
    limbus = _border(disc, classes == SCLERA)
    if limbus.shape[1] < FEWEST_POINTS:  # With no sclera marked, the sides of the iris stand for it.
        limbus = _border(disc, ~disc, sides_only=True)
    rough = _robust_fit(limbus, pupil.elongation)
    x, y = rough.centre.tolist()
    found = default_segmenter().at(image, Circle(x, y, float(rough.radius)))
    return replace(found, pupil=pupil, iris=_robust_fit(limbus, elongation_at(found.gaze)), confidence=1.0)


def _showing(found: Segmentation, visible: np.ndarray) -> Segmentation:
    """With just this much of the iris in sight. Whatever else lies between the lids is taken for a lash or a glint."""
    rows, columns = found.window(1.35)
    x, y = torch.arange(columns.start, columns.stop).float(), torch.arange(rows.start, rows.stop).float()[:, None]
    seen = torch.from_numpy(visible[rows, columns]) | (found.pupil.distance(x, y) < 0)
    in_iris = found.iris.distance(x, y) < -1
    glint = found.clutter.at(x, y, "bilinear")[1] * ~torch.from_numpy(visible[rows, columns])
    clutter = Layer(torch.stack([(in_iris & ~seen).float(), glint]), columns.start, rows.start, 1.0)
    top, bottom = torch.where(seen, y, y.max()).amin(0) - 0.5, torch.where(seen, y, y.min()).amax(0) + 0.5
    curves = Eyelids.fit(found.iris.centre[0], x, torch.stack([top, bottom]), seen.any(0).float() + 1e-9)
    upper, lower = curves.at(x)
    cuts = torch.stack([(upper - top)[seen.any(0)].max(), (bottom - lower)[seen.any(0)].max()])
    coefficients = curves.coefficients + torch.outer(cuts * torch.tensor([-1, 1]), torch.tensor([1, 0, 0]))
    return replace(found, eyelids=replace(curves, coefficients=coefficients), clutter=clutter)


def _largest(region: np.ndarray) -> np.ndarray:
    count, pieces = cv2.connectedComponents(region.astype(np.uint8))
    return region & (pieces == 1 + np.bincount(pieces.ravel(), minlength=count + 1)[1:].argmax())


def _border(inner: np.ndarray, outer: np.ndarray, sides_only: bool = False) -> Tensor:
    """The points (2, n) half way between each pixel of one region and each neighbour in the other."""
    y, x = np.nonzero(inner[:, 1:] & outer[:, :-1] | inner[:, :-1] & outer[:, 1:])
    down, across = np.nonzero(inner[1:] & outer[:-1] | inner[:-1] & outer[1:])
    points = np.stack([x + 0.5, y]), np.stack([across, down + 0.5])
    return torch.from_numpy(points[0] if sides_only else np.hstack(points)).float()


def _robust_fit(points: Tensor, elongation: Tensor | None = None) -> Ellipse:
    """Iteratively reweighted least squares, with Cauchy's weights."""
    if points.shape[1] < FEWEST_POINTS:
        raise NoIrisError.because("the marks show too little of a pupil inside an iris")
    weights = torch.ones(points.shape[1])
    for _ in range(REWEIGHTINGS):
        ellipse = Ellipse.fit(points, weights, elongation, stiffness=0.0 if elongation is None else 0.3)
        weights = 1 / (1 + (ellipse.distance(*points) / (0.5 + 0.01 * ellipse.mean_radius)) ** 2)
    return ellipse
