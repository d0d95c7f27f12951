"""Comparing templates with one of Limbal's matchers, a row at a time, so that the matrix is never in memory."""

from collections.abc import Iterator, Sequence

import numpy as np

from limbal.evaluation.identification import CandidateLists
from limbal.evaluation.metrics import FAILED, Curve
from limbal.evaluation.pairing import Pairing
from limbal.evaluation.samples import Sample
from limbal.evaluation.scores import CLOSEST, PAIR, Scores, System, grouped
from limbal.jobs.progress import tracked
from limbal.jobs.threads import threaded_map
from limbal.recognition.matchers import Matcher, likeliest

STEPS = 1_000_000  # distances are cut to six decimals, so that one histogram holds any number of them exactly
MOST_PAIRS = 5_000_000
ROWS_AT_ONCE = 128

Row = tuple[int, range | np.ndarray]  # a probe and its references


def score(
    references: Sequence[Sample], probes: Sequence[Sample] | None, matcher: Matcher, workers: int | None = None
) -> Scores:
    """Compare each probe with each reference or, without probes, each pair of references once."""
    if probes is None:  # An image with variants must be the probe of its pairs, for them to be tried.
        references = sorted(references, key=lambda sample: not _has_variants(sample, matcher))
    pairing = Pairing([*references, *(probes or ())], 0 if probes is None else len(references))
    rows = [(probe, pairing.columns(probe)) for probe in pairing.probes]
    if probes is None:  # Long rows and short ones in turn, so that the time left is told truly.
        rows = [row for ends in zip(rows, reversed(rows), strict=True) for row in ends][: len(rows)]

    tally = _Tally(pairing, min(1.0, MOST_PAIRS / max(1, sum(len(columns) for _, columns in rows))))
    for (probe, columns), distances in zip(rows, _distances(pairing.samples, rows, matcher, workers), strict=True):
        pairs, left_out = pairing.row(probe)
        tally.add(probe, pairs, _steps(distances[pairs["reference"] - columns.start]), left_out)
    return tally.scores(_system(matcher))


def score_listed(pairing: Pairing, matcher: Matcher, workers: int | None = None) -> Scores:
    """Compare the pairs of a list."""
    pairs, left_out = pairing.pairs()
    has_variants = np.array([_has_variants(sample, matcher) for sample in pairing.samples])
    turned, turn = pairs.copy(), has_variants[pairs["reference"]] & ~has_variants[pairs["probe"]]
    turned["probe"][turn], turned["reference"][turn] = pairs["reference"][turn], pairs["probe"][turn]
    places = grouped(turned["probe"])
    rows = [(turned["probe"][place[0]], turned["reference"][place]) for place in places]
    for place, distances in zip(places, _distances(pairing.samples, rows, matcher, workers), strict=True):
        pairs["distance"][place] = _steps(distances) / STEPS
    return Scores.of(_system(matcher), pairing.protocol, pairing.samples, pairs, left_out)


def _system(matcher: Matcher) -> System:
    return System(matcher.settings, threshold=matcher.threshold())


def _has_variants(sample: Sample, matcher: Matcher) -> bool:
    return sample.features is not None and sample.features.ndim > len(matcher.shape)


def _steps(distances: np.ndarray) -> np.ndarray:
    return (distances * STEPS).astype(np.intp).clip(0, STEPS)


def _distances(
    samples: Sequence[Sample], rows: Sequence[Row], matcher: Matcher, workers: int | None
) -> Iterator[np.ndarray]:
    enrolled = np.array([sample.features is not None for sample in samples])
    stack = np.array([likeliest(sample.features, matcher) for sample in samples if sample.features is not None])
    places = enrolled.cumsum() - 1

    def compare(row: Row) -> np.ndarray:
        probe, columns = samples[row[0]].features, row[1]
        index = slice(columns.start, columns.stop) if isinstance(columns, range) else columns
        distances, chosen = np.full(len(columns), FAILED, np.float32), places[index][enrolled[index]]
        if probe is not None and len(chosen):
            references = stack[chosen[0] : chosen[-1] + 1] if isinstance(columns, range) else stack[chosen]
            distances[enrolled[index]] = matcher.distances(probe, references)[0]
        return distances

    yield from tracked(threaded_map(compare, rows, workers), "Matching", len(rows))


class _Tally:
    """Takes in each probe's pairs, with their distances in steps."""

    def __init__(self, pairing: Pairing, share: float) -> None:
        self.pairing, self.share, self.random = pairing, share, np.random.default_rng(0)
        self.counts = np.zeros((2, STEPS + 1), np.int64)  # of mated pairs, and of non-mated ones
        self.candidates, self.left_out = CandidateLists(len(pairing.samples)), 0
        self.kept: dict[int, np.ndarray] = {}
        self.closest, self.bar = [np.empty(0, PAIR)], np.inf

    def add(self, probe: int, pairs: np.ndarray, steps: np.ndarray, left_out: int) -> None:
        pairs["distance"] = distances = steps / STEPS
        mated = pairs["mated"].copy()
        for counts, kind in zip(self.counts, (mated, ~mated), strict=True):
            np.add.at(counts, steps[kind], 1)
        self.candidates.add(probe, pairs["reference"], mated, distances)
        self.left_out += left_out
        self.kept[probe] = pairs[mated | (self.random.random(len(mated), np.float32) < self.share)]
        self.closest.append(pairs[~mated & (distances < self.bar)])
        if len(self.closest) > ROWS_AT_ONCE // 4:
            self._trim()

    def scores(self, system: System) -> Scores:
        pairing, steps = self.pairing, np.flatnonzero(self.counts.any(0))
        if not len(steps):
            raise pairing.no_pairs(self.left_out)
        self._trim()
        return Scores(
            system,
            pairing.protocol,
            pairing.samples,
            Curve(steps / STEPS, self.counts[0, steps], self.counts[1, steps]),
            np.concatenate([self.kept.pop(probe) for probe in pairing.probes]),
            self.share,
            self.closest[0],
            self.candidates.non_mated[:, 0],
            self.candidates.searches(np.array(pairing.probes), system.scale),
            self.left_out,
        )

    def _trim(self) -> None:
        pairs = np.concatenate(self.closest)
        self.closest = [pairs[pairs["distance"].argsort(kind="stable")[:CLOSEST]]]
        if len(pairs) >= CLOSEST:
            self.bar = self.closest[0]["distance"][-1]
