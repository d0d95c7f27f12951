"""One checked variant of an image."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from numpy.random import Generator

from limbal.datasets.variation import Variation
from limbal.editing.editor import Edit, Editor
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
    result = editor.edit(**asked, max_steps=STEPS, explain=False)
    if result.identity_distance >= editor.recogniser.matcher.threshold():
        raise LimbalError(f"no longer matches its source: the distance is {result.identity_distance:.3f}")
    return result
