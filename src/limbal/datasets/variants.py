"""One checked variant of an image."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, cast

from numpy.random import Generator

from limbal.datasets.variation import Variation
from limbal.editing.editor import Edit, Editor
from limbal.editing.problem import Problem, Trial
from limbal.editing.scene_decoder import SceneDecoder
from limbal.editing.solvers import gauss_newton
from limbal.errors import LimbalError

DRAWS = 5
STEPS = 12  # an edit that can be made seldom needs half as many


@dataclass(frozen=True)
class Variant:
    asked: Mapping[str, float]
    result: Edit | LimbalError


def draw_variant(editor: Editor, variation: Variation, rng: Generator, point: int) -> Variant:
    """An edit that meets its targets and still matches its source, or else the last draw's error.

    A miss draws the ranges again, and keeps its point of the grid.
    """
    own = asdict(editor.measured)
    for _ in range(DRAWS if variation.is_random else 1):
        asked = variation.targets(rng, point, own)
        try:
            return Variant(asked, _checked_edit(editor, asked))
        except LimbalError as error:
            miss = type(error)(*error.args)  # without its traceback, which holds images
    return Variant(asked, miss)


def _checked_edit(editor: Editor, asked: Mapping[str, Any]) -> Edit:
    solver = partial(_with_head_start, asdict(editor.measured), asked)
    result = editor.edit(**asked, solver=solver, max_steps=STEPS, explain=False)
    if result.identity_distance >= editor.recogniser.matcher.threshold():
        raise LimbalError(f"no longer matches its source: the distance is {result.identity_distance:.3f}")
    return result


def _with_head_start(own: Mapping[str, float], asked: Mapping[str, float], problem: Problem) -> Iterator[Trial]:
    """Gauss-Newton from the scene's own guess at the answer, which saves a step."""
    decoder = copy(cast(SceneDecoder, problem.decoder))
    decoder.start = decoder.towards(own, asked).clamp(*problem.bounds)
    return gauss_newton(replace(problem, decoder=decoder))
