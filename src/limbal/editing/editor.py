"""`edit`: the same eye with other attributes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.examination import examine
from limbal.analysis.lifting import lift
from limbal.analysis.measurement import Measurement
from limbal.analysis.overlay import mask_image
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import Segmenter, default_segmenter
from limbal.editing.decoders import Decoder
from limbal.editing.goals import goals_for
from limbal.editing.identity import FilterBank
from limbal.editing.problem import LossWeights, Problem
from limbal.editing.relations import holds_geometry
from limbal.editing.scene_decoder import SceneDecoder
from limbal.editing.search import Search
from limbal.editing.solvers import SOLVERS, Solver
from limbal.errors import LimbalError
from limbal.eye.sampling import sample
from limbal.io.images import as_saved
from limbal.recognition.recogniser import Recogniser
from limbal.recognition.templates import Template

LARGEST_EDIT = 20_000_000  # pixels
INVENTED = 128  # its grey in an edit's mask


@dataclass(frozen=True, eq=False)
class Edit:
    image: np.ndarray
    measured: Measurement  # on `image`, as saved
    identity_distance: float  # to the starting image, as `compare` gives it
    steps: int
    latent: Tensor = field(repr=False)
    decoder: Decoder = field(repr=False)
    found: Segmentation = field(repr=False)

    @cached_property
    @torch.no_grad()
    def mask(self) -> np.ndarray:
        """255 on the iris, 128 wherever the edit uncovered something and had to invent it, and 0 elsewhere."""
        mask, invented = mask_image(self.found), self.decoder.invented(self.latent)
        if invented is not None:
            mask[invented.numpy()] = INVENTED
        return mask


@torch.enable_grad()
def edit(
    source: np.ndarray | int | Decoder,
    *,
    pupil_radius: float | None = None,
    iris_radius: float | None = None,
    pupil_ratio: float | None = None,
    sharpness: float | None = None,
    eyelid_opening: float | None = None,
    gaze: float | None = None,
    gaze_vertical: float | None = None,
    roll: float | None = None,
    turn: Literal["camera", "eye"] = "camera",
    custom: Mapping[Callable[[Tensor], Tensor], float] | None = None,
    solver: str | Solver = "gauss-newton",
    weights: LossWeights | None = None,
    tolerance: float = 1.0,
    max_steps: int = 2000,
    filters: FilterBank | None = None,
    segmenter: Segmenter | None = None,
    save_as: str | Path = "edit.png",
) -> Edit:
    """Edit an image (the `photo` decoder), the eye with a seed (the `eye` decoder) or any `Decoder`'s starting image.

    Each target is met within `tolerance`, and what should not follow it stays within twice that. `custom` maps
    differentiable functions of the image tensor to their targets. A target out of reach raises `UnreachableError`.
    For a gaze, `turn` says what moves. `roll` counts from the starting image.
    Nothing is written, but if the result is going to be a JPEG, name it in `save_as` and its losses are allowed for.
    """
    named = {
        "pupil_radius": pupil_radius,
        "iris_radius": iris_radius,
        "pupil_ratio": pupil_ratio,
        "sharpness": sharpness,
        "eyelid_opening": eyelid_opening,
        "gaze": gaze,
        "gaze_vertical": gaze_vertical,
        "roll": roll,
    }
    targets = {name: value for name, value in named.items() if value is not None}
    if not all(map(math.isfinite, [*targets.values(), *(custom or {}).values()])) or not 0 < tolerance < math.inf:
        raise LimbalError("targets must be finite numbers, and the tolerance must be above 0")
    if isinstance(solver, str) and solver not in SOLVERS:
        raise LimbalError(f"expected the solver {' or '.join(SOLVERS)}, got {solver!r}")
    if turn not in ("camera", "eye"):
        raise LimbalError(f"expected to turn the camera or the eye, got {turn!r}")
    segmenter, weights = segmenter or default_segmenter(), weights or LossWeights()

    original, decoder = _start(source, turn == "camera")
    start = examine(original, segmenter)
    decoder = decoder or SceneDecoder(lift(original, start.found, whole_eye=turn == "eye"), turn == "camera")
    goals = goals_for(targets, custom or {}, original, start.found, tolerance, hold_eyelids=weights.eyelid > 0)
    if not holds_geometry(targets, custom or {}):
        weights = replace(weights, mask=0.0)
    problem = Problem(decoder, goals, weights, segmenter, filters, original, start.found, partial(as_saved, save_as))
    trial, steps = Search(SOLVERS[solver] if isinstance(solver, str) else solver, max_steps).solve(problem)

    image, recogniser = trial.image.detach(), Recogniser(segmenter=segmenter)
    with torch.no_grad():
        end = examine(image, segmenter)
    codes = recogniser.encode(original, start), recogniser.encode(image, end)
    distance = recogniser.compare(*(Template(recogniser.matcher.settings, code) for code in codes)).distance
    measured = Measurement.of(image, end.found)
    return Edit(trial.pixels, measured, distance, steps, trial.latent.detach(), decoder, end.found)


@torch.no_grad()
def _start(source: np.ndarray | int | Decoder, moves_camera: bool) -> tuple[Tensor, Decoder | None]:
    """The 8-bit starting image, and its decoder unless that is still to be lifted from it."""
    if isinstance(source, int | np.integer):
        if source < 0:
            raise LimbalError(f"expected a seed of 0 or more, got {source}")
        source = SceneDecoder(sample(int(source)), moves_camera)
    if isinstance(source, Decoder):
        return to_tensor(to_array(source(source.start))), source
    image = to_tensor(source)
    if image.numel() > LARGEST_EDIT:
        raise LimbalError(f"the image has {image.numel():,} pixels, and an edit takes at most {LARGEST_EDIT:,}")
    return image, None
