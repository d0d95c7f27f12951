"""The first step of every job: find the iris, unwrap it, and refuse an image whose iris cannot be used."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.destriping import destriped
from limbal.analysis.gaze import angle_by_pupil, off_axis
from limbal.analysis.inputs import ImageLike, naming_file
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import Segmenter, SegmenterLike, default_segmenter
from limbal.analysis.strips import ANGLES, ROWS, Strip, unwrap
from limbal.analysis.utility import defocus
from limbal.errors import LimbalError, NoIrisError

WIDEST_GAZE = 68  # degrees; just past the widest that the segmenter learned
# From benchmarks/poor_images.py, and the pictures of no eye in tests/test_hard_eyes.py:
LEAST_VISIBLE = 0.12  # of the strip
LEAST_TEXTURE = 0.12 / 255
LEAST_SIGNAL_TO_NOISE = 1.3
DOUBTFUL, BLURRIEST = 0.9, 7.5  # confidence and defocus, past both of which a ring of glints can pass for an iris


@dataclass(frozen=True)
class Examination:
    """An image with its segmentation and its strip. Every function takes one in place of an image."""

    found: Segmentation
    strip: Strip
    image: Tensor  # without its sensor's banding, as the strip was read from it
    banded: Tensor | None = None  # as it was given, if that differs

    @property
    def original(self) -> Tensor:
        return self.image if self.banded is None else self.banded


Eye = ImageLike | Examination


@torch.no_grad()
def examine(image: Eye, segmenter: SegmenterLike | Segmentation | None = None) -> Examination:
    """Find and unwrap the one iris in an image, or raise `NoIrisError`.

    Args:
        image: A path, a uint8 array (H, W), a Pillow image or a tensor. An `Examination` is returned as it is.
        segmenter: Another segmenter than the shipped one, or this image's own `Segmentation`.
    """
    if isinstance(image, Examination):
        return image
    pixels = to_tensor(image)
    with naming_file(image):
        found = segmenter if isinstance(segmenter, Segmentation) else (segmenter or default_segmenter())(pixels)
        if not isinstance(found, Segmentation) or tuple(found.shape) != pixels.shape:
            got = f"one of the shape {found.shape}" if isinstance(found, Segmentation) else type(found).__name__
            raise LimbalError(f"expected a Segmentation of an image of the shape {tuple(pixels.shape)}, got {got}")
        return examine_found(pixels, found)


def examine_each(image: Tensor, segmenter: Segmenter | None = None) -> list[Examination]:
    """Every usable eye in an image, from its left to its right. If there is none, the last one's refusal is raised."""
    eyes = []
    for found in (segmenter or default_segmenter()).eyes(image):
        try:
            eyes.append(examine_found(image, found))
        except NoIrisError as error:
            refusal = error
    if not eyes:
        raise refusal
    return eyes


def examine_found(image: Tensor, found: Segmentation) -> Examination:
    """The same for an image that is already segmented."""
    if not 0.05 < float(found.pupil_radius / found.iris.radius) < 0.92:
        raise NoIrisError.because("there is no ring of iris round the pupil")
    if (angle := float(off_axis(found.gaze))) > WIDEST_GAZE - 15:  # There the estimate falls short.
        angle = max(angle, angle_by_pupil(found.pupil))
    if angle > WIDEST_GAZE:
        raise NoIrisError.because(f"the eye is turned about {angle:.0f}°, and the limit is {WIDEST_GAZE}°")
    if found.confidence < DOUBTFUL and (defocus(image, found) or 0) > BLURRIEST:
        raise NoIrisError.because("the image is too blurred for its boundaries to be made out")
    original, image = image, destriped(image, found)
    strip = unwrap(image, found)
    if (visible := float(strip.mask.mean())) < LEAST_VISIBLE:
        raise NoIrisError.because(f"only {visible:.0%} of the iris is visible, and {LEAST_VISIBLE:.0%} is needed")
    texture, noise = texture_and_noise(image, found, strip)
    if texture < max(LEAST_TEXTURE, LEAST_SIGNAL_TO_NOISE * noise):
        raise NoIrisError.because("the ring round the pupil has no iris texture")
    return Examination(found, strip, image, None if image is original else original)


def texture_and_noise(image: Tensor, found: Segmentation, strip: Strip) -> tuple[float, float]:
    """The strip's typical variation round the iris, and how much of that the sensor's noise alone would cause."""
    rows, columns = 1.5, 3.0  # the finer of two blurs, in pixels of the strip
    pixels = strip.pixels.numpy()[10:50]
    band = cv2.GaussianBlur(pixels, (0, 0), columns, None, rows) - cv2.GaussianBlur(pixels, (0, 0), 12, None, rows)
    seen = strip.mask.numpy()[10:50] > 0.5
    window = image[found.window(0.75)].numpy()
    grain = np.abs(np.diff(np.diff(window, axis=0), axis=1)[::2, ::2]) / 2
    pupil, iris = float(found.pupil.mean_radius), float(found.iris.mean_radius)
    pixels_averaged = 4 * math.pi * rows * (iris - pupil) / ROWS * columns * math.pi * (iris + pupil) / ANGLES
    if not (seen.any() and grain.size):
        return 0.0, 0.0
    return float(np.median(np.abs(band[seen]))), 0.75 * float(np.median(grain)) / math.sqrt(pixels_averaged + 1)
