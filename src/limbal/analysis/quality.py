"""The ten quality metrics of ISO/IEC 29794-6, and their recommended values, with two of Limbal's own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.attributes import SharpnessFilter, pupil_ratio, sharpness_score
from limbal.analysis.lifting.geometry import pupil_margin
from limbal.analysis.resampling import to_array
from limbal.analysis.segmentation import Segmentation, pixel_grid
from limbal.analysis.utility import defocus, score
from limbal.errors import LimbalError


@dataclass(frozen=True)
class Limit:
    """The values of a metric that pass."""

    low: float = -math.inf
    high: float = math.inf
    excludes_low: bool = False

    def __contains__(self, value: float | None) -> bool:
        return value is not None and self.low <= value <= self.high and not (self.excludes_low and value == self.low)

    def __str__(self) -> str:
        if self.high < math.inf:
            return f"{self.low:g} to {self.high:g}" if self.low > -math.inf else f"{self.high:g} or less"
        if self.low == -math.inf:
            return "any value"
        return f"above {self.low:g}" if self.excludes_low else f"{self.low:g} or more"


Limits = Mapping[str, float | tuple[float, float]]  # by metric: the least value that passes, or the least and greatest

RECOMMENDED = {
    "usable_area": Limit(70),
    "iris_sclera_contrast": Limit(5, excludes_low=True),
    "iris_pupil_contrast": Limit(30),
    "pupil_circularity": Limit(),
    "grey_scale_use": Limit(6),
    "iris_radius": Limit(80),
    "pupil_ratio": Limit(20, 70),
    "concentricity": Limit(90),
    "margin": Limit(80, excludes_low=True),
    "sharpness": Limit(),
    "defocus": Limit(),
    "score": Limit(30),  # from benchmarks/quality.py
}
LEAST_PIXELS = 16  # for a median grey
LEAST_OUTLINE = 0.5  # the share of the pupil's edge that must be in sight for its circularity


@dataclass(frozen=True)
class Quality:
    """Grey-scale use is in bits, the radius in pixels and the rest out of 100. None is "could not be measured"."""

    usable_area: float
    iris_sclera_contrast: float | None
    iris_pupil_contrast: float | None
    pupil_circularity: float | None
    grey_scale_use: float
    iris_radius: float
    pupil_ratio: float
    concentricity: float
    margin: float
    sharpness: float
    defocus: float | None  # not in the standard, whose sharpness has no bound and rises with noise
    score: float  # nor is this: how well the image should match
    own_limits: Mapping[str, Limit] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    @torch.no_grad()
    def of(cls, image: Tensor, found: Segmentation, limits: Limits | None = None) -> "Quality":
        greys = to_array(image)
        pupil, inner_iris, outer_iris, sclera = median_greys(greys, found)
        return cls(
            usable_area(found),
            iris_sclera_contrast(pupil, outer_iris, sclera),
            iris_pupil_contrast(pupil, inner_iris),
            pupil_circularity(image, found),
            grey_scale_use(greys),
            float(found.iris.radius),
            float(pupil_ratio(image, found)),
            concentricity(found),
            margin(found),
            image_sharpness(greys),
            blur := defocus(image, found),
            score(found, blur),
            checked_limits(limits or {}),
        )

    @property
    def limits(self) -> dict[str, Limit]:
        return {**RECOMMENDED, **self.own_limits}

    @property
    def metrics(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in RECOMMENDED}

    @property
    def failures(self) -> tuple[str, ...]:
        """The names of the metrics that miss their limits or could not be measured."""
        return tuple(name for name, value in self.metrics.items() if value not in self.limits[name])

    @property
    def passed(self) -> bool:
        return not self.failures


def checked_limits(own: Limits) -> dict[str, Limit]:
    limits = {name: Limit(*np.atleast_1d(ends).tolist()) for name, ends in own.items()}
    for name, limit in limits.items():
        if name not in RECOMMENDED:
            raise LimbalError(f"there is no quality metric {name!r}; choose from {', '.join(RECOMMENDED)}")
        if not limit.low <= limit.high:
            raise LimbalError(f"{name}: expected a least value, or the least and then the greatest, got {own[name]}")
    return limits


def usable_area(found: Segmentation) -> float:
    """The percentage of the annulus that no lid, lash, glint or edge of the frame hides."""
    x, y = pixel_grid(*found.window())
    annulus = (found.pupil.distance(x, y) > 0) & (found.iris.distance(x, y) < 0)
    whole = math.pi * (found.iris.stretch.det() - found.pupil.stretch.det())
    return min(100.0, float(100 * found.clear_at(x, y)[annulus].sum() / whole))


def median_greys(greys: np.ndarray, found: Segmentation) -> list[float | None]:
    """Of what can be seen of the pupil, the inner iris, the outer iris and the sclera."""
    window = found.window(1.2)
    x, y = pixel_grid(*window)
    past_pupil, past_limbus = found.pupil.distance(x, y), found.iris.distance(x, y)
    pupil_radii, iris_radii = 1 + past_pupil / found.pupil.mean_radius, 1 + past_limbus / found.iris.mean_radius
    inner_half, clear = past_pupil < -past_limbus, found.clear_at(x, y) > 0.5
    zones = (
        pupil_radii < 0.8,
        (pupil_radii > 1.1) & inner_half,
        ~inner_half & (iris_radii < 0.9),
        (iris_radii > 1.1) & (iris_radii < 1.2),
    )
    samples = (greys[window][(zone & clear).numpy()] for zone in zones)
    return [float(np.median(sample)) if len(sample) >= LEAST_PIXELS else None for sample in samples]


def iris_sclera_contrast(pupil: float | None, iris: float | None, sclera: float | None) -> float | None:
    """100(S − I) / (S + I − 2P), which has a meaning only if the pupil is the darkest of the three."""
    if pupil is None or iris is None or sclera is None or pupil >= min(iris, sclera):
        return None
    return 100 * (sclera - iris) / (sclera + iris - 2 * pupil)


def iris_pupil_contrast(pupil: float | None, iris: float | None) -> float | None:
    """100w / (0.75 + w), with the Weber ratio w = (I − P) / (20 + P), at least 0."""
    if pupil is None or iris is None:
        return None
    weber = max(0.0, iris - pupil) / (20 + pupil)
    return 100 * weber / (0.75 + weber)


def pupil_circularity(image: Tensor, found: Segmentation) -> float | None:
    """100 − 2·Σ|Cₖ / N|² for k from 1 to 16, at least 0. C is the DFT of N radii of the pupil's real outline.

    The radii are percentages of their mean, so the sum is their variance, whatever the pupil's size and N.
    """
    outline, _ = pupil_margin(image, found)
    if (found.clear_at(*outline[:, None]) > 0.5).float().mean() < LEAST_OUTLINE:
        return None
    count = outline.shape[1]
    moments = cv2.moments(outline.T.contiguous().numpy())
    x, y = outline.numpy() - np.array([[moments["m10"]], [moments["m01"]]]) / moments["m00"]
    radii = np.interp(np.arange(count) / count, np.arctan2(y, x) / math.tau, np.hypot(x, y), period=1)
    return max(0.0, 100 - 2 * float(np.sum(np.abs(np.fft.rfft(100 * radii / radii.sum())[1:17]) ** 2)))


def grey_scale_use(greys: np.ndarray) -> float:
    """The entropy of the whole image's histogram, in bits."""
    shares = np.bincount(greys.ravel()) / greys.size
    return float(-shares[shares > 0] @ np.log2(shares[shares > 0]))


def concentricity(found: Segmentation) -> float:
    """100(1 − d / R), at least 0, where d is the distance between the centres of the pupil and the iris."""
    return 100 * max(0.0, 1 - float((found.pupil.centre - found.iris.centre).norm() / found.iris.radius))


def margin(found: Segmentation) -> float:
    """The percentage that the tightest side has of the room it needs: 0.6R beside the iris, 0.2R above and below."""
    centre, size = found.iris.centre + 0.5, torch.tensor(found.shape[::-1])
    room = torch.minimum(centre, size - centre) - found.iris.stretch.norm(dim=1)
    return 100 * float((room / (torch.tensor([0.6, 0.2]) * found.iris.radius)).min().clamp(0, 1))


def image_sharpness(greys: np.ndarray) -> float:
    """100p² / (p² + C²), where p is the mean squared response to the kernel at every fourth pixel of the image."""
    response = SharpnessFilter.apply(torch.from_numpy(greys.astype(np.float32)))[4:-4:4, 4:-4:4]
    return float(sharpness_score(response.square().mean()))
