"""Ways to unwrap an iris. Each gives one strip, or several if the geometry is uncertain, the likeliest first."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from limbal.analysis.examination import Examination
from limbal.analysis.gaze import NEARLY_FRONTAL, off_axis
from limbal.analysis.shapes import Ellipse
from limbal.analysis.strips import Strip, unwrap
from limbal.io.weights import weights_file
from limbal.recognition.frontalizer import Frontalizer
from limbal.recognition.generations import load_generation
from limbal.recognition.pipeline import qualified_name
from limbal.recognition.ray_tracing import Guess, traced_strips

Unwrapper = Callable[[Tensor, Examination], list[Strip]]

# From benchmarks/off_angle.py and benchmarks/recognition.py:
FAR_ASIDE = 35.0  # degrees
MOSTLY_HIDDEN = 0.5  # with less of it visible, even a frontal limbus is uncertain


def circular(image: Tensor, seen: Examination) -> list[Strip]:
    """Between two circles, as if the eye were frontal."""
    pupil, iris = (
        Ellipse(edge.centre, edge.mean_radius * torch.eye(2)) for edge in (seen.found.pupil, seen.found.iris)
    )
    return [unwrap(image, replace(seen.found, pupil=pupil, iris=iris))]


def elliptical(image: Tensor, seen: Examination) -> list[Strip]:
    """Between the two ellipses: the off-angle paper's baseline."""
    return [seen.strip]


def perspective(image: Tensor, seen: Examination) -> list[Strip]:
    """Between two circles, after the transformation that makes the limbus one. It ignores the cornea."""
    pupil, iris = seen.found.pupil, seen.found.iris
    ratio = torch.linalg.solve(iris.stretch, pupil.stretch).trace() / 2
    return [unwrap(image, replace(seen.found, pupil=Ellipse(pupil.centre, ratio * iris.stretch)))]


def ray_traced(image: Tensor, seen: Examination) -> list[Strip]:
    """Through the cornea of the eye model, for each of several anatomies. Matching then finds the one that fits."""
    return [seen.strip] if _is_sure(seen) else traced_strips(image, seen.found)


def adaptive(image: Tensor, seen: Examination) -> list[Strip]:
    """Both through the cornea and between the ellipses, so that each sector can match by whichever fits.

    The estimated gaze may be wrong, and a real eye is not the model's. A limbus that is far aside or mostly hidden
    is tried at two more sizes.
    """
    if _is_sure(seen):
        return [seen.strip]
    is_doubtful = off_axis(seen.found.gaze) > FAR_ASIDE or seen.strip.mask.mean() < MOSTLY_HIDDEN
    sizes = (1.0, 0.88, 1.12) if is_doubtful else (1.0,)
    return [*traced_strips(image, seen.found, [Guess(limbus=size) for size in sizes]), seen.strip]


def _is_sure(seen: Examination) -> bool:
    return bool(off_axis(seen.found.gaze) < NEARLY_FRONTAL and seen.strip.mask.mean() > MOSTLY_HIDDEN)


UNWRAPPERS: dict[str, Unwrapper] = {
    "adaptive": adaptive,
    "circular": circular,
    "elliptical": elliptical,
    "perspective": perspective,
    "ray-traced": ray_traced,
}


def unwrapper_named(name: str) -> Unwrapper:
    """One of `UNWRAPPERS`, `pix2pix`, or the path of weights from `limbal train frontalizer`."""
    if name in UNWRAPPERS:
        return UNWRAPPERS[name]
    return Frontalizer(None if name == "pix2pix" else weights_file(name, [*UNWRAPPERS, "pix2pix"]))


def unwrapper_name(unwrapper: Unwrapper) -> str:
    """As templates record it: a key of `UNWRAPPERS`, `pix2pix-` and a digest of the weights, or a user's own name."""
    for name, built_in in UNWRAPPERS.items():
        if unwrapper is built_in:
            return name
    return f"pix2pix-{unwrapper.digest}" if isinstance(unwrapper, Frontalizer) else qualified_name(unwrapper)


def unwrapper_recorded(name: str) -> Unwrapper | None:
    """The unwrapper that `unwrapper_name` gives this name, if it ships with Limbal."""
    if not name.startswith("pix2pix-"):
        return UNWRAPPERS.get(name)
    return load_generation(Frontalizer, "frontalizer", name)
