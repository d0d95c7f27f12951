"""`edit`: the same eye with other attributes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack
from zlib import crc32

import numpy as np
import torch
from numpy.typing import ArrayLike

from limbal.analysis.examination import Examination, Eye, examine
from limbal.analysis.inputs import as_greys, naming_file
from limbal.analysis.lifting import lift
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import SegmenterLike, default_segmenter
from limbal.editing.attributes import ATTRIBUTES, Targets
from limbal.editing.carrying import carried_segmentation
from limbal.editing.choices import Turn, check_turn
from limbal.editing.decoders import Decoder
from limbal.editing.focusing import focused
from limbal.editing.gate import check_quality
from limbal.editing.goals import Custom, checked_targets, goals_for, holds_geometry, spoken
from limbal.editing.identity import FilterBank
from limbal.editing.keywords import with_targets
from limbal.editing.origin import Origin
from limbal.editing.problem import LossWeights, Problem
from limbal.editing.result import Edit
from limbal.editing.scene_decoder import SceneDecoder
from limbal.editing.search import Search
from limbal.editing.solvers import SOLVERS, Solver
from limbal.errors import LimbalError, UnreachableError
from limbal.eye.sampling import sample
from limbal.io.images import as_saved
from limbal.io.label_maps import checked_labels

LARGEST_EDIT = 20_000_000  # pixels
CLEAR_LID = 0.3  # millimetres from the iris, past which a closing lid would drag unlifted sclera over it

Source = Eye | int | Decoder


class Editor(Origin):
    """A source made ready once, to be edited many times. Each edit starts from the source, not from the last result.

    Args:
        source: An image in any form (the `photo` decoder), a seed (the `eye` decoder) or any `Decoder`. The boundaries
            of an `Examination` are carried through each edit, and no segmenter is asked.
        turn: What moves to change the gaze, unless an edit says otherwise: "camera", or "eye" under still lids.
        segmenter: Another than the shipped one.
        gate: Whether a seed's starting image must pass the quality checks. A photograph never has to.
    """

    same_eye = True  # whether an edit with the identity loss is refused if it no longer matches its start

    def __init__(
        self, source: Source, *, turn: Turn = "camera", segmenter: SegmenterLike | None = None, gate: bool = True
    ) -> None:
        check_turn(turn)
        image, decoder = _start(source, turn)
        with naming_file(source):
            super().__init__(
                examine(image, segmenter), segmenter or default_segmenter(), isinstance(image, Examination)
            )
        if gate and (isinstance(source, int | np.integer) or (decoder and decoder.seeded)):
            check_quality(self.original, self.start.found)
        self._lifted: dict[tuple[bool, bool], SceneDecoder] | None = None if decoder else {}
        self.decoder = decoder or self._turning(turn)

    @with_targets()
    @torch.enable_grad()
    def edit(
        self,
        *,
        labels: ArrayLike | None = None,
        turn: Turn | None = None,
        custom: Custom | None = None,
        solver: str | Solver = "gauss-newton",
        weights: LossWeights | None = None,
        tolerance: float = 1.0,
        max_steps: int = 2000,
        filters: FilterBank | None = None,
        pattern_seed: int | None = None,
        save_as: str | Path = "edit.png",
        explain: bool = True,
        **targets: Unpack[Targets],
    ) -> Edit:
        """Meet each target, or raise `UnreachableError`. `limbal.edit` describes the arguments."""
        asked, custom, weights = (
            checked_targets(targets, custom or {}, tolerance),
            custom or {},
            weights or LossWeights(),
        )
        if isinstance(solver, str) and solver not in SOLVERS:
            raise LimbalError(f"expected the solver {' or '.join(SOLVERS)}, got {solver!r}")
        decoder = self.decoder if turn is None else self._turning(turn)
        if "eyelid_opening" in asked and isinstance(decoder, SceneDecoder) and decoder.cover.min() < -CLEAR_LID:
            decoder = self._lift(decoder.moves_camera, whole_eye=True) if self._lifted else decoder
        decoder, settings = self._set(decoder, asked, pattern_seed)
        is_scene = isinstance(decoder, SceneDecoder)
        if labels is not None and not is_scene:
            raise LimbalError("labels can follow an edit of a photograph or of the eye model, but not of this decoder")
        labels = None if labels is None else checked_labels(labels, self.image.shape)

        solved = {name: asked[name] for name in asked if name not in settings}
        goals = goals_for(solved, custom, self, tolerance, not is_scene, weights.eyelid > 0)
        weights = weights if holds_geometry(asked, custom) else replace(weights, mask=0.0)
        start, saved_as = (self.original, self.start.found), partial(as_saved, save_as)
        problem = self._with_shortcuts(Problem(decoder, goals, weights, self.segmenter, filters, *start, saved_as))
        if decoder.is_moved and not goals:  # Nothing is left to solve for.
            with torch.no_grad():
                pixels = to_array(decoder(decoder.start))
            return Edit(
                pixels, settings, 1, decoder.start, decoder, self, to_tensor(problem.saved(pixels)), None, labels
            )
        drift = self.drift if weights.identity and self.same_eye and not is_scene else None
        search = Search(SOLVERS[solver] if isinstance(solver, str) else solver, max_steps, explain, drift)
        trial, steps = search.solve(problem)

        met = {goal.name: value.item() for goal, value in zip(goals, trial.values, strict=True) if not goal.held}
        found = None if trial.found.gaze.requires_grad else trial.found  # or its graph would live on
        latent, saved = trial.latent.detach(), trial.image.detach()
        return Edit(trial.pixels, settings | met, steps, latent, decoder, self, saved, found, labels)

    def _set(self, decoder: Decoder, asked: Mapping[str, float], seed: int | None) -> tuple[Decoder, dict[str, float]]:
        """The decoder with the settings that it can apply exactly, and those."""
        if fixed := [name for name in asked if name in decoder.fixed]:
            raise UnreachableError(f"this decoder has no control of {spoken(fixed[0])}; edit its image instead")
        if not isinstance(decoder, SceneDecoder):
            return decoder, {}
        settings = {name: value for name, value in asked.items() if ATTRIBUTES[name].setting}
        return decoder.set(self._changes(decoder, settings), crc32(self.image.data) if seed is None else seed), settings

    def _with_shortcuts(self, problem: Problem) -> Problem:
        """A scene can carry the source's boundaries, and find its focus on the iris alone."""
        if not isinstance(decoder := problem.decoder, SceneDecoder):
            return problem
        found, focus = self.start.found, next((goal for goal in problem.goals if goal.saturates), None)

        def carry(latent: torch.Tensor) -> Segmentation:
            return carried_segmentation(found, decoder.origin, decoder.scene_at(latent))

        refine = partial(focused, decoder, found, focus) if focus else None
        return replace(problem, carry=carry if self.is_marked else None, refine=refine)

    def _turning(self, turn: Turn) -> Decoder:
        check_turn(turn)
        if self._lifted is None:
            return (
                SceneDecoder(self.decoder.scene, turn == "camera")
                if isinstance(self.decoder, SceneDecoder)
                else self.decoder
            )
        return self._lift(turn == "camera", whole_eye=turn == "eye")

    def _lift(self, moves_camera: bool, whole_eye: bool) -> SceneDecoder:
        assert self._lifted is not None
        if (key := (moves_camera, whole_eye)) not in self._lifted:
            self._lifted[key] = SceneDecoder(lift(self.original, self.start.found, whole_eye=whole_eye), moves_camera)
        return self._lifted[key]

    def _changes(self, decoder: SceneDecoder, settings: Mapping[str, float]) -> dict[str, float]:
        """A gaze counts from the scene's true one if it was sampled, and else from the measured one."""
        absolute = {name for name in settings if ATTRIBUTES[name].equation and not ATTRIBUTES[name].is_relative}
        start = decoder.scene.state if decoder.scene.invented is None or not absolute else self.measured
        return {
            name: value - (float(getattr(start, name)) if name in absolute else 0) for name, value in settings.items()
        }


