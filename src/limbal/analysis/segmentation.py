"""Where the iris is in one image."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.gaze import off_axis
from limbal.analysis.shapes import Ellipse, Eyelids
from limbal.eye.layer import Layer
from limbal.eye.lids import smoothstep
from limbal.eye.optics import apparent_pupil

OTHER, SCLERA, IRIS, PUPIL = range(4)  # the classes of OpenEDS
MARGIN = 0.03  # the blurred edge of the pupil, in iris radii, which the mask leaves out
LEAST_MARGIN = 3.5  # pixels, so that the sharpness kernel does not reach that edge


@dataclass(frozen=True)
class Segmentation:
    """Boundaries in pixels, differentiable in the image that they were found in."""

    pupil: Ellipse
    iris: Ellipse
    eyelids: Eyelids
    clutter: Layer  # two channels: the probability of a lash and of a glint
    gaze: Tensor  # (2,): horizontal and vertical, in degrees
    shape: tuple[int, int]  # of the image
    confidence: float = 1.0  # from 0 to 1: how sharply the network drew both discs, and how like ellipses they are

    @property
    def pupil_radius(self) -> Tensor:
        """As seen frontally. There it is the mean radius, since pupils are not quite round.

        From the side it is the longer semi-axis, less the cornea's extra magnification.
        """
        angle = off_axis(self.gaze)
        longer = 1 + self.pupil.flattening * smoothstep((angle - 8) / 14)
        return self.pupil.mean_radius * longer / apparent_pupil(angle)[1]

    def opening_at(self, x: Tensor, y: Tensor) -> Tensor:
        """How far points are inside the frame and between the lids; negative elsewhere."""
        height, width = self.shape
        upper, lower = self.eyelids.at(x)
        between = torch.minimum(y - upper.clamp(min=-0.5), lower.clamp(max=height - 0.5) - y)
        return torch.minimum(between, torch.minimum(x + 0.5, width - 0.5 - x))

    def clear_at(self, x: Tensor, y: Tensor) -> Tensor:
        """From 0 to 1: whether points are free of lids, lashes, glints and the frame's edge."""
        lash, glint = (2.5 * self.clutter.at(x, y, "bilinear") - 0.5).clamp(0, 1)
        return _edge(self.opening_at(x, y)) * (1 - lash) * (1 - glint)

    def mask_at(self, x: Tensor, y: Tensor) -> Tensor:
        """From 0 to 1: whether points show iris texture."""
        outside_pupil = self.pupil.distance(x, y) - (MARGIN * self.iris.mean_radius).clamp(min=LEAST_MARGIN)
        return _edge(torch.minimum(outside_pupil, -self.iris.distance(x, y))) * self.clear_at(x, y)

    def window(self, reach: float = 1.02) -> tuple[slice, slice]:
        """The rows and columns of the image within `reach` radii of the centre of the iris."""
        (x, y), half = self.iris.centre.tolist(), reach * self.iris.stretch.norm(dim=1).detach()
        return _span(y, float(half[1]), self.shape[0]), _span(x, float(half[0]), self.shape[1])

    @property
    def mask(self) -> Tensor:
        """The iris mask (H, W), with soft edges."""
        rows, columns = self.window()
        border = columns.start, self.shape[1] - columns.stop, rows.start, self.shape[0] - rows.stop
        return F.pad(self.mask_at(*pixel_grid(rows, columns)), border)

    @property
    def clutter_map(self) -> Tensor:
        """The probability (H, W) of a lash or a glint."""
        return self.clutter.at(*pixel_grid(*(slice(0, side) for side in self.shape)), "bilinear").amax(0)


def pixel_grid(rows: slice, columns: slice) -> tuple[Tensor, Tensor]:
    """x (1, w) and y (h, 1) of the pixels of a window."""
    return torch.arange(columns.start, columns.stop)[None].float(), torch.arange(rows.start, rows.stop)[:, None].float()


def _edge(distance: Tensor) -> Tensor:
    return (distance + 0.5).clamp(0, 1)


def _span(middle: float, half: float, size: int) -> slice:
    start = min(max(math.floor(middle - half), 0), size - 1)
    return slice(start, min(max(math.ceil(middle + half), start) + 1, size))
