"""A sweep's figures: each matcher's scores and errors at each value, and where it breaks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from limbal.datasets.variation import Spread
from limbal.evaluation.bootstrap import Bootstrap, Interval, ResampledCurve
from limbal.evaluation.metrics import fraction
from limbal.evaluation.samples import Sample
from limbal.evaluation.scores import Scores, curve_of
from limbal.evaluation.sweep.edits import Edited

BREAK = 0.1  # the rise in FNMR, over the unedited probes', at which a matcher counts as broken


@dataclass(frozen=True)
class Point:
    """The probes at one value. Means are on the matcher's own scale, and leave out failed comparisons."""

    value: float | None  # None for the unedited probes
    applied_mean: float | None
    probes: int
    mated_pairs: int
    failed_pairs: int  # of the mated ones, in which they count as false non-matches
    mated_mean: float | None
    mated_mean_interval: Interval | None
    fnmr: float | None
    fnmr_interval: Interval | None
    non_mated_mean: float | None
    fmr: float | None


@dataclass(frozen=True)
class Series:
    """One matcher along one attribute. It breaks at the nearest value, each way from the probes' own, that fails."""

    attribute: str
    points: list[Point]
    breaks_below: float | None
    breaks_above: float | None


@dataclass(frozen=True, eq=False)
class Robustness:
    """One matcher's part of a sweep."""

    matcher: str
    threshold: float  # on its own scale
    unedited: Point
    series: list[Series]
    scores: Scores  # of the unedited images


@dataclass(frozen=True, eq=False)
class Sweep:
    """The result of `sweep`."""

    grids: Sequence[Spread]
    fmr: float  # that was asked for
    matchers: list[Robustness]
    refused: Sequence[tuple[str, float]]  # the attribute and the value of each edit that could not be made
    failures: list[Sample]  # probes that could not be edited at all


def robustness(
    name: str, unedited: Scores, edited: np.ndarray, edits: Sequence[Edited], grids: Sequence[Spread], fmr: float
) -> Robustness:
    """`edited` are the pairs of the `edits`, whose probes are indices into those."""
    threshold, mates = unedited.curve.threshold_at(fmr), unedited.mated
    bootstrap = Bootstrap(unedited.samples)
    subjects = bootstrap.subjects(unedited.samples)
    curves, scale = ResampledCurve(unedited, subjects), unedited.system.scale
    draws = np.array(list(bootstrap.draws([unedited.samples[index] for index in mates["probe"]])))
    thresholds = np.array([curves(drawn).threshold_at(fmr) for drawn in draws])  # It is uncertain too.

    def point(value: float | None, applied: Sequence[float], pairs: np.ndarray, sources: np.ndarray) -> Point:
        curve, distances = curve_of(pairs, scale), pairs["distance"][pairs["mated"]]
        measured, errors = distances != scale.failed, curve.at(threshold)
        ends: list[Interval | None] = [None, None]
        if len(draws) and errors.fnmr is not None:
            weights = draws[:, subjects[sources[pairs["mated"]]]]
            with np.errstate(invalid="ignore"):
                means = weights @ scale.score(distances * measured) / (weights @ measured)
                rates = (weights * (distances >= thresholds[:, None])).sum(1) / weights.sum(1)
            ends = [bootstrap.interval(means), bootstrap.rate_interval(errors.fnmr, rates, len(distances))]
        counts = len(np.unique(pairs["probe"])), curve.mated_pairs, int((~measured).sum())
        mated, non_mated = curve.mean_scores
        mean = fraction(sum(applied), len(applied))
        return Point(value, mean, *counts, mated, ends[0], errors.fnmr, ends[1], non_mated, errors.fmr)

    achieved, series = unedited.curve.at(threshold).fmr, []
    baseline = replace(
        point(None, (), mates, mates["probe"]), non_mated_mean=unedited.curve.mean_scores[1], fmr=achieved
    )
    sources = np.array([edit.probe for edit in edits], int)
    for grid in grids:
        along = {index: edit for index, edit in enumerate(edits) if edit.attribute == grid.name}
        points = []
        for value in grid.values:
            applied = {index: edit.applied for index, edit in along.items() if edit.value == value}
            pairs = edited[np.isin(edited["probe"], list(applied))]
            points.append(point(value, list(applied.values()), pairs, sources[pairs["probe"]]))
        own = float(np.median([edit.own for edit in along.values()] or [0]))
        limit = (baseline.fnmr or 0) + BREAK - 1e-9
        broken = [value for value, one in zip(grid.values, points, strict=True) if (one.fnmr or 0) >= limit]
        below, above = [value for value in broken if value < own], [value for value in broken if value >= own]
        series.append(Series(grid.name, points, max(below, default=None), min(above, default=None)))
    return Robustness(name, scale.score(threshold), baseline, series, unedited)
