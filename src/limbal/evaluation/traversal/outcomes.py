"""Making one edit of the study, and judging it."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from limbal.analysis.examination import examine
from limbal.analysis.measurement import Measurement
from limbal.analysis.resampling import to_tensor
from limbal.editing.editor import Editor
from limbal.editing.problem import LossWeights, Problem, Trial
from limbal.editing.solvers import SOLVERS
from limbal.errors import LimbalError, NoIrisError
from limbal.evaluation.metrics import FAILED
from limbal.evaluation.traversal.edges import pupil_by_edges
from limbal.evaluation.traversal.plan import TOLERANCE, Plan, Request
from limbal.io.images import write_image
from limbal.recognition.learned import LearnedMatcher
from limbal.recognition.matchers import GaborMatcher
from limbal.recognition.recogniser import Recogniser
from limbal.recognition.templates import Template


@dataclass(frozen=True)
class Outcome(Request):
    """A row of edits.csv. The defaults are those of a last image with no usable iris."""

    steps: int
    seconds: float  # of CPU time
    reached: float | None = None
    met: bool = False
    solved: bool = False  # met, with all that should not follow it held
    learned_distance: float = FAILED
    learned_match: bool = False
    gabor_distance: float = FAILED
    gabor_match: bool = False
    pupil_before: float | None = None  # this and the rest are radii, in edits of the pupil
    pupil_after: float | None = None
    edge_before: float | None = None
    edge_after: float | None = None


class Judge:
    """Compares images with one start, by both matchers."""

    def __init__(self, start: np.ndarray) -> None:
        self.recognisers = {"learned": Recogniser(LearnedMatcher()), "gabor": Recogniser(GaborMatcher())}
        self.start, (self.measured, self.templates) = start, self._read(start)

    def __call__(self, request: Request, image: np.ndarray) -> dict[str, Any]:
        """The fields of an `Outcome` that the image decides."""
        try:
            measured, templates = self._read(image)
        except NoIrisError:
            return {}
        reached = getattr(measured, request.attribute)
        fields = {"reached": reached, "met": abs(reached - request.asked) < TOLERANCE}
        for name, recogniser in self.recognisers.items():
            comparison = recogniser.compare(self.templates[name], templates[name])
            fields |= {f"{name}_distance": comparison.distance, f"{name}_match": comparison.match}
        if request.attribute.startswith("pupil"):
            for when, pixels, near in (("before", self.start, self.measured), ("after", image, measured)):
                fields |= {f"pupil_{when}": near.pupil_radius, f"edge_{when}": pupil_by_edges(pixels, near)}
        return fields

    @torch.no_grad()
    def _read(self, pixels: np.ndarray) -> tuple[Measurement, dict[str, Template]]:
        seen = examine(image := to_tensor(pixels))
        templates = {name: each.template_of_examined(seen) for name, each in self.recognisers.items()}
        return Measurement.of(image, seen.found), templates


class Attempts:
    """Turns requests into outcomes, and writes their images under `folder`. It keeps the latest start ready."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self.ready: dict[tuple[int, str], tuple[Editor, Judge]] = {}

    def __call__(self, request: Request) -> Outcome:
        editor, judge = self._prepared(request.seed, request.space)
        began = time.thread_time()
        image, steps, solved = self._edit(editor, request)
        outcome = Outcome(**asdict(request), steps=steps, seconds=time.thread_time() - began, solved=solved)
        write_image(self.folder / request.image, image, note=self.plan.sources.note, force=True)
        return replace(outcome, **judge(request, image))

    def _prepared(self, seed: int, space: str) -> tuple[Editor, Judge]:
        if (seed, space) not in self.ready:
            editor = Editor(self.plan.sources.spaces[space](seed), gate=False)
            editor.same_eye = False  # The study judges whatever comes.
            editor.edit()  # whatever loads on first use is then outside the timing
            self.ready = {(seed, space): (editor, Judge(editor.image))}
        return self.ready[seed, space]

    def _edit(self, editor: Editor, request: Request) -> tuple[np.ndarray, int, bool]:
        """The last image, however the edit ends; the steps to it; and whether the editor accepted it."""
        target: dict[str, Any] = {request.attribute: request.asked}
        last = editor.image, 0

        def watched(problem: Problem) -> Iterator[Trial]:
            nonlocal last
            for steps, trial in enumerate(SOLVERS[self.plan.solver](problem)):
                last = trial.pixels, steps
                yield trial

        try:
            editor.edit(
                **target,
                solver=watched,
                weights=LossWeights(identity=float(request.identity_loss)),
                tolerance=TOLERANCE,
                max_steps=self.plan.max_steps,
                explain=False,
            )
        except LimbalError:
            return *last, False
        return *last, True
