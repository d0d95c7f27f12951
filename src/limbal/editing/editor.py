"""`edit`: the same eye with other attributes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.attributes import ATTRIBUTES
from limbal.analysis.examination import Examination, examine, examine_found
from limbal.analysis.lifting import lift
from limbal.analysis.measurement import Measurement
from limbal.analysis.overlay import mask_image
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import Segmenter, default_segmenter
from limbal.editing.choices import Turn, check_turn
from limbal.editing.decoders import Decoder
from limbal.editing.gate import check_quality
from limbal.editing.goals import goals_for
from limbal.editing.identity import FilterBank
from limbal.editing.problem import LossWeights, Problem
from limbal.editing.relations import holds_geometry
from limbal.editing.scene_decoder import SceneDecoder
from limbal.editing.search import Search
from limbal.editing.solvers import SOLVERS, Solver
from limbal.errors import LimbalError, NoIrisError
from limbal.eye.sampling import sample
from limbal.io.images import as_saved
from limbal.io.notebook import card
from limbal.recognition.matchers import GaborMatcher
from limbal.recognition.recogniser import Recogniser
from limbal.recognition.templates import Template

LARGEST_EDIT = 20_000_000  # pixels
INVENTED = 128  # its grey in an edit's mask

Source = np.ndarray | int | Decoder


@dataclass(frozen=True, eq=False)
class Edit:
    image: np.ndarray
    measured: Measurement  # on `image`, as saved
    identity_distance: float  # to the starting image, as `compare` gives it
    steps: int
    latent: Tensor = field(repr=False)
    decoder: Decoder = field(repr=False)
    found: Segmentation = field(repr=False)
    reached: Mapping[str, float] = field(repr=False)  # each target as measured, a roll and custom ones included

    @cached_property
    @torch.no_grad()
    def mask(self) -> np.ndarray:
        """255 on the iris, 128 wherever the edit uncovered something and had to invent it, and 0 elsewhere."""
        mask, invented = mask_image(self.found), self.decoder.invented(self.latent)
        if invented is not None:
            mask[invented.numpy()] = INVENTED
        return mask

    def _repr_html_(self) -> str:
        figures = {name: getattr(self.measured, name) for name in ATTRIBUTES} | dict(self.reached)
        return card("Edit", {"Edited": self.image}, figures | {"identity_distance": self.identity_distance})


class Editor:
    """A source made ready once, to be edited many times. Each edit starts from the source, not from the last result.

    The source is an image (the `photo` decoder), a seed (the `eye` decoder) or any `Decoder`. For a gaze, `turn` says
    what moves. A seed's starting image must pass the quality `gate`; a photograph never has to.
    """

    def __init__(
        self, source: Source, *, turn: Turn = "camera", segmenter: Segmenter | None = None, gate: bool = True
    ) -> None:
        check_turn(turn)
        self.segmenter = segmenter or default_segmenter()
        self.original, decoder = _start(source, turn == "camera")
        self.start = examine(self.original, self.segmenter)
        if gate and (isinstance(source, int | np.integer) or (decoder and decoder.seeded)):
            check_quality(self.original, self.start.found)
        self.decoder = decoder or SceneDecoder(
            lift(self.original, self.start.found, whole_eye=turn == "eye"), turn == "camera"
        )

    @cached_property
    def image(self) -> np.ndarray:
        """The starting image."""
        return to_array(self.original)

    @cached_property
    def measured(self) -> Measurement:
        """The starting image's attributes."""
        return Measurement.of(self.original, self.start.found)

    @cached_property
    def template(self) -> Template:
        """The starting image's template."""
        try:
            return Recogniser(segmenter=self.segmenter).template_of_examined(self.start)
        except NoIrisError:  # An iris under a printed lens identifies no one, but an edit can still keep its texture.
            return Recogniser(GaborMatcher(), self.segmenter).template_of_examined(self.start)

    @cached_property
    def recogniser(self) -> Recogniser:
        """The one that measures how far an edit has drifted."""
        return Recogniser(segmenter=self.segmenter).following(self.template.pipeline)

    @torch.enable_grad()
    def edit(
        self,
        *,
        pupil_radius: float | None = None,
        iris_radius: float | None = None,
        pupil_ratio: float | None = None,
        sharpness: float | None = None,
        eyelid_opening: float | None = None,
        gaze: float | None = None,
        gaze_vertical: float | None = None,
        roll: float | None = None,
        custom: Mapping[Callable[[Tensor], Tensor], float] | None = None,
        solver: str | Solver = "gauss-newton",
        weights: LossWeights | None = None,
        tolerance: float = 1.0,
        max_steps: int = 2000,
        filters: FilterBank | None = None,
        save_as: str | Path = "edit.png",
        explain: bool = True,
    ) -> Edit:
        """Meet each target within `tolerance`, while what should not follow it stays within twice that.

        `custom` maps differentiable functions of the image tensor to their targets. `roll` counts from the starting
        image. A target out of reach raises `UnreachableError`, which takes a few seconds to `explain` what can be
        reached. Nothing is written, but if the result is going to be a JPEG, name it in `save_as` and its losses are
        allowed for.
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
        targets, custom = {name: value for name, value in named.items() if value is not None}, custom or {}
        if not all(map(math.isfinite, [*targets.values(), *custom.values()])) or not 0 < tolerance < math.inf:
            raise LimbalError("targets must be finite numbers, and the tolerance must be above 0")
        if isinstance(solver, str) and solver not in SOLVERS:
            raise LimbalError(f"expected the solver {' or '.join(SOLVERS)}, got {solver!r}")
        segmenter, found, weights = self.segmenter, self.start.found, weights or LossWeights()

        goals = goals_for(targets, custom, self.original, found, tolerance, hold_eyelids=weights.eyelid > 0)
        if not holds_geometry(targets, custom):
            weights = replace(weights, mask=0.0)
        saved = partial(as_saved, save_as)
        problem = Problem(self.decoder, goals, weights, segmenter, filters, self.original, found, saved)
        search = Search(SOLVERS[solver] if isinstance(solver, str) else solver, max_steps, explain)
        trial, steps = search.solve(problem)

        image = trial.image.detach()
        with torch.no_grad():  # The trial's own boundaries serve, unless they would keep its graph alive.
            end = examine(image, segmenter) if trial.found.gaze.requires_grad else examine_found(image, trial.found)
        distance = self._distance_to(end)
        measured = Measurement.of(image, end.found)
        reached = {goal.name: value.item() for goal, value in zip(goals, trial.values, strict=True) if not goal.held}
        return Edit(trial.pixels, measured, distance, steps, trial.latent.detach(), self.decoder, end.found, reached)

    def _distance_to(self, end: Examination) -> float:
        try:
            return self.recogniser.compare(self.template, self.recogniser.template_of_examined(end)).distance
        except NoIrisError:  # The matcher finds nothing of the eye's own to compare.
            return 0.5


def edit(
    source: Source,
    *,
    pupil_radius: float | None = None,
    iris_radius: float | None = None,
    pupil_ratio: float | None = None,
    sharpness: float | None = None,
    eyelid_opening: float | None = None,
    gaze: float | None = None,
    gaze_vertical: float | None = None,
    roll: float | None = None,
    turn: Turn = "camera",
    segmenter: Segmenter | None = None,
    gate: bool = True,
    **options: Any,
) -> Edit:
    """Give an image, the eye with a seed or any `Decoder`'s starting image other attributes, and keep its identity.

    It is short for `Editor(source, ...).edit(...)`, which describe the arguments. The `options` are `custom`, `solver`,
    `weights`, `tolerance`, `max_steps`, `filters`, `save_as` and `explain`.
    """
    return Editor(source, turn=turn, segmenter=segmenter, gate=gate).edit(
        pupil_radius=pupil_radius,
        iris_radius=iris_radius,
        pupil_ratio=pupil_ratio,
        sharpness=sharpness,
        eyelid_opening=eyelid_opening,
        gaze=gaze,
        gaze_vertical=gaze_vertical,
        roll=roll,
        **options,
    )


@torch.no_grad()
def _start(source: Source, moves_camera: bool) -> tuple[Tensor, Decoder | None]:
    """The 8-bit starting image, and its decoder unless that is still to be lifted from it."""
    if isinstance(source, int | np.integer):
        if source < 0:
            raise LimbalError(f"expected a seed of 0 or more, got {source}")
        source = SceneDecoder(sample(int(source)), moves_camera)
    if isinstance(source, Decoder):
        first = source(source.start)
        if source.start.ndim != 1 or first.ndim != 2:
            shapes = f"{tuple(source.start.shape)} to {tuple(first.shape)}"
            raise LimbalError(f"expected a decoder from a latent (N,) to an image (H, W), got one from {shapes}")
        return to_tensor(to_array(first)), source
    image = to_tensor(source)
    if image.numel() > LARGEST_EDIT:
        raise LimbalError(f"the image has {image.numel():,} pixels, and an edit takes at most {LARGEST_EDIT:,}")
    return image, None
