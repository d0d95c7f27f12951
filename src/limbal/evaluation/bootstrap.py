"""Intervals from drawing subjects with replacement. Pairs that share a person are not independent; people are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from limbal.evaluation.metrics import Curve, Metrics, fraction
from limbal.evaluation.scoring import CLOSEST, Scores, numbered
from limbal.jobs.progress import tracked

RESAMPLES = 1000
CONFIDENCE = 0.95
FEWEST_SUBJECTS = 5
FURTHEST = 50_000  # mated pairs that are resampled one by one, as the CLOSEST non-mated ones are

Interval = tuple[float, float]


def intervals(scores: Scores, threshold: float) -> dict[str, Interval | None]:
    """The percentile interval of each of `Metrics`. A figure that most resamples have too few pairs for has none."""
    draws = list(_resamples(scores, threshold))
    tails = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    found: dict[str, Interval | None] = {}
    for field in fields(Metrics):
        values = [value for draw in draws if (value := getattr(draw, field.name)) is not None]
        found[field.name] = tuple(np.quantile(values, tails).tolist()) if len(values) > RESAMPLES / 2 else None
    return found


def _resamples(scores: Scores, threshold: float) -> Iterator[Metrics]:
    subjects = numbered(sample.entry.subject for sample in scores.samples)
    count = subjects.max() + 1
    if count < FEWEST_SUBJECTS:
        return
    curve, (mated, non_mated) = scores.curve, _representatives(scores)
    distances = np.union1d(mated["distance"], non_mated["distance"])
    kinds = [
        _Weighted.of(pairs, subjects, distances, curve.distances, counts)
        for pairs, counts in ((mated, curve.mated), (non_mated, curve.non_mated))
    ]
    probes, hits = scores.searches
    searches, found = (np.bincount(subjects[probes], weights, count) for weights in (None, hits))
    failed = np.array([scores.samples[index].features is None for index in scores.images])
    images, failures = (np.bincount(subjects[scores.images], weights, count) for weights in (None, failed))

    random = np.random.default_rng(0)
    for _ in tracked(range(RESAMPLES), "Resampling"):
        drawn = np.bincount(random.integers(count, size=count), minlength=count).astype(float)
        counts = np.array([kind.counts(drawn, len(distances)) for kind in kinds])
        present = counts.any(0)  # A distance that was not drawn must not place a threshold.
        yield Metrics.of(
            Curve(distances[present], *counts[:, present]),
            threshold,
            rank1=fraction(drawn @ found, drawn @ searches),
            failure_to_enrol=fraction(drawn @ failures, drawn @ images),
        )


def _representatives(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Mated and non-mated pairs to resample: every one in the tails where errors are, and ever fewer beyond."""
    pairs, closest = scores.pairs, scores.closest
    mated = pairs[pairs["mated"]]
    rest = pairs[~pairs["mated"] & (pairs["distance"] > closest["distance"].max(initial=0))]
    return (
        mated[_thinned(-mated["distance"], FURTHEST)],
        np.concatenate([closest, rest[_thinned(rest["distance"], CLOSEST)]]),
    )


def _thinned(values: np.ndarray, whole: int) -> np.ndarray:
    """The indices of the `whole` lowest values, and of as many again each time that the rank grows e-fold."""
    order = values.argsort(kind="stable")
    if len(order) <= whole:
        return order
    ranks = np.geomspace(whole, len(order), math.ceil(whole * math.log(len(order) / whole)) + 1).round().astype(int)
    return order[np.union1d(np.arange(whole), ranks - 1)]


@dataclass(frozen=True, eq=False)
class _Weighted:
    """Pairs of one kind, each standing for `weights` of the pairs at about its distance."""

    first: np.ndarray  # subjects
    second: np.ndarray  # or -1, when both images are of one person
    places: np.ndarray  # among the distances of the resampled curve
    weights: np.ndarray

    @classmethod
    def of(
        cls, pairs: np.ndarray, subjects: np.ndarray, resampled: np.ndarray, distances: np.ndarray, counts: np.ndarray
    ) -> "_Weighted":
        """Share out the `counts` at all `distances` among the nearest of `pairs`."""
        levels, level, sharers = np.unique(pairs["distance"], return_inverse=True, return_counts=True)
        totals = np.bincount(((levels[1:] + levels[:-1]) / 2).searchsorted(distances), counts)
        first, second = (subjects[pairs[side]].astype(np.intp) for side in ("probe", "reference"))
        places = resampled.searchsorted(pairs["distance"])
        return cls(first, np.where(first == second, -1, second), places, totals[level] / sharers[level])

    def counts(self, drawn: np.ndarray, size: int) -> np.ndarray:
        """Subjects drawn a and b times give a·b copies of a pair between them, and a of a pair within the first."""
        return np.bincount(self.places, self.weights * drawn[self.first] * np.append(drawn, 1)[self.second], size)
