"""The figures that describe one image."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.attributes import ATTRIBUTES
from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import Segmenter


@dataclass(frozen=True)
class Measurement:
    """Lengths are pixels of the image, and angles are degrees."""

    pupil_radius: float
    iris_radius: float
    pupil_ratio: float
    sharpness: float
    eyelid_opening: float
    gaze: float
    gaze_vertical: float
    pupil_x: float
    pupil_y: float
    iris_x: float
    iris_y: float

    @classmethod
    @torch.no_grad()
    def of(cls, image: Tensor, found: Segmentation) -> "Measurement":
        attributes = [float(attribute(image, found)) for attribute in ATTRIBUTES.values()]
        return cls(*attributes, *found.gaze.tolist(), *found.pupil.centre.tolist(), *found.iris.centre.tolist())


def measure(image: np.ndarray, *, segmenter: Segmenter | None = None) -> Measurement:
    """Measure the eye in an image, or raise `NoIrisError`."""
    pixels = to_tensor(image)
    return Measurement.of(pixels, examine(pixels, segmenter).found)
