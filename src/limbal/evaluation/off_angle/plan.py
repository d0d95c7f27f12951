"""Which images the study takes, how it splits their subjects, and which models it trains."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from limbal.errors import FileError
from limbal.evaluation.studies import shipped_digests
from limbal.io.files import read_file
from limbal.io.manifests import Entry
from limbal.recognition.pix2pix import Architecture
from limbal.training.frontalizer import DEFAULT_LOSSES, PAPER_LOSSES
from limbal.training.strip_pairs import is_at, read_gazes

SUBJECTS, IMAGES, STEPS, BATCH_SIZE = 100, 10, 1000, 4  # at a scale of 1
ANGLES = range(-50, 51, 10)
MODELLED = -50, 50, -40, 40, -30, 30  # the first that the data has is the ablation's
FOLDS = 5
FEWEST_SUBJECTS = 2 * FOLDS  # every test set needs a stranger
ABLATION_SHARE = 0.15
ABLATION = {
    "Wasserstein of means + SSIM": ("l1", "ssim", "wasserstein-means"),
    "Wasserstein of pixels + SSIM": ("l1", "ssim", "wasserstein-pixels"),
    "Base Pix2Pix": ("l1",),
    "Matrix product + SSIM": PAPER_LOSSES,
    "Matrix similarity + SSIM": ("l1", "ssim", "matrix-similarity"),
    "The same + code + bands": DEFAULT_LOSSES,
}


@dataclass(frozen=True)
class Split:
    train: Sequence[str]  # subjects: a person's two eyes stay together
    test: Sequence[str]


@dataclass(frozen=True)
class Plan:
    sittings: dict[tuple[str, int], list[Entry]]  # the images of each subject at each angle
    simulated: bool
    scale: float
    steps: int
    architecture: Architecture = field(default_factory=Architecture)
    seed: int = 0
    bfloat16: bool = False

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(subject for subject, _ in self.sittings))

    @property
    def angles(self) -> list[int]:
        """Those of the probes. Frontal images are the references."""
        return sorted({angle for _, angle in self.sittings} - {0})

    @property
    def focus(self) -> int:
        """The angle of figures 3 to 6."""
        return next(angle for angle in MODELLED if angle in self.angles)

    @property
    def losses(self) -> Sequence[str]:
        return DEFAULT_LOSSES if self.architecture.displacement else PAPER_LOSSES

    @property
    def folds(self) -> list[Split]:
        count = len(self.subjects)
        return [self._split(count * fold // FOLDS, count * (fold + 1) // FOLDS) for fold in range(FOLDS)]

    @property
    def ablation(self) -> Split:
        count = len(self.subjects)
        return self._split(count - max(2, round(ABLATION_SHARE * count)), count)

    def settings(self) -> dict[str, Any]:
        """Everything that decides the results."""
        images = hashlib.sha256()
        entries = [entry for sitting in self.sittings.values() for entry in sitting]
        for entry in entries:
            images.update(ascii((entry.key, entry.identity, entry.gaze)).encode())
            with suppress(FileError):  # it is reported when its turn comes
                images.update(b"" if self.simulated else read_file(entry.path))
        return {
            "simulated": self.simulated,
            "scale": self.scale,
            "subjects": len(self.subjects),
            "images": len(entries),
            "data": images.hexdigest()[:12],
            **shipped_digests("segmenter"),
            "architecture": asdict(self.architecture),
            "losses": list(self.losses),
            "steps": self.steps,
            "batch_size": BATCH_SIZE,
            "seed": self.seed,
            "bfloat16": self.bfloat16,
        }

    def _split(self, first: int, stop: int) -> Split:
        subjects = self.subjects
        return Split(subjects[:first] + subjects[stop:], subjects[first:stop])


def select_sittings(data: Path | None, scale: float) -> dict[tuple[str, int], list[Entry]]:
    """A manifest's images, or simulated ones. Subjects, and the images of an eye at an angle, each shrink by √scale."""
    subjects: dict[str, dict[tuple[int, str], list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in read_gazes(data) if data else _simulated():
        for angle in (angle for angle in ANGLES if is_at(entry, angle)):
            subjects[entry.subject][angle, entry.eye].append(entry)
    if len(subjects) < FEWEST_SUBJECTS:
        raise FileError(f"{data}: {FOLDS} folds need at least {FEWEST_SUBJECTS} subjects, got {len(subjects)}")
    sittings: dict[tuple[str, int], list[Entry]] = {}
    for subject in _shrunk(list(subjects), scale, FEWEST_SUBJECTS):
        for (angle, _), entries in subjects[subject].items():
            sittings.setdefault((subject, angle), []).extend(_shrunk(entries, scale, 1))
    if not any(angle in MODELLED for _, angle in sittings):
        raise FileError(f"{data}: there is no image at ±30°, ±40° or ±50°")
    return sittings


def _simulated() -> list[Entry]:
    return [
        Entry(Path(key := f"{subject}/{angle}/{take}"), key, str(subject), "", str(take), angle)
        for subject in range(1, SUBJECTS + 1)
        for angle in ANGLES
        for take in range(IMAGES)
    ]


def _shrunk(items: list[Any], scale: float, fewest: int) -> list[Any]:
    return items[: max(fewest, round(len(items) * scale**0.5))]
