"""Intervals from drawing subjects with replacement. Pairs that share a person are not independent; people are."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

from limbal.evaluation.metrics import Curve, Metrics
from limbal.evaluation.samples import Sample
from limbal.evaluation.scores import CLOSEST, Scores
from limbal.jobs.progress import tracked

RESAMPLES = 1000
CONFIDENCE = 0.95
FEWEST_SUBJECTS = 5
FURTHEST = 50_000  # mated pairs that are resampled one by one, as the CLOSEST non-mated ones are
_TAIL = (1 - CONFIDENCE) / 2

Interval = tuple[float, float]


class Bootstrap:
    """The same draws of the subjects for every system, so that the differences between systems are paired."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        names = dict.fromkeys(sample.entry.subject for sample in samples)
        self.numbers = {name: number for number, name in enumerate(names)}

    def subjects(self, samples: Sequence[Sample]) -> np.ndarray:
        return np.array([self.numbers[sample.entry.subject] for sample in samples], np.intp)

    def draws(self, samples: Sequence[Sample]) -> Iterator[np.ndarray]:
        """How often each subject is drawn, in each resample. There are none if `samples` have too few subjects."""
        if len(set(self.subjects(samples))) >= FEWEST_SUBJECTS:
            random, count = np.random.default_rng(0), len(self.numbers)
            for _ in tracked(range(RESAMPLES), "Resampling"):
                yield np.bincount(random.integers(count, size=count), minlength=count).astype(float)

    def figures(self, scores: Scores) -> dict[str, np.ndarray]:
        """Each of `Metrics` in each resample, and NaN where that has too few pairs for it."""
        values = np.full((RESAMPLES, len(fields(Metrics))), np.nan)
        if scores.samples:
            subjects, owners = self.subjects(scores.samples), self.subjects(scores.images)
            curves = ResampledCurve(scores, subjects)
            for row, drawn in zip(values, self.draws(scores.samples), strict=False):
                metrics = scores.metrics(curves(drawn), drawn[subjects], drawn[owners])
                row[:] = np.array(list(vars(metrics).values()), float)
        return dict(zip((field.name for field in fields(Metrics)), values.T, strict=True))

    def interval(self, values: np.ndarray) -> Interval | None:
        """Hesterberg's expanded percentile interval. A figure that most resamples have too few pairs for has none."""
        if (known := np.isfinite(values)).sum() <= RESAMPLES / 2:
            return None
        tail = ndtr(self._expansion * ndtri(_TAIL))
        low, high = np.quantile(values[known], [tail, 1 - tail]).tolist()
        return low, high

    def rate_interval(self, rate: float, values: np.ndarray, trials: int) -> Interval | None:
        """That, widened to Korn and Graubard's: Clopper-Pearson with the number of trials that the spread is worth.

        Percentiles alone are too narrow for a few errors, and have no width for none. Then all the `trials` count.
        """
        if not (ends := self.interval(values)):
            return None
        variance = np.nanvar(values) * self._expansion**2
        effective = rate * (1 - rate) / variance if 0 < rate < 1 and ends[0] < ends[1] else trials
        errors, others = rate * effective, (1 - rate) * effective
        low = betaincinv(errors, others + 1, _TAIL) if errors else 0
        high = betaincinv(errors + 1, others, 1 - _TAIL) if others else 1
        return min(ends[0], float(low)), max(ends[1], float(high))

    @property
    def _expansion(self) -> float:
        """How much wider Student's interval is than the one that the spread of the resamples gives."""
        count = len(self.numbers)
        return math.sqrt(count / (count - 1)) * stdtrit(count - 1, _TAIL) / ndtri(_TAIL)


class ResampledCurve:
    """Gives the curve of a draw of the `subjects`, which number the samples."""

    def __init__(self, scores: Scores, subjects: np.ndarray) -> None:
        whole, (mated, non_mated) = scores.curve, _representatives(scores)
        self.curve = Curve.of(mated["distance"], non_mated["distance"], whole.scale)
        self.kinds = [
            _Weighted.of(pairs, subjects, self.curve.distances, whole.distances, counts)
            for pairs, counts in ((mated, whole.mated), (non_mated, whole.non_mated))
        ]

    def __call__(self, drawn: np.ndarray) -> Curve:
        return self.curve.recounted(*(kind.counts(drawn, len(self.curve.distances)) for kind in self.kinds))


def _representatives(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Mated and non-mated pairs to resample: every one in the tails where errors are, and ever fewer beyond."""
    pairs, closest = scores.pairs, scores.closest
    mated = scores.mated
    rest = pairs[~pairs["mated"] & (pairs["distance"] > closest["distance"].max(initial=-np.inf))]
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
        first, second = (subjects[pairs[side]] for side in ("probe", "reference"))
        places = resampled.searchsorted(pairs["distance"])
        return cls(first, np.where(first == second, -1, second), places, totals[level] / sharers[level])

    def counts(self, drawn: np.ndarray, size: int) -> np.ndarray:
        """Subjects drawn a and b times give a·b copies of a pair between them, and a of a pair within the first."""
        return np.bincount(self.places, self.weights * drawn[self.first] * np.append(drawn, 1)[self.second], size)
