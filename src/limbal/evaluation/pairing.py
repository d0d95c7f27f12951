"""Which samples are compared with which."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limbal.errors import LimbalError
from limbal.evaluation.samples import Sample, numbered
from limbal.evaluation.scores import Protocol, pairs_of

NO_PAIRS = "there are no pairs to compare: at least two different images are needed"


@dataclass(frozen=True, eq=False)
class Pairing:
    """All pairs of `samples`; or those from `first_probe` on against those before; or the `listed` pairs.

    A file never meets itself, and two images of one photograph are never mates.
    """

    samples: Sequence[Sample]
    first_probe: int = 0
    listed: np.ndarray | None = None  # of PAIR

    @property
    def protocol(self) -> Protocol:
        return "listed pairs" if self.listed is not None else "probes" if self.first_probe else "all pairs"

    @property
    def probes(self) -> range:
        return range(self.first_probe, len(self.samples))

    def columns(self, probe: int) -> range:
        """The references that a probe meets, when no pairs are listed."""
        return range(self.first_probe) if self.first_probe else range(probe + 1, len(self.samples))

    def row(self, probe: int) -> tuple[np.ndarray, int]:
        """A probe's pairs, and how many were left out."""
        columns = self.columns(probe)
        references = np.arange(columns.start, columns.stop)
        return self.fair(pairs_of(probe, references, self._identities[references] == self._identities[probe]))

    def pairs(self) -> tuple[np.ndarray, int]:
        """All the pairs at once, and how many were left out."""
        rows, left_out = zip(*self._rows(), strict=True)
        if not any(map(len, rows)):
            raise self.no_pairs(sum(left_out))
        return np.concatenate(rows), sum(left_out)

    def fair(self, pairs: np.ndarray) -> tuple[np.ndarray, int]:
        """Without a file's pairs with itself or mates from one photograph, and the number of the latter."""
        probes, references = pairs["probe"], pairs["reference"]
        itself = self._files[probes] == self._files[references]
        related = pairs["mated"] & (self._photographs[probes] == self._photographs[references]) & ~itself
        return pairs.compress(~(itself | related)), int(related.sum())

    @staticmethod
    def no_pairs(left_out: int) -> LimbalError:
        return LimbalError(NO_PAIRS + ", and these are all copies or variants of one photograph" * bool(left_out))

    def _rows(self) -> Iterator[tuple[np.ndarray, int]]:
        return map(self.row, self.probes) if self.listed is None else iter([self.fair(self.listed)])

    @cached_property
    def _identities(self) -> np.ndarray:
        return numbered(sample.entry.identity for sample in self.samples)

    @cached_property
    def _files(self) -> np.ndarray:
        return numbered(sample.entry.path.resolve() for sample in self.samples)

    @cached_property
    def _photographs(self) -> np.ndarray:
        return numbered(sample if sample.photograph is None else sample.photograph for sample in self.samples)
