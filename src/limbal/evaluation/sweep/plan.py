"""What a sweep varies, which images it edits, and what they are compared with."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import numpy as np

from limbal.datasets.variation import Spread, Values
from limbal.errors import LimbalError
from limbal.evaluation.samples import Sample, numbered
from limbal.evaluation.scores import pairs_of

USUAL = {"pupil_ratio": "20:70:10", "defocus": "0:5:1", "gaze": "0:50:10"}
POINTS = 6  # of a range that names no step
PROBES = 100
MOST_REFERENCES = 5  # of each kind, for one probe
FALSE_MATCHES = 10  # on which a threshold rests, where there are pairs enough


def grids(vary: Mapping[str, Values] | None) -> list[Spread]:
    """The rising values of each attribute."""
    spreads = [Spread.of(name, values) for name, values in (vary or USUAL).items()]
    if len({spread.name for spread in spreads}) < len(spreads):
        raise LimbalError("an attribute is varied twice")
    points = (
        np.linspace(one.values[0], one.values[1], POINTS).round(9) if one.is_range else one.values for one in spreads
    )
    return [
        replace(spread, values=tuple(np.unique(values).tolist()), is_range=False)
        for spread, values in zip(spreads, points, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Design:
    """Probes and references are indices into `samples`, the unedited images that take part."""

    samples: list[Sample]
    trials: np.ndarray  # of PAIR: each probe with its mates and with as many others, which its edits meet too
    non_mated: np.ndarray  # of PAIR: those that set the thresholds

    @classmethod
    def of(cls, samples: Sequence[Sample], count: int, fmr: float) -> "Design":
        """Up to `count` probes, taken from each subject in turn. A mate is another photograph of the same eye."""
        random, eyes, subjects = np.random.default_rng(0), defaultdict(list), defaultdict(list)
        for photograph in {(sample.entry.identity, sample.photograph): sample for sample in reversed(samples)}.values():
            eyes[photograph.entry.identity].append(photograph)
        for index in random.permutation(len(samples)):
            if len(captures := eyes[(sample := samples[index]).entry.identity]) > 1 and sample in captures:
                subjects[sample.entry.subject].append(sample)
        probes = list(filter(None, chain(*zip_longest(*subjects.values()))))[:count]
        if not probes or len(eyes) < 2:
            raise LimbalError("a sweep needs two eyes or more, and two different photographs of one of them")

        def some(choices: Sequence, most: int) -> list:
            return [choices[index] for index in np.sort(random.permutation(len(choices))[:most])]

        mates = {one: some([s for s in eyes[one.entry.identity] if s is not one], MOST_REFERENCES) for one in probes}
        used, wanted = dict.fromkeys(chain(probes, *mates.values())), math.ceil(FALSE_MATCHES / fmr)
        spare = [sample for sample in chain(*zip_longest(*eyes.values())) if sample and sample not in used]
        chosen = [*used, *spare[: max(2, 2 * math.isqrt(wanted) - len(used))]]
        places, identities = {sample: place for place, sample in enumerate(chosen)}, _identities(chosen)
        trials = []
        for place, probe in enumerate(probes):
            others = some(np.flatnonzero(identities != identities[place]).tolist(), len(mates[probe]))
            references = np.array([*map(places.__getitem__, mates[probe]), *others])
            trials.append(pairs_of(place, references, identities[references] == identities[place]))
        first, second = np.nonzero(np.triu(identities[:, None] != identities))
        kept = np.sort(random.permutation(len(first))[:wanted])
        return cls(chosen, np.concatenate(trials), pairs_of(first[kept], second[kept], False))

    @property
    def probes(self) -> list[Sample]:
        return self.samples[: self.trials["probe"].max() + 1]


def _identities(samples: Sequence[Sample]) -> np.ndarray:
    return numbered(sample.entry.identity for sample in samples)