@with_targets()
def edit(
    source: Source,
    *,
    labels: ArrayLike | None = None,
    turn: Turn = "camera",
    custom: Custom | None = None,
    solver: str | Solver = "gauss-newton",
    weights: LossWeights | None = None,
    tolerance: float = 1.0,
    max_steps: int = 2000,
    filters: FilterBank | None = None,
    pattern_seed: int | None = None,
    save_as: str | Path = "edit.png",
    explain: bool = True,
    segmenter: SegmenterLike | None = None,
    gate: bool = True,
    **targets: Unpack[Targets],
) -> Edit:
    """Give an eye other attributes, and keep its identity. A target out of reach raises `UnreachableError`.

    Args:
        source: A path, a uint8 array (H, W), a Pillow image, a tensor, an `Examination`, a seed or a `Decoder`.
        pupil_ratio, sharpness: Targets from 0 to 100.
        pupil_radius, iris_radius, eyelid_opening: Targets in pixels.
        gaze, gaze_vertical: Targets in degrees, to the image's right and upwards.
        roll: Degrees counter-clockwise from the starting image.
        defocus, motion_blur, motion_angle, exposure, noise, glare, printed_lens: What to add, in pixels, pixels,
            degrees, stops, 8-bit greys, shares of white and opacity.
        labels: An integer map (H, W) of the source. The result's `labels` is that map, moved as its pixels were.
        turn: What moves to change the gaze: "camera", or "eye" under still lids.
        custom: Differentiable functions of the image, a tensor (H, W) from 0 to 1, with their targets.
        solver: "gauss-newton", "adam" or your own.
        weights, filters: Those of the loss.
        tolerance: How near each measured target must be, in its unit.
        max_steps: The most that the solver takes.
        pattern_seed: Draws any noise, glare or lens. By default the source's pixels do.
        save_as: Nothing is written, but if the result is going to be a JPEG, its losses are allowed for.
        explain: Whether a refusal gives the range that can be reached, which takes a few seconds to find.
        segmenter: Another than the shipped one.
        gate: Whether a seed's starting image must pass the quality checks.

    >>> import limbal
    >>> result = limbal.edit(7, pupil_ratio=55, gaze=20)
    >>> abs(result.measured.pupil_ratio - 55) < 1, result.applied["gaze"]
    (True, 20.0)
    """
    editor = Editor(source, turn=turn, segmenter=segmenter, gate=gate)
    with naming_file(source):
        return editor.edit(
            labels=labels,
            custom=custom,
            solver=solver,
            weights=weights,
            tolerance=tolerance,
            max_steps=max_steps,
            filters=filters,
            pattern_seed=pattern_seed,
            save_as=save_as,
            explain=explain,
            **targets,
        )


@torch.no_grad()
def _start(source: Source, turn: Turn) -> tuple[np.ndarray | Examination, Decoder | None]:
    """The 8-bit starting image, and its decoder unless that is still to be lifted from it."""
    if isinstance(source, int | np.integer):
        if source < 0:
            raise LimbalError(f"expected a seed of 0 or more, got {source}")
        source = SceneDecoder(sample(int(source)), turn == "camera")
    if isinstance(source, Decoder):
        first = source(source.start)
        if source.start.ndim != 1 or first.ndim != 2:
            shapes = f"{tuple(source.start.shape)} to {tuple(first.shape)}"
            raise LimbalError(f"expected a decoder from a latent (N,) to an image (H, W), got one from {shapes}")
        return to_array(first), source
    image = source if isinstance(source, Examination) else as_greys(source)
    if (size := image.image.numel() if isinstance(image, Examination) else image.size) > LARGEST_EDIT:
        with naming_file(source):
            raise LimbalError(f"the image has {size:,} pixels, and an edit takes at most {LARGEST_EDIT:,}")
    return image, None
