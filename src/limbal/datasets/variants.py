"""One variant of an image."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from limbal.datasets.variation import Variation
from limbal.editing.attributes import ATTRIBUTES
from limbal.editing.editor import Editor
from limbal.editing.result import Edit
from limbal.errors import LimbalError

DRAWS = 5
STEPS = 12  # an edit that can be made seldom needs half as many


@dataclass(frozen=True)
class Variant:
    asked: Mapping[str, float]
    result: Edit | LimbalError


def draw_variant(
    editor: Editor,
    variation: Variation,
    rng: Generator,
    point: int,
    labels: np.ndarray | None = None,
    true_gaze: float | None = None,
) -> Variant:
    """An edit that meets its targets, or else the last draw's error. No matcher has a say in it.

    A miss draws the ranges again, and keeps its point of the grid. A gaze counts from any `true_gaze`.
    """
    own = asdict(editor.measured)
    for _ in range(DRAWS if variation.is_random else 1):
        asked = variation.targets(rng, point, own)
        targets: dict[str, Any] = dict(asked)
        if "gaze" in asked and true_gaze is not None:
            targets["gaze"] = float(np.clip(asked["gaze"] + own["gaze"] - true_gaze, *ATTRIBUTES["gaze"].limits))
        try:
            seed = int(rng.integers(2**31))
            return Variant(
                asked, editor.edit(**targets, labels=labels, pattern_seed=seed, max_steps=STEPS, explain=False)
            )
        except LimbalError as error:
            miss = type(error)(*error.args)  # without its traceback, which holds images
    return Variant(asked, miss)
