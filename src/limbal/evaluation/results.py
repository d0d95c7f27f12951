"""The figures of one system, with their intervals and their differences from the first system's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from limbal.evaluation.bootstrap import Bootstrap, Interval
from limbal.evaluation.breakdowns import Group, Subject, by_dilation, by_gaze, by_subject
from limbal.evaluation.fusion import fuse_eyes
from limbal.evaluation.metrics import Curve, Metrics
from limbal.evaluation.samples import Sample
from limbal.evaluation.scores import Scores

# The figures that depend on no system's scale or threshold.
COMPARABLE = (
    "eer",
    "auc",
    "d_prime",
    "fnmr_at_fmr_1e_3",
    "fnmr_at_fmr_1e_4",
    "rank1",
    "fnir_at_fpir_1e_2",
    "failure_to_enrol",
)


@dataclass(frozen=True)
class Difference:
    """A system's figure less the first system's, with the interval of a paired bootstrap."""

    value: float
    interval: Interval | None

    @property
    def is_significant(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


@dataclass(frozen=True, eq=False)
class TwoEyes:
    curves: dict[str, Curve]  # of the left eye, the right eye and both, over the same pairs
    metrics: Metrics  # of both
    intervals: dict[str, Interval | None]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    matcher: str  # its settings or its name
    threshold: float  # on its own scale, as are the scores in `metrics` and in the breakdowns
    scores: Scores
    metrics: Metrics
    intervals: dict[str, Interval | None]  # by the names of the metrics
    by_gaze: list[Group]
    by_dilation: list[Group]
    by_subject: list[Subject]
    two_eyes: TwoEyes | None
    differences: dict[str, Difference]  # by the same names; the first system has none

    @property
    def curve(self) -> Curve:
        return self.scores.curve

    @property
    def failures(self) -> list[Sample]:
        """The images that gave no template."""
        return self.scores.failures

    @property
    def cmc(self) -> np.ndarray | None:
        """The share of searches that find a mate within each rank, from 1 to 20."""
        return self.scores.searches.cmc if self.scores.searches and self.metrics.rank1 is not None else None

    @property
    def open_set(self) -> Curve:
        """Its FMR is the FPIR, and its FNMR the FNIR. It is empty unless every probe met every reference."""
        return self.scores.searches.open_set() if self.scores.searches else Curve.of([], [])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.matcher}: {self.metrics}>"


def results_of(systems: Sequence[Scores]) -> list[Result]:
    bootstrap = Bootstrap(sample for scores in systems for sample in scores.samples)
    figures = [_figures(scores, bootstrap) for scores in systems]
    first, first_draws, _ = figures[0]
    results: list[Result] = []
    for name, scores, (metrics, draws, intervals) in zip(distinct_names(systems), systems, figures, strict=True):
        differences = {
            key: Difference(ours - theirs, bootstrap.interval(draws[key] - first_draws[key]))
            for key in (COMPARABLE if results else ())
            if (ours := getattr(metrics, key)) is not None and (theirs := getattr(first, key)) is not None
        }
        threshold = scores.system.scale.score(scores.threshold)
        breakdowns = by_gaze(scores), by_dilation(scores), by_subject(scores)
        two_eyes = _two_eyes(scores, bootstrap)
        results.append(Result(name, threshold, scores, metrics, intervals, *breakdowns, two_eyes, differences))
    return results


def distinct_names(systems: Sequence[Scores]) -> list[str]:
    """A name that an earlier system has too is followed by its own system's number."""
    names = [scores.system.name for scores in systems]
    return [f"{name} ({index + 1})" if name in names[:index] else name for index, name in enumerate(names)]


def _figures(scores: Scores, bootstrap: Bootstrap) -> tuple[Metrics, dict[str, np.ndarray], dict[str, Interval | None]]:
    metrics = scores.metrics(scores.curve, np.ones(len(scores.samples)), np.ones(len(scores.images)))
    draws = bootstrap.figures(scores)
    trials, intervals = _trials(scores), dict.fromkeys(draws)
    for name, value in vars(metrics).items():
        if value is not None and name in trials:
            intervals[name] = bootstrap.rate_interval(value, draws[name], trials[name])
        elif value is not None:
            intervals[name] = bootstrap.interval(draws[name])
    return metrics, draws, intervals


def _trials(scores: Scores) -> dict[str, int]:
    """How many pairs, searches or images each rate is a share of."""
    mated, searches = scores.curve.mated_pairs, int(np.count_nonzero(scores.searches.ranks)) if scores.searches else 0
    return {
        **dict.fromkeys(("eer", "auc", "fnmr_at_fmr_1e_3", "fnmr_at_fmr_1e_4", "fnmr"), mated),
        **dict.fromkeys(("rank1", "fnir_at_fpir_1e_2"), searches),
        "fmr": scores.curve.non_mated_pairs,
        "failure_to_enrol": len(scores.images),
    }


def _two_eyes(scores: Scores, bootstrap: Bootstrap) -> TwoEyes | None:
    if not (fusion := fuse_eyes(scores)):
        return None
    both, curves = fusion
    metrics, _, intervals = _figures(both, bootstrap)
    return TwoEyes(curves | {"both eyes": both.curve}, metrics, intervals)
