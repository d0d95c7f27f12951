"""A segmentation in the image's own pixels: as a colour picture, as a mask, and as the regions of an ISO record."""

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.segmentation import Segmentation, pixel_grid
from limbal.io.conversion import IrisRegions

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PUPIL, LIMBUS, EYELIDS, MASK = (240, 228, 66), (86, 180, 233), (213, 94, 0), (0, 158, 115)
TINT = 0.3
SUBPIXEL_BITS = 4


def mask_image(*eyes: Segmentation) -> np.ndarray:
    """255 on visible iris texture and 0 elsewhere."""
    return 255 * torch.stack([found.mask > 0.5 for found in eyes]).any(0).byte().numpy()


def boundaries(found: Segmentation) -> dict[str, Tensor]:
    """Points (2, n) along the two eyelid curves, the limbus and the pupil. An ellipse ends where it starts."""
    x = found.iris.centre[0] + found.iris.stretch[0].norm() * torch.linspace(-1.25, 1.25, 65)
    upper, lower = (torch.stack([x, lid]) for lid in found.eyelids.at(x))
    limbus, pupil = (ellipse.points(180)[:, [*range(180), 0]] for ellipse in (found.iris, found.pupil))
    return {"upper_lid": upper, "lower_lid": lower, "limbus": limbus, "pupil": pupil}


def overlay(image: np.ndarray, *eyes: Segmentation) -> np.ndarray:
    """The image in RGB (H, W, 3), with each eye's mask tinted and its two ellipses and two eyelid curves drawn."""
    picture, masked = np.dstack([image] * 3), mask_image(*eyes) > 0
    picture[masked] = (1 - TINT) * picture[masked] + TINT * np.array(MASK)
    for found in eyes:
        thickness = max(1, round(found.iris.radius.item() / 100))
        for colour, points in zip((EYELIDS, EYELIDS, LIMBUS, PUPIL), boundaries(found).values(), strict=True):
            fixed = (points.T * 2**SUBPIXEL_BITS).round().int().contiguous().numpy()
            cv2.polylines(picture, [fixed], False, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
    return picture


def iris_regions(found: Segmentation) -> IrisRegions:
    """What a cropped or a masked record needs to know."""
    x, y = pixel_grid(slice(0, found.shape[0]), slice(0, found.shape[1]))
    (across, down), (upper, lower) = found.iris.centre.tolist(), found.eyelids.at(x)
    sclera, lids = found.iris.distance(x, y) > 0, (y < upper) | (y > lower)
    return IrisRegions((across, down), found.iris.radius.item(), sclera.numpy(), lids.numpy())
