"""`segment`: the parts of an eye, in NumPy and in the pixels of its image."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.examination import examine, examine_each
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import Segmentation, pixel_grid
from limbal.analysis.segmenter import OPENING_REACH, Segmenter, default_segmenter
from limbal.analysis.shapes import Ellipse
from limbal.eye.lids import smoothstep

OTHER, SCLERA, IRIS, PUPIL = range(4)  # as in OpenEDS


@dataclass(frozen=True, eq=False)
class Boundary:
    """An ellipse, with its hidden parts. `angle` is that of the major axis, in degrees counter-clockwise on screen."""

    centre: np.ndarray  # x and y
    axes: np.ndarray  # the major and the minor semi-axis
    angle: float

    @classmethod
    def of(cls, ellipse: Ellipse) -> "Boundary":
        lengths, directions = np.linalg.eigh(ellipse.stretch.numpy())
        across, down = directions[:, 1]
        return cls(ellipse.centre.numpy(), lengths[::-1], float(np.degrees(np.arctan2(-down, across)) % 180))

    @property
    def radius(self) -> float:
        """The mean of the two semi-axes."""
        return float(self.axes.mean())


@dataclass(frozen=True, eq=False)
class Segments:
    classes: np.ndarray  # uint8 (H, W): 0 other, 1 sclera, 2 iris, 3 pupil. Lashes and glints count as what they cover
    mask: np.ndarray  # bool (H, W): iris texture that no lid, lash or glint hides
    pupil: Boundary
    iris: Boundary
    eyelids: np.ndarray  # (2, W): the rows of the upper and the lower lid at each column, as fitted over the iris
    confidence: float  # from 0 to 1: how sharply the network drew both boundaries, and how like ellipses they are


@torch.no_grad()
def segment(image: np.ndarray, *, segmenter: Segmenter | None = None) -> Segments:
    """The parts of the one eye in an image (H, W), or a `NoIrisError`."""
    pixels, segmenter = to_tensor(image), segmenter or default_segmenter()
    return _segments(pixels, examine(pixels, segmenter).found, segmenter)


@torch.no_grad()
def segment_eyes(image: np.ndarray, *, segmenter: Segmenter | None = None) -> list[Segments]:
    """The parts of every eye in an image (H, W), from its left to its right, or a `NoIrisError` if there is none."""
    pixels, segmenter = to_tensor(image), segmenter or default_segmenter()
    return [_segments(pixels, seen.found, segmenter) for seen in examine_each(pixels, segmenter)]


def _segments(image: Tensor, found: Segmentation, segmenter: Segmenter) -> Segments:
    classes, window = np.full(found.shape, OTHER, np.uint8), found.window(2 * OPENING_REACH)
    x, y = pixel_grid(*window)
    past_limbus, beside = found.iris.distance(x, y), segmenter.opening(image, found).at(x, y, "bilinear")
    over_iris = (found.opening_at(x, y) + 0.5).clamp(0, 1)
    between = torch.lerp(over_iris, beside, smoothstep(past_limbus / (0.3 * found.iris.radius))) > 0.5
    _, pieces = cv2.connectedComponents(between.byte().numpy())
    in_iris, in_pupil = (past_limbus < 0).numpy(), (found.pupil.distance(x, y) < 0).numpy()
    opening = np.isin(pieces, pieces[in_iris & (pieces > 0)])
    classes[window] = opening * np.select([in_pupil, in_iris], [PUPIL, IRIS], SCLERA)
    eyelids = torch.stack(found.eyelids.at(torch.arange(found.shape[1]))).numpy()
    mask = (found.mask > 0.5).numpy()
    return Segments(classes, mask, Boundary.of(found.pupil), Boundary.of(found.iris), eyelids, found.confidence)
