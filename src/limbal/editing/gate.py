"""The traversal paper's quality gate: a generated eye is used only if it passes the ISO/IEC 29794-6 checks."""

from torch import Tensor

from limbal.analysis.quality import Quality
from limbal.analysis.segmentation import Segmentation
from limbal.errors import LimbalError

RECOMMENDATIONS = {
    "usable_area": "70 or more",
    "iris_sclera_contrast": "above 5",
    "iris_pupil_contrast": "30 or more",
    "pupil_circularity": "any value",
    "grey_scale_use": "6 or more",
    "iris_radius": "80 or more",
    "pupil_ratio": "20 to 70",
    "concentricity": "90 or more",
    "margin": "above 80",
    "sharpness": "any value",
}
# Turning takes an iris under its lids, hides sclera, and shows the pupil off centre through the cornea.
SPOILT_BY_GAZE = {"usable_area", "iris_sclera_contrast", "pupil_circularity", "concentricity"}


class QualityError(LimbalError):
    """A generated image fails the quality gate. The message names each metric that it fails."""


def check_quality(image: Tensor, found: Segmentation, *, turned: bool = False) -> None:
    """Raise `QualityError` unless the image passes. An eye `turned` on purpose is not blamed for what that causes."""
    quality = Quality.of(image, found)
    failures = [name for name in quality.failures if not (turned and name in SPOILT_BY_GAZE)]
    if failures:
        raise QualityError(f"fails the quality gate: {'; '.join(_describe(name, quality) for name in failures)}")


def _describe(name: str, quality: Quality) -> str:
    value = getattr(quality, name)
    measured = "could not be measured" if value is None else f"is {value:.2f}"
    return f"{name} {measured}, and {RECOMMENDATIONS[name]} is recommended"
