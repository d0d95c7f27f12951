"""The images that the study starts from."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from limbal.analysis.measurement import Measurement
from limbal.editing.editor import Editor
from limbal.editing.gate import check_quality
from limbal.errors import LimbalError, naming
from limbal.evaluation.traversal.plan import Plan
from limbal.jobs.parallel import Runner

TRIES = 20  # seeds that are tried for each that is wanted


@dataclass(frozen=True, eq=False)
class Start:
    seed: int
    space: str
    image: np.ndarray = field(repr=False)
    measured: Measurement


def choose_starts(plan: Plan) -> tuple[list[Start], list[str]]:
    """The first seeds that can be used in every space, and why each one before them cannot."""
    seeds = range(len(plan.sources.photographs) or TRIES * plan.seeds)
    starts, skipped = [], []
    for result in Runner(workers=1).each(partial(_starts, plan), seeds, cost=1):
        if isinstance(result, LimbalError):
            skipped.append(str(result))
        else:
            starts += result
        if len(starts) == plan.seeds * len(plan.sources.spaces):
            break
    if not starts:
        raise LimbalError(f"none of the {len(seeds)} starts that were tried can be used; the first was {skipped[0]}")
    return starts, skipped


def _starts(plan: Plan, seed: int) -> list[Start]:
    starts = []
    with naming(plan.sources.label(seed)):
        for space, source in plan.sources.spaces.items():
            editor = Editor(source(seed), gate=False)
            if plan.is_gated:
                check_quality(editor.original, editor.start.found)
            starts.append(Start(seed, space, editor.image, editor.measured))
    return starts
