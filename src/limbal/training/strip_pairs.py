"""What a frontaliser learns from: off-angle strips, each with a frontal strip of the same eye."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from limbal.analysis.examination import Examination, examine
from limbal.analysis.gaze import NEARLY_FRONTAL
from limbal.analysis.resampling import to_tensor
from limbal.analysis.strips import ANGLES
from limbal.errors import FileError, LimbalError, NoIrisError, naming
from limbal.io.digests import short_digest
from limbal.io.images import read_image
from limbal.io.manifests import Entry, read_dataset
from limbal.jobs.parallel import run_each
from limbal.jobs.progress import tracked
from limbal.recognition import gabor, hamming
from limbal.recognition.frontalizer import base_strip, cues
from limbal.recognition.unwrapping import ray_traced
from limbal.training.captures import capture
from limbal.training.stream import Stream

TOLERANCE = 5.0  # degrees: a labelled gaze nearer than this to an angle counts as that angle
ALIGNABLE = 0.43  # beyond this distance, the rotation that the matcher finds is chance
VIEWS = 4  # off-angle views of each simulated eye


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """What is kept of one image."""

    strip: Tensor  # float16 (2, ROWS, ANGLES): pixels and mask
    cues: Tensor  # float16 (CUES, ANGLES)
    codes: np.ndarray  # (variants, 2, CODE_ANGLES): the default recogniser's

    @classmethod
    def of(cls, image: Tensor, seen: Examination, base: str = "elliptical") -> "Unwrapped":
        strip = seen.strip if len(traced := ray_traced(image, seen)) == 1 else base_strip(image, seen, base)
        codes = np.stack([gabor.encode(variant) for variant in traced])
        return cls(torch.stack([strip.pixels, strip.mask]).half(), cues(seen.found).half(), codes)


class Pair(NamedTuple):
    off_angle: Unwrapped
    frontal: Unwrapped
    shift: int  # the columns by which to roll the frontal strip onto the other

    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.off_angle.strip, self.off_angle.cues, self.frontal.strip.roll(self.shift, -1)


def paired(off_angle: Sequence[Unwrapped], frontal: Sequence[Unwrapped]) -> Iterator[Pair]:
    """Views of one eye, each with the next frontal one and aligned by the Gabor matcher. It skips what that cannot."""
    for view, reference in zip(off_angle, cycle(frontal)):
        distances, rotations = hamming.search(reference.codes[0], view.codes)
        if distances.min() < ALIGNABLE:
            yield Pair(view, reference, round(rotations[distances.argmin()] * ANGLES / 360))


class Pairs(Protocol):
    @property
    def name(self) -> str:
        """Tells these pairs from any others, so that a run is not resumed on different data."""

    def draw(self, rng: Generator, step: int, count: int) -> list[Pair]: ...


@dataclass(frozen=True)
class FixedPairs:
    pairs: Sequence[Pair]

    @cached_property
    def name(self) -> str:
        codes = b"".join(view.codes.tobytes() for pair in self.pairs for view in pair[:2])
        return f"{len(self.pairs)} pairs, {short_digest(codes)}"

    def draw(self, rng: Generator, step: int, count: int) -> list[Pair]:
        return [self.pairs[index] for index in rng.integers(len(self.pairs), size=count)]


class SimulatedPairs:
    """Ever new eyes from the model, at one horizontal `gaze` or at any, segmented as a real image would be."""

    def __init__(self, gaze: float | None = None, base: str = "elliptical", seed: int = 0) -> None:
        self.gaze, self.base, self.seed = gaze, base, seed
        self.name = f"simulated, at {'any gaze' if gaze is None else f'{gaze:g}°'}"
        self.eyes = Stream(self._eye, uses=12 * VIEWS, window=600)

    def draw(self, rng: Generator, step: int, count: int) -> list[Pair]:
        return [pairs[rng.integers(len(pairs))] for pairs in self.eyes.draw(rng, step, count)]

    def _eye(self, number: int) -> list[Pair]:
        attempts = (self._views((self.seed, number, attempt, 3)) for attempt in count())
        return next(filter(None, attempts))

    def _views(self, person: tuple[int, ...]) -> list[Pair]:
        rng = np.random.default_rng([*person, 2])
        views = {}
        for take, gaze in enumerate([(0.0, 0.0), *(self._gaze(rng) for _ in range(VIEWS))]):
            image = capture(person, take, float(gaze[0]), float(gaze[1]), moved=take % 2 == 1, hard=True)
            with suppress(NoIrisError):
                views[take] = Unwrapped.of(image, examine(image), self.base)
        frontal = [views.pop(0)] if 0 in views else []
        return list(paired(list(views.values()), frontal))

    def _gaze(self, rng: Generator) -> tuple[float, float]:
        if self.gaze is not None:
            return self.gaze, rng.normal(0, 2)
        aside = rng.choice([-1, 1]) * rng.triangular(NEARLY_FRONTAL, 52, 63), rng.normal(0, 4)
        tilted = rng.uniform(-45, 45), rng.choice([-1, 1]) * rng.uniform(NEARLY_FRONTAL, 35)
        return aside if rng.random() < 0.75 else tilted


def is_at(entry: Entry, gaze: float) -> bool:
    return entry.gaze is not None and abs(entry.gaze - gaze) < TOLERANCE


def read_gazes(data: Path) -> list[Entry]:
    """The images of a manifest, all of which must have a gaze."""
    entries = read_dataset(data)
    if unlabelled := [entry for entry in entries if entry.gaze is None]:
        raise FileError(f"{data}: expected a gaze column with an angle for every image; {unlabelled[0].key} has none")
    if not any(is_at(entry, 0) for entry in entries):
        raise FileError(f"{data}: there is no frontal image, with a gaze within {TOLERANCE:g}° of 0")
    return entries


def read_pairs(data: Path, gaze: float | None, base: str) -> tuple[FixedPairs, list[LimbalError]]:
    """The pairs of a manifest, at one `gaze` or at all, and the error of each image that had to be left out."""
    entries = [entry for entry in read_gazes(data) if gaze is None or is_at(entry, gaze) or is_at(entry, 0)]
    eyes: dict[tuple[str, str], tuple[list[Unwrapped], list[Unwrapped]]] = defaultdict(lambda: ([], []))
    failures = []
    views = run_each(partial(_read, base=base), [entry.path for entry in entries])
    for entry, view in zip(entries, tracked(views, "Unwrapping", len(entries)), strict=True):
        if isinstance(view, LimbalError):
            failures.append(view)
        else:
            eyes[entry.identity][is_at(entry, 0)].append(view)
    if not (pairs := [pair for off_angle, frontal in eyes.values() for pair in paired(off_angle, frontal)]):
        where = "off-angle image" if gaze is None else f"image at {gaze:g}°"
        raise FileError(f"{data}: no {where} matches a frontal image of the same eye")
    return FixedPairs(pairs), failures


def _read(path: Path, base: str) -> Unwrapped:
    with naming(path):
        image = to_tensor(read_image(path))
        return Unwrapped.of(image, examine(image), base)
