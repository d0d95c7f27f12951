"""Error rates from mated and non-mated distances. A match is a distance below the threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limbal.errors import LimbalError

FAILED = 1.0  # for Limbal's matchers, the distance of a pair in which an image gave no template
FPIR = 0.01  # at which NIST's IREX 10 gives FNIR


@dataclass(frozen=True)
class Scale:
    """How a system's scores are held as distances: similarities are negated, and a failure lies past them all."""

    similarity: bool = False
    failed: float = FAILED  # the distance of a failed comparison

    @property
    def name(self) -> str:
        return "similarity" if self.similarity else "distance"

    def score(self, distance: Any) -> Any:
        """A distance, an array of them or None, as the system itself gives it."""
        return 0.0 - distance if self.similarity and distance is not None else distance


@dataclass(frozen=True)
class OperatingPoint:
    """The errors at one threshold. A rate over no pairs is None."""

    threshold: float
    false_matches: float
    false_non_matches: float
    fmr: float | None
    fnmr: float | None


@dataclass(frozen=True, eq=False)
class Curve:
    """How many pairs of each kind lie at each distance. A figure that there are too few pairs for is None.

    >>> curve = Curve.of(mated=[0.125, 0.25], non_mated=[0.5, 0.75])
    >>> curve.eer, curve.eer_threshold, curve.fnmr_at(1e-3)
    (0.0, 0.375, None)
    """

    distances: np.ndarray  # rising
    mated: np.ndarray
    non_mated: np.ndarray
    scale: Scale = Scale()

    @classmethod
    def of(cls, mated: ArrayLike, non_mated: ArrayLike, scale: Scale | None = None) -> "Curve":
        kinds, scale = [np.sort(np.asarray(values, float), None) for values in (mated, non_mated)], scale or Scale()
        distances = np.union1d(*kinds)
        if not np.isfinite(distances).all():
            raise LimbalError(f"expected finite distances; give a failed comparison the distance {scale.failed:g}")
        mated, non_mated = (np.diff(kind.searchsorted(distances, "right"), prepend=0) for kind in kinds)
        return cls(distances, mated, non_mated, scale)

    @classmethod
    def pooled(cls, curves: Sequence["Curve"]) -> "Curve":
        """The curve of all the pairs of several."""
        distances, places = np.unique(np.concatenate([curve.distances for curve in curves]), return_inverse=True)
        counts = np.concatenate([[curve.mated, curve.non_mated] for curve in curves], axis=1)
        mated, non_mated = (np.bincount(places, kind).astype(kind.dtype) for kind in counts)
        return cls(distances, mated, non_mated, curves[0].scale)

    def recounted(self, mated: np.ndarray, non_mated: np.ndarray) -> "Curve":
        """With other counts at the same distances. One with no pair left is dropped, and places no threshold."""
        present = mated + non_mated > 0
        return replace(self, distances=self.distances[present], mated=mated[present], non_mated=non_mated[present])

    @cached_property
    def false_matches(self) -> np.ndarray:
        """At each step: step k accepts the k lowest distances."""
        return np.append(0, self.non_mated.cumsum())

    @cached_property
    def false_non_matches(self) -> np.ndarray:
        return np.append(self.mated[::-1].cumsum()[::-1], 0)

    @property
    def mated_pairs(self) -> int:
        return self.false_non_matches[0].item()

    @property
    def non_mated_pairs(self) -> int:
        return self.false_matches[-1].item()

    @cached_property
    def rates(self) -> tuple[np.ndarray, np.ndarray] | None:
        """FMR and FNMR at each step."""
        if not (self.mated_pairs and self.non_mated_pairs):
            return None
        return self.false_matches / self.non_mated_pairs, self.false_non_matches / self.mated_pairs

    def at(self, threshold: float) -> OperatingPoint:
        step = self.distances.searchsorted(threshold)
        accepted, rejected = self.false_matches[step].item(), self.false_non_matches[step].item()
        fmr, fnmr = fraction(accepted, self.non_mated_pairs), fraction(rejected, self.mated_pairs)
        return OperatingPoint(threshold, accepted, rejected, fmr, fnmr)

    def at_fmr(self, fmr: float) -> OperatingPoint | None:
        """The loosest threshold with at most this FMR. It takes 1 / `fmr` non-mated pairs to tell."""
        if self.rates is None or self.non_mated_pairs * fmr < 1 - 1e-9:
            return None
        return self.at(self._threshold(int(self.rates[0].searchsorted(fmr, "right")) - 1))

    def threshold_at(self, fmr: float) -> float:
        """The lowest non-mated distance that must be rejected for at most this FMR. Mated pairs play no part."""
        step = self.false_matches.searchsorted(fmr * self.non_mated_pairs + 1e-9, "right") - 1
        return float(self.distances[step]) if step < len(self.distances) else self.scale.failed

    def fnmr_at(self, fmr: float) -> float | None:
        return point.fnmr if (point := self.at_fmr(fmr)) else None

    @property
    def eer(self) -> float | None:
        """The mean of FMR and FNMR where they cross, as in FVC2000."""
        return float(sum(rate[self._crossing] for rate in self.rates) / 2) if self.rates else None

    @property
    def eer_threshold(self) -> float | None:
        return self._threshold(self._crossing) if self.rates else None

    @property
    def auc(self) -> float | None:
        """The chance that a mated pair is closer than a non-mated one. A tie counts a half."""
        return 1 - float(np.trapezoid(self.rates[1], self.rates[0])) if self.rates else None

    @cached_property
    def mated_moments(self) -> tuple[float, float] | None:
        """The mean and the variance, without failed pairs: their distance is a convention, not a measurement."""
        return self._moments(self.mated)

    @cached_property
    def non_mated_moments(self) -> tuple[float, float] | None:
        return self._moments(self.non_mated)

    @property
    def mean_scores(self) -> list[float | None]:
        """Of the mated and the non-mated pairs that did not fail, on the system's own scale."""
        return [self.scale.score(kind[0]) if kind else None for kind in (self.mated_moments, self.non_mated_moments)]

    @property
    def d_prime(self) -> float | None:
        """|μ₁ − μ₂| / √((σ₁² + σ₂²) / 2), without failed pairs."""
        if not (self.mated_moments and self.non_mated_moments):
            return None
        means, variances = zip(self.mated_moments, self.non_mated_moments, strict=True)
        return fraction(abs(means[0] - means[1]), math.sqrt(sum(variances) / 2))

    @cached_property
    def _crossing(self) -> int:
        """The step where the rates are equal, or else the one with the lower sum of the two round their crossing."""
        assert self.rates
        fmr, fnmr = self.rates
        step = int((fmr - fnmr).searchsorted(0, "right")) - 1
        return step + bool(fmr[step] != fnmr[step] and fmr[step + 1] + fnmr[step + 1] <= fmr[step] + fnmr[step])

    def _threshold(self, step: int) -> float:
        """Halfway between the last distance that a step accepts and the first that it rejects."""
        if step == 0:
            return float(self.distances[0])
        return max(
            float(self.distances[step - 1 : step + 1].mean()), math.nextafter(self.distances[step - 1], math.inf)
        )

    def _moments(self, counts: np.ndarray) -> tuple[float, float] | None:
        counts = counts * (self.distances != self.scale.failed)
        if not counts.any():
            return None
        shares = counts / counts.sum()
        mean = float(shares @ self.distances)
        return mean, float(shares @ (self.distances - mean) ** 2)


@dataclass(frozen=True)
class Metrics:
    """The figures of a test report. Rates are fractions, and None where there are too few pairs."""

    eer: float | None
    eer_threshold: float | None
    auc: float | None
    d_prime: float | None
    fnmr_at_fmr_1e_3: float | None
    fnmr_at_fmr_1e_4: float | None
    fmr: float | None  # this and the next at the matcher's threshold
    fnmr: float | None
    rank1: float | None
    failure_to_enrol: float | None
    fnir_at_fpir_1e_2: float | None = None

    @classmethod
    def of(
        cls,
        curve: Curve,
        threshold: float,
        *,
        rank1: float | None = None,
        failure_to_enrol: float | None = None,
        open_set: Curve | None = None,
    ) -> "Metrics":
        point = curve.at(threshold)
        separation = curve.eer, curve.scale.score(curve.eer_threshold), curve.auc, curve.d_prime
        rates = curve.fnmr_at(1e-3), curve.fnmr_at(1e-4), point.fmr, point.fnmr
        return cls(*separation, *rates, rank1, failure_to_enrol, open_set.fnmr_at(FPIR) if open_set else None)


def fraction(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
