"""A pupil's radius from the greys alone, to check an edit by something that gave it no gradient."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from limbal.analysis.measurement import Measurement

RAYS, SAMPLES_A_PIXEL = 180, 8
REACH = 0.85  # of the iris radius, which stops short of the limbus
SMOOTHING = 1.5  # pixels


def pupil_by_edges(image: np.ndarray, near: Measurement) -> float:
    """The radius at which the median grey of a ring rises most steeply. `near` gives only the centre and a limit."""
    samples = round(REACH * near.iris_radius * SAMPLES_A_PIXEL)
    centre, flags = (near.pupil_x, near.pupil_y), cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    rays = cv2.warpPolar(image.astype(np.float32), (samples, RAYS), centre, samples / SAMPLES_A_PIXEL, flags)
    rings = np.minimum.accumulate(np.median(rays, axis=0)[::-1])[::-1]  # a glint is brighter than what lies beyond it
    return float(gaussian_filter1d(rings, SMOOTHING * SAMPLES_A_PIXEL, order=1).argmax() / SAMPLES_A_PIXEL)
