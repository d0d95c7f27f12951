"""What is kept of one system's comparisons, wherever they came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from limbal.errors import LimbalError
from limbal.evaluation.identification import CandidateLists, Searches
from limbal.evaluation.metrics import Curve, Metrics, Scale, fraction
from limbal.evaluation.samples import Sample, numbered

CLOSEST = 5_000
USUAL_FMR = 1e-3  # sets the threshold of a system that has none of its own

PAIR = np.dtype([("probe", np.int32), ("reference", np.int32), ("mated", bool), ("distance", float)])

Protocol = Literal["all pairs", "probes", "listed pairs", "score file"]


@dataclass(frozen=True)
class System:
    """What gave a set of scores."""

    name: str
    scale: Scale = Scale()
    threshold: float | None = None  # its own, as a distance
    is_external: bool = False  # not one of Limbal's matchers
    errors: Sequence[tuple[str, int]] = ()  # why comparisons of two usable images failed, and how many


@dataclass(frozen=True, eq=False)
class Scores:
    """Probes and references are indices into `samples`, of which a bare list of scores has none."""

    system: System
    protocol: Protocol
    samples: Sequence[Sample]
    curve: Curve  # of every pair
    pairs: np.ndarray  # of PAIR: every mated pair, and each non-mated one with the chance `share`
    share: float
    closest: np.ndarray  # of PAIR: the lowest non-mated distances of all, rising
    nearest_non_mated: np.ndarray  # for each sample; infinite if it has no such pair
    searches: Searches | None  # None unless every probe met every reference
    left_out: int  # mated pairs that come from one photograph

    @classmethod
    def of(
        cls, system: System, protocol: Protocol, samples: Sequence[Sample], pairs: np.ndarray, left_out: int = 0
    ) -> "Scores":
        """From all of the pairs."""
        mated, distances = pairs["mated"], pairs["distance"]
        curve = curve_of(pairs, system.scale)
        near = pairs[~mated & (distances <= curve.threshold_at(CLOSEST / max(1, curve.non_mated_pairs)))]
        closest = near[near["distance"].argsort(kind="stable")[:CLOSEST]]
        nearest, searches = np.full(len(samples), np.inf), None
        if samples:
            for side in ("probe", "reference"):
                np.minimum.at(nearest, pairs[side][~mated], distances[~mated])
            searches = _searches(samples, pairs, system.scale)
        return cls(system, protocol, samples, curve, pairs, 1.0, closest, nearest, searches, left_out)

    @cached_property
    def threshold(self) -> float:
        """As a distance."""
        return self.curve.threshold_at(USUAL_FMR) if self.system.threshold is None else self.system.threshold

    @cached_property
    def images(self) -> list[Sample]:
        """One sample for each file. A score file tells nothing of those."""
        if self.protocol == "score file":
            return []
        return list({sample.entry.path.resolve(): sample for sample in self.samples}.values())

    @cached_property
    def failed(self) -> np.ndarray:
        """Whether each of the `images` gave no template."""
        return np.array([image.failure is not None for image in self.images], bool)

    @property
    def failures(self) -> list[Sample]:
        return [image for image in self.images if image.failure is not None]

    @property
    def mated(self) -> np.ndarray:
        """Every mated pair."""
        return self.pairs[self.pairs["mated"]]

    def metrics(self, curve: Curve, samples: np.ndarray, images: np.ndarray) -> Metrics:
        """The figures with this curve, and with these weights on the samples and on the images."""
        rank1 = open_set = None
        if searches := self.searches:
            weights = samples[searches.probes]
            rank1 = fraction(weights @ (searches.ranks == 1), weights @ (searches.ranks > 0))
            open_set = searches.open_set(weights)
        failure_to_enrol = fraction(images @ self.failed, images.sum())
        return Metrics.of(curve, self.threshold, rank1=rank1, failure_to_enrol=failure_to_enrol, open_set=open_set)


def pairs_of(probes: np.ndarray | int, references: np.ndarray, mated: np.ndarray | bool) -> np.ndarray:
    """An array of PAIR, whose distances are still to be filled in."""
    pairs = np.zeros(len(references), PAIR)
    pairs["probe"], pairs["reference"], pairs["mated"] = probes, references, mated
    return pairs


def curve_of(pairs: np.ndarray, scale: Scale) -> Curve:
    return Curve.of(pairs["distance"][pairs["mated"]], pairs["distance"][~pairs["mated"]], scale)


def grouped(keys: np.ndarray) -> list[np.ndarray]:
    """The places of each distinct key, from the lowest."""
    order = keys.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def as_distances(scores: np.ndarray, similarity: bool) -> tuple[np.ndarray, Scale]:
    """Another system's scores. One that is not finite is a failure, as is −1 among distances that are not negative.

    >>> as_distances(np.array([0.25, -1, np.nan, 2]), similarity=False)[0].tolist()
    [0.25, 5.0, 5.0, 2.0]
    """
    distances, measured = Scale(similarity).score(scores), np.isfinite(scores)
    if not similarity and (scores[measured & (scores < 0)] == -1).all():
        measured &= scores != -1
    worst = float(distances[measured].max()) if measured.any() else 0.0
    scale = Scale(similarity, worst + abs(worst) + 1)
    return np.where(measured, distances, scale.failed), scale


def check_direction(curve: Curve, name: str) -> None:
    """Refuse scores by which mates are further apart than others, by more than chance would explain."""
    measured = curve.distances != curve.scale.failed
    mated, non_mated = curve.mated * measured, curve.non_mated * measured
    if not (mated.any() and non_mated.any()):
        return
    m, n = int(mated.sum()), int(non_mated.sum())
    auc = 1 - mated @ (non_mated.cumsum() - non_mated / 2) / (m * n)
    deviation = math.sqrt((m + n + 1) / (12 * m * n))  # of the Mann-Whitney statistic, for scores that tell nothing
    if auc < np.clip(0.5 - 3 * deviation, 0.1, 0.4):
        way, advice = (
            ("lower", "they look like distances, so leave out --similarity or name the column distance")
            if curve.scale.similarity
            else ("higher", "they look like similarities, so give --similarity")
        )
        raise LimbalError(
            f"{name}: the scores run in the wrong direction, {way} for mated pairs (AUC {auc:.2f}); {advice}"
        )


def _searches(samples: Sequence[Sample], pairs: np.ndarray, scale: Scale) -> Searches | None:
    """If the pairs are those of every probe with every reference, or of all the samples with each other."""
    identities, non_mated = numbered(sample.entry.identity for sample in samples), (~pairs["mated"]).sum()
    probes, references = (np.flatnonzero(np.bincount(pairs[side])) for side in ("probe", "reference"))
    everyone = np.union1d(probes, references)

    def possible(these: np.ndarray, those: np.ndarray) -> int:
        first, second = (np.bincount(identities[side], minlength=len(samples)) for side in (these, those))
        return len(these) * len(those) - int(first @ second)

    mirrored = 2 * non_mated == possible(everyone, everyone) and len(everyone) < len(probes) + len(references)
    if not (mirrored or non_mated == possible(probes, references)):
        return None
    lists = CandidateLists(len(samples), mirrored)
    for row in map(pairs.take, grouped(pairs["probe"])):
        lists.add(row["probe"][0], row["reference"], row["mated"], row["distance"])
    return lists.searches(everyone if mirrored else probes, scale)
