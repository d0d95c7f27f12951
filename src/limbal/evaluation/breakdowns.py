"""Where the errors are: by gaze, by the difference in dilation, and by subject."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from limbal.evaluation.metrics import fraction
from limbal.evaluation.samples import numbered
from limbal.evaluation.scores import Scores, curve_of

GAZE_STEP = 10  # degrees
DILATION_STEP = 5  # points of pupil ratio


@dataclass(frozen=True)
class Group:
    """Some of the kept pairs. FNMR and FMR are at the matcher's threshold, and means leave out failed pairs."""

    label: str
    mated_pairs: int
    non_mated_pairs: int
    mean_mated: float | None
    mean_non_mated: float | None
    fnmr: float | None
    fmr: float | None
    eer: float | None


@dataclass(frozen=True)
class Subject:
    subject: str
    mated_pairs: int
    false_non_matches: int
    mean_mated: float | None
    nearest_non_mated: float | None


def by_gaze(scores: Scores) -> list[Group]:
    """A pair's gaze is that of its image that is further from frontal, to the nearest step."""
    probe, reference = _both_sides(scores, "gaze")
    gaze = np.where(np.isnan(probe) | (abs(probe) >= abs(reference)), probe, reference)
    steps = np.sign(gaze) * np.floor(abs(gaze) / GAZE_STEP + 0.5)
    return _groups(scores, steps, lambda step: f"{step * GAZE_STEP}°")


def by_dilation(scores: Scores) -> list[Group]:
    """By the difference between the two pupil ratios."""
    probe, reference = _both_sides(scores, "pupil_ratio")
    steps = np.floor(abs(probe - reference) / DILATION_STEP)
    return _groups(scores, steps, lambda step: f"{step * DILATION_STEP} to {(step + 1) * DILATION_STEP}")


def by_subject(scores: Scores) -> list[Subject]:
    """Those with the most false non-matches come first, then those with the worst mean."""
    if not scores.samples:
        return []
    scale, threshold = scores.system.scale, scores.threshold
    names = [sample.entry.subject for sample in scores.samples]
    nearest: dict[str, float] = defaultdict(lambda: scale.failed)
    for name, distance in zip(names, scores.nearest_non_mated.tolist(), strict=True):
        nearest[name] = min(nearest[name], distance)
    mated = scores.mated
    owners, distances = numbered(names)[mated["probe"]], mated["distance"]
    scored = distances != scale.failed
    sums = [
        np.bincount(owners, part, len(nearest)) for part in (None, distances >= threshold, distances * scored, scored)
    ]
    subjects = [
        (name, int(pairs), int(rejected), fraction(total, count), None if other == scale.failed else other)
        for (name, other), pairs, rejected, total, count in zip(nearest.items(), *sums, strict=True)
    ]
    subjects.sort(key=lambda row: (-row[2], np.inf if row[3] is None else -row[3]))
    return [Subject(*row[:3], scale.score(row[3]), scale.score(row[4])) for row in subjects]


def _both_sides(scores: Scores, name: str) -> tuple[np.ndarray, np.ndarray]:
    values = np.array([getattr(sample, name) for sample in scores.samples], np.float32)  # None becomes NaN
    if np.isnan(values).all():
        return values[:0], values[:0]
    return values[scores.pairs["probe"]], values[scores.pairs["reference"]]


def _groups(scores: Scores, steps: np.ndarray, label: Callable[[int], str]) -> list[Group]:
    pairs, scale, threshold, groups = scores.pairs, scores.system.scale, scores.threshold, []
    for step in np.unique(steps):
        inside = np.isnan(steps) if np.isnan(step) else steps == step
        curve = curve_of(pairs[inside], scale)
        mated, non_mated = curve.mean_scores
        name, point = "unknown" if np.isnan(step) else label(int(step)), curve.at(threshold)
        eer = curve.eer if mated is not None else None
        groups.append(
            Group(name, curve.mated_pairs, curve.non_mated_pairs, mated, non_mated, point.fnmr, point.fmr, eer)
        )
    return groups
