"""The study's rates. An edit that missed its target counts in each of them."""

from collections.abc import Sequence
from itertools import combinations, groupby
from operator import attrgetter
from typing import Any

import numpy as np

from limbal.evaluation.traversal.outcomes import Outcome
from limbal.evaluation.traversal.plan import TOLERANCE
from limbal.recognition.learned import LearnedMatcher
from limbal.recognition.recogniser import Recogniser

AGREEMENT = 2.0  # pixels


def grouped(outcomes: Sequence[Outcome], *names: str) -> list[dict[str, Any]]:
    """The rates for each space, with and without the identity loss, and for each value of any further fields."""
    names = "space", "identity_loss", *names
    key = attrgetter(*names)
    order = {name: list(dict.fromkeys(map(attrgetter(name), outcomes))) for name in names}
    ranked = sorted(outcomes, key=lambda outcome: [order[name].index(getattr(outcome, name)) for name in names])
    return [dict(zip(names, values, strict=True)) | rates(list(group)) for values, group in groupby(ranked, key)]


def rates(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    def mean(name: str) -> float:
        return float(np.mean([getattr(outcome, name) for outcome in outcomes]))

    return {
        "edits": len(outcomes),
        "met_at_start": sum(abs(outcome.asked - outcome.start) < TOLERANCE for outcome in outcomes),
        **{name: mean(name) for name in ("met", "solved", "learned_match", "gabor_match")},
        "met_and_match": float(np.mean([outcome.met and outcome.learned_match for outcome in outcomes])),
        **{f"mean_{name}": mean(name) for name in ("learned_distance", "gabor_distance", "steps", "seconds")},
        "pupil": _pupil(pupil_moves(outcomes)),
    }


def between_starts(images: Sequence[np.ndarray]) -> dict[str, Any]:
    """That an edit still matches its start says little if the starts match one another too."""
    recogniser = Recogniser(LearnedMatcher())
    pairs = [recogniser.compare(*pair) for pair in combinations(map(recogniser.template, images), 2)]
    mean = float(np.mean([pair.distance for pair in pairs])) if pairs else None
    return {"pairs": len(pairs), "matches": sum(pair.match for pair in pairs), "mean_learned_distance": mean}


def pupil_moves(outcomes: Sequence[Outcome]) -> np.ndarray:
    """How far each pupil edit changed the radius (n, 2): by the segmenter, and by the edge fit."""
    radii = attrgetter("pupil_before", "pupil_after", "edge_before", "edge_after")
    measured = [radii(outcome) for outcome in outcomes if outcome.edge_after is not None]
    return np.diff(np.reshape(measured, (-1, 2, 2)))[..., 0]


def _pupil(moves: np.ndarray) -> dict[str, float] | None:
    if not len(moves):
        return None
    measured, by_edges = moves.T
    return {
        "edits": len(moves),
        "mean_change": float(np.abs(measured).mean()),
        "mean_change_by_edges": float((np.sign(measured) * by_edges).mean()),  # a move the wrong way counts against it
        "agree": float((np.abs(by_edges - measured) < AGREEMENT).mean()),
    }
