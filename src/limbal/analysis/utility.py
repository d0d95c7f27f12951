"""One quality score, which predicts how well an image will match: its utility, in the words of ISO/IEC 29794-1."""

import math

import torch
from torch import Tensor

from limbal.analysis.gaze import off_axis
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import headings
from limbal.analysis.strips import between
from limbal.eye.layer import look_up

COSTS = 0.48, 0.035, 0.19, 20.0  # of each of `faults`, fitted by benchmarks/quality.py
SURE, UNSURE = 0.97, 0.92  # confidences, beyond which more or less of it tells nothing
USUAL_DEFOCUS = 3.0  # for a pupil whose edge is hidden


def score(found: Segmentation, defocus: float | None) -> float:
    """From 0 to 100: the evidence that a good capture of the same eye should give, as a share of the most there is."""
    return 100 * math.exp(-math.fsum(cost * fault for cost, fault in zip(COSTS, faults(found, defocus), strict=True)))


def faults(found: Segmentation, defocus: float | None) -> tuple[float, ...]:
    """How hidden, blurred and turned the iris is, and how unsure its boundaries are. Each is 0 at best."""
    x, y = between(found.pupil, found.iris, torch.linspace(0.05, 0.95, 8)[:, None], 64)
    visible = float(found.clear_at(x, y).mean())
    blur, doubt = USUAL_DEFOCUS if defocus is None else defocus, SURE - min(max(found.confidence, UNSURE), SURE)
    return -math.log(max(visible, 1e-3)), blur**2, (float(off_axis(found.gaze)) / 30) ** 2, doubt


def defocus(image: Tensor, found: Segmentation) -> float | None:
    """The standard deviation of the blur at the pupil's edge, as a percentage of the iris radius.

    A step of height h under a Gaussian blur has the greatest slope h / (σ·√2π). This is the median over 64 rays.
    """
    steps = torch.linspace(-0.15, 0.15, 31)  # in iris radii
    x, y = found.pupil.points(64)[..., None] + headings(64)[..., None] * steps * found.iris.radius
    profiles = look_up(image, x, y, "bilinear")[found.clear_at(x, y)[:, 8:-8].amin(1) > 0.5]
    if len(profiles) < 8:
        return None
    heights = profiles[:, -5:].median(1).values - profiles[:, :5].median(1).values
    slopes = ((profiles[:, 3:] - profiles[:, :-3]) * heights.sign()[:, None]).amax(1) / 3  # for 1% of the radius
    return float((heights.abs() / (slopes.clamp(min=1e-6) * math.sqrt(math.tau))).median())
