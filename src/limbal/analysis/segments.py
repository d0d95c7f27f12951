"""`segment`: the parts of an eye, in NumPy and in the pixels of its image."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.examination import Eye, examine, examine_each
from limbal.analysis.inputs import ImageLike, naming_file
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import IRIS, OTHER, PUPIL, SCLERA, Segmentation, pixel_grid
from limbal.analysis.segmenter import OPENING_REACH, Segmenter, SegmenterLike, default_segmenter
from limbal.analysis.shapes import Ellipse
from limbal.eye.lids import smoothstep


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
    """The parts of one eye, in NumPy and in the pixels of its image."""

    classes: np.ndarray  # uint8 (H, W): 0 other, 1 sclera, 2 iris, 3 pupil. Lashes and glints count as what they cover
    mask: np.ndarray  # bool (H, W): iris texture that no lid, lash or glint hides
    pupil: Boundary
    iris: Boundary
    eyelids: np.ndarray  # (2, W): the rows of the upper and the lower lid at each column, as fitted over the iris
    confidence: float  # from 0 to 1: how sharply the network drew both boundaries, and how like ellipses they are

    @classmethod
    def of(cls, found: Segmentation, classes: np.ndarray) -> "Segments":
        eyelids = torch.stack(found.eyelids.at(torch.arange(found.shape[1]))).numpy()
        mask = (found.mask > 0.5).numpy()
        return cls(classes, mask, Boundary.of(found.pupil), Boundary.of(found.iris), eyelids, found.confidence)


@torch.no_grad()
def segment(image: Eye, *, segmenter: SegmenterLike | None = None) -> Segments:
    """The parts of the one eye in an image, or a `NoIrisError`.

    Args:
        image: A path, a uint8 array (H, W), a Pillow image, a tensor or an `Examination`.
        segmenter: Another than the shipped one.

    >>> import limbal
    >>> found = limbal.segment(limbal.render(limbal.sample(7)))
    >>> x, y = found.pupil.centre.astype(int)
    >>> found.classes.shape, int(found.classes[y, x])
    ((480, 640), 3)
    """
    seen = examine(image, segmenter)
    return Segments.of(seen.found, classes_of(seen.image, seen.found, segmenter))


@torch.no_grad()
def segment_eyes(image: ImageLike, *, segmenter: Segmenter | None = None) -> list[Segments]:
    """The parts of every eye in an image, from its left to its right, or a `NoIrisError` if there is none."""
    pixels = to_tensor(image)
    with naming_file(image):
        return [segment(seen, segmenter=segmenter) for seen in examine_each(pixels, segmenter)]


def classes_of(image: Tensor, found: Segmentation, segmenter: SegmenterLike | None) -> np.ndarray:
    """The four classes (H, W). Beside the iris the lids are a network's, since their curves hold only over it."""
    classes, window = np.full(found.shape, OTHER, np.uint8), found.window(2 * OPENING_REACH)
    x, y = pixel_grid(*window)
    opening = (segmenter if isinstance(segmenter, Segmenter) else default_segmenter()).opening(image, found)
    past_limbus, beside = found.iris.distance(x, y), opening.at(x, y, "bilinear")
    over_iris = (found.opening_at(x, y) + 0.5).clamp(0, 1)
    between = torch.lerp(over_iris, beside, smoothstep(past_limbus / (0.3 * found.iris.radius))) > 0.5
    _, pieces = cv2.connectedComponents(between.byte().numpy())
    in_iris, in_pupil = (past_limbus < 0).numpy(), (found.pupil.distance(x, y) < 0).numpy()
    is_open = np.isin(pieces, pieces[in_iris & (pieces > 0)])
    classes[window] = is_open * np.select([in_pupil, in_iris], [PUPIL, IRIS], SCLERA)
    return classes
