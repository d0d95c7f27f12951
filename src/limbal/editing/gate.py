"""The traversal paper's quality gate: a generated eye is used only if it passes the ISO/IEC 29794-6 checks."""

from torch import Tensor

from limbal.analysis.quality import RECOMMENDED, Quality
from limbal.analysis.segmentation import Segmentation
from limbal.errors import QualityError

# Turning takes an iris under its lids, hides sclera, and shows the pupil off centre through the cornea.
SPOILT_BY_GAZE = {"usable_area", "iris_sclera_contrast", "pupil_circularity", "concentricity", "score"}


def check_quality(image: Tensor, found: Segmentation, *, partly_hidden: bool = False) -> None:
    """Raise `QualityError` unless the image passes. An eye `partly_hidden` on purpose is not blamed for that."""
    quality = Quality.of(image, found)
    failures = [name for name in quality.failures if not (partly_hidden and name in SPOILT_BY_GAZE)]
    if failures:
        raise QualityError(f"fails the quality gate: {'; '.join(_describe(name, quality) for name in failures)}")


def _describe(name: str, quality: Quality) -> str:
    value, recommended = getattr(quality, name), RECOMMENDED[name]
    measured = "could not be measured" if value is None else f"is {value:.2f}"
    return f"{name} {measured}, and {recommended} is recommended"
