"""The ten quality metrics of ISO/IEC 29794-6, and their recommended values, with one more for focus."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.attributes import SharpnessFilter, pupil_ratio, sharpness_score
from limbal.analysis.lifting.geometry import pupil_margin
from limbal.analysis.resampling import to_array
from limbal.analysis.segmentation import Segmentation, pixel_grid
from limbal.analysis.shapes import headings
from limbal.eye.layer import look_up

# Each metric's recommended values: in words, and as a test.
RECOMMENDED: dict[str, tuple[str, Callable[[float], bool]]] = {
    "usable_area": ("70 or more", lambda value: value >= 70),
    "iris_sclera_contrast": ("above 5", lambda value: value > 5),
    "iris_pupil_contrast": ("30 or more", lambda value: value >= 30),
    "pupil_circularity": ("any value", lambda value: True),
    "grey_scale_use": ("6 or more", lambda value: value >= 6),
    "iris_radius": ("80 or more", lambda value: value >= 80),
    "pupil_ratio": ("20 to 70", lambda value: 20 <= value <= 70),
    "concentricity": ("90 or more", lambda value: value >= 90),
    "margin": ("above 80", lambda value: value > 80),
    "sharpness": ("any value", lambda value: True),
    "defocus": ("4.5 or less", lambda value: value <= 4.5),  # see the blurred rows of benchmarks/poor_images.py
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

    @classmethod
    @torch.no_grad()
    def of(cls, image: Tensor, found: Segmentation) -> "Quality":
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
            defocus(image, found),
        )

    @property
    def failures(self) -> tuple[str, ...]:
        """The names of the metrics that miss their recommended value or could not be measured."""
        values = asdict(self)
        return tuple(name for name, (_, met) in RECOMMENDED.items() if values[name] is None or not met(values[name]))

    @property
    def passed(self) -> bool:
        return not self.failures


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
    """100 − Σ|Cₖ|² / N for k from 1 to 16, at least 0. C is the DFT of N radii of the pupil's real outline."""
    outline, _ = pupil_margin(image, found)
    if (found.clear_at(*outline[:, None]) > 0.5).float().mean() < LEAST_OUTLINE:
        return None
    count = outline.shape[1]
    moments = cv2.moments(outline.T.contiguous().numpy())
    x, y = outline.numpy() - np.array([[moments["m10"]], [moments["m01"]]]) / moments["m00"]
    radii = np.interp(np.arange(count) / count, np.arctan2(y, x) / math.tau, np.hypot(x, y), period=1)
    return max(0.0, 100 - float(np.sum(np.abs(np.fft.rfft(radii)[1:17]) ** 2)) / count)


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
