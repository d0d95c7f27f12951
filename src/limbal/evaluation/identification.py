"""Identification: each probe searches the references. Closed-set ranks, and open-set FNIR and FPIR."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limbal.evaluation.metrics import Curve, Scale

RANKS = 20  # the length of a candidate list


@dataclass(frozen=True, eq=False)
class Searches:
    """Each probe's two searches: a mated one of all the references, and a non-mated one without its own eye's."""

    probes: np.ndarray  # indices of samples
    ranks: np.ndarray  # of the nearest mate among the references: a tie loses, and 0 means that there is no mate
    mated: np.ndarray  # the distance of that mate
    non_mated: np.ndarray  # and of the nearest other reference
    scale: Scale

    @property
    def cmc(self) -> np.ndarray:
        """The share of the mated searches that find a mate within each rank, from 1."""
        return np.bincount(self.ranks, minlength=RANKS + 1)[1 : RANKS + 1].cumsum() / max(1, (self.ranks > 0).sum())

    def open_set(self, weights: np.ndarray | None = None) -> Curve:
        """A curve whose FMR is the FPIR, and whose FNMR is the FNIR at rank 1. `weights` count each probe."""
        curve, (mated, non_mated) = self._levels
        weights, size = np.ones(len(self.probes), int) if weights is None else weights, len(curve.distances)
        return curve.recounted(
            np.bincount(mated, weights * (self.ranks > 0), size), np.bincount(non_mated, weights, size)
        )

    @cached_property
    def _levels(self) -> tuple[Curve, np.ndarray]:
        found = np.where(self.ranks == 1, self.mated, self.scale.failed)
        curve = Curve.of(found, self.non_mated, self.scale)
        return curve, curve.distances.searchsorted([found, self.non_mated])


class CandidateLists:
    """Takes in rows of distances, and keeps each sample's nearest mate and nearest non-mated samples.

    If pairs are `mirrored`, each serves the search of its reference as well as that of its probe.
    """

    def __init__(self, samples: int, mirrored: bool = True) -> None:
        self.mirrored = mirrored
        self.mated, self.non_mated = np.full(samples, np.inf), np.full((samples, RANKS), np.inf)

    def add(self, probe: int, references: np.ndarray, mated: np.ndarray, distances: np.ndarray) -> None:
        self.mated[probe] = distances[mated].min(initial=self.mated[probe])
        candidates = np.concatenate([self.non_mated[probe], distances[~mated]])
        self.non_mated[probe] = np.sort(np.partition(candidates, RANKS - 1)[:RANKS])
        if self.mirrored:
            np.minimum.at(self.mated, references[mated], distances[mated])
            nearer = ~mated & (distances < self.non_mated[references, -1])
            changed = references[nearer]
            self.non_mated[changed] = np.sort(np.column_stack([self.non_mated[changed, :-1], distances[nearer]]))

    def searches(self, probes: np.ndarray, scale: Scale) -> Searches:
        """Of those `probes` that met a non-mated reference."""
        probes = probes[np.isfinite(self.non_mated[probes, 0])]
        mated, non_mated = self.mated[probes], self.non_mated[probes]
        ranks = np.where(mated == scale.failed, RANKS, (non_mated <= mated[:, None]).sum(1)) + 1
        return Searches(probes, ranks * np.isfinite(mated), mated, non_mated[:, 0], scale)
