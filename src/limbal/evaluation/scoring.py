"""Comparing every probe with every reference, a row at a time, so that the matrix is never in memory."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count

from limbal.errors import LimbalError
from limbal.evaluation.metrics import FAILED, Curve
from limbal.evaluation.samples import Sample
from limbal.jobs.progress import tracked
from limbal.recognition.matchers import Matcher, likeliest

STEPS = 1_000_000  # distances are cut to six decimals, so that one histogram holds any number of them exactly
MOST_PAIRS = 5_000_000
CLOSEST = 5_000
ROWS_AT_ONCE = 128
NO_PAIRS = "there are no pairs to compare: at least two different images are needed"

PAIR = np.dtype([("probe", np.int32), ("reference", np.int32), ("mated", bool), ("distance", float)])


@dataclass(frozen=True, eq=False)
class Scores:
    """What is kept of all the comparisons. Probes and references are indices into `samples`."""

    samples: Sequence[Sample]  # the references, then any separate probes
    probes: range
    images: np.ndarray  # the first sample of each file
    curve: Curve  # of every pair
    pairs: np.ndarray  # of PAIR: every mated pair, and each non-mated one with the chance `share`
    share: float
    closest: np.ndarray  # of PAIR: the lowest non-mated distances of all, rising
    nearest_mated: np.ndarray  # for each sample; infinite if it has no such pair
    nearest_non_mated: np.ndarray

    @property
    def searches(self) -> tuple[np.ndarray, np.ndarray]:
        """The probes that have both a mate and a stranger to find, and whether the mate is strictly the nearer."""
        probes = np.array(self.probes)
        probes = probes[np.isfinite(self.nearest_mated + self.nearest_non_mated)[probes]]
        return probes, self.nearest_mated[probes] < self.nearest_non_mated[probes]


def score(
    references: Sequence[Sample], probes: Sequence[Sample] | None, matcher: Matcher, workers: int | None = None
) -> Scores:
    """Compare each probe with each reference or, without probes, each pair of references once."""
    if probes is None:  # An image with variants must be the probe of its pairs, for them to be tried.
        references = sorted(references, key=lambda one: one.features is None or one.features.ndim <= len(matcher.shape))
    samples = [*references, *(probes or ())]
    searching = range(0 if probes is None else len(references), len(samples))
    rows = [(probe, slice(probe + 1 if probes is None else 0, len(references))) for probe in searching]
    identities = numbered(sample.entry.identity for sample in samples)
    files = numbered(sample.entry.path.resolve() for sample in samples)
    total = _count_pairs(files[searching.start :], files[: len(references)], both_ways=probes is not None)
    if not total:
        raise LimbalError(NO_PAIRS)

    tally = _Tally(len(samples), min(1.0, MOST_PAIRS / total))
    if probes is None:  # Long rows and short ones in turn, so that the time left is told truly.
        rows = [row for ends in zip(rows, reversed(rows), strict=True) for row in ends][: len(rows)]
    distances = tracked(_distances(samples, rows, matcher, workers), "Matching", len(rows))
    for (probe, columns), row in zip(rows, distances, strict=True):
        others = np.flatnonzero(files[columns] != files[probe])
        indices = others + columns.start
        tally.add(probe, indices, identities[indices] == identities[probe], row[others])
    return tally.scores(samples, searching, np.unique(files, return_index=True)[1])


def numbered(labels: Iterable[Hashable]) -> np.ndarray:
    """0, 1, 2... for each distinct label, in the order first seen."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)


def _count_pairs(probes: np.ndarray, references: np.ndarray, *, both_ways: bool) -> int:
    listed = Counter(references.tolist())
    return sum(len(references) - listed[file] for file in probes.tolist()) // (1 if both_ways else 2)


def _distances(
    samples: Sequence[Sample], rows: Sequence[tuple[int, slice]], matcher: Matcher, workers: int | None
) -> Iterator[np.ndarray]:
    enrolled = np.flatnonzero([sample.features is not None for sample in samples])
    stack = np.array([likeliest(sample.features, matcher) for sample in samples if sample.features is not None])

    def compare(row: tuple[int, slice]) -> np.ndarray:
        probe, columns = samples[row[0]].features, row[1]
        first, last = enrolled.searchsorted([columns.start, columns.stop])
        distances = np.full(columns.stop - columns.start, FAILED, np.float32)
        if probe is not None and first < last:
            distances[enrolled[first:last] - columns.start] = matcher.distances(probe, stack[first:last])[0]
        return distances

    with ThreadPoolExecutor(workers or cpu_count()) as threads:
        for start in range(0, len(rows), ROWS_AT_ONCE):  # All at once, finished rows could pile up.
            yield from threads.map(compare, rows[start : start + ROWS_AT_ONCE])


class _Tally:
    """Takes in rows of distances. Arrays with two rows hold the mated pairs, then the non-mated ones."""

    def __init__(self, samples: int, share: float) -> None:
        self.share, self.random = share, np.random.default_rng(0)
        self.counts = np.zeros((2, STEPS + 1), np.int64)
        self.nearest = np.full((2, samples), np.inf)
        self.kept: dict[int, np.ndarray] = {}
        self.closest, self.bar = [np.empty(0, PAIR)], np.inf

    def add(self, probe: int, references: np.ndarray, mated: np.ndarray, distances: np.ndarray) -> None:
        steps = (distances * STEPS).astype(np.intp).clip(0, STEPS)
        distances = steps / STEPS
        for counts, nearest, kind in zip(self.counts, self.nearest, (mated, ~mated), strict=True):
            np.add.at(counts, steps[kind], 1)
            np.minimum.at(nearest, references[kind], distances[kind])
            nearest[probe] = distances[kind].min(initial=nearest[probe])

        def pairs(where: np.ndarray) -> np.ndarray:
            chosen = np.flatnonzero(where)
            columns = np.full(len(chosen), probe), references[chosen], mated[chosen], distances[chosen]
            return np.rec.fromarrays(columns, PAIR).view(PAIR, np.ndarray)

        self.kept[probe] = pairs(mated | (self.random.random(len(mated), np.float32) < self.share))
        self.closest.append(pairs(~mated & (distances < self.bar)))
        if len(self.closest) > ROWS_AT_ONCE // 4:
            self._trim()

    def scores(self, samples: Sequence[Sample], probes: range, images: np.ndarray) -> Scores:
        self._trim()
        steps = np.flatnonzero(self.counts.any(0))
        curve = Curve(steps / STEPS, *self.counts[:, steps])
        pairs = np.concatenate([self.kept.pop(probe) for probe in probes])
        return Scores(samples, probes, images, curve, pairs, self.share, self.closest[0], *self.nearest)

    def _trim(self) -> None:
        pairs = np.concatenate(self.closest)
        self.closest = [pairs[pairs["distance"].argsort(kind="stable")[:CLOSEST]]]
        if len(pairs) >= CLOSEST:
            self.bar = self.closest[0]["distance"][-1]
