"""The study's images, unwrapped and encoded once."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_tensor
from limbal.errors import LimbalError, naming
from limbal.evaluation.off_angle.cache import Stored, cached
from limbal.evaluation.off_angle.plan import ANGLES, MODELLED, Plan
from limbal.io.images import read_image
from limbal.io.manifests import Entry
from limbal.jobs.parallel import run_each
from limbal.jobs.progress import tracked
from limbal.recognition import gabor
from limbal.recognition.unwrapping import perspective
from limbal.training.captures import capture
from limbal.training.strip_pairs import Unwrapped


@dataclass(frozen=True, eq=False)
class Shot:
    """An image that gave a template."""

    entry: Entry
    view: Unwrapped  # its strip is empty at an angle that has no model
    codes: dict[str, np.ndarray]  # by the way of unwrapping


@dataclass(frozen=True)
class Sitting:
    """The images of one subject at one angle."""

    entries: list[Entry]
    file: Path
    base: str
    seed: int | None  # of simulated images

    def unwrap(self) -> list[str]:
        """Fill the file, and say why each image that failed did."""
        return cached(self.file, self._make)[1]["failures"]

    def shots(self) -> list[Shot]:
        tensors, _ = cached(self.file, self._make)
        shots = []
        for index, entry in enumerate(self.entries):
            if f"strip/{index}" in tensors:
                strip, cues, codes = (tensors[f"{name}/{index}"] for name in ("strip", "cues", "codes"))
                words = codes.numpy().view(np.uint64)
                by_name = dict(zip(("elliptical", "perspective", "ray-traced"), words, strict=False))
                shots.append(Shot(entry, Unwrapped(strip, cues, words[2:]), by_name))
        return shots

    def _make(self) -> Stored:
        tensors: dict[str, Tensor] = {}
        failures = []
        for index, entry in enumerate(self.entries):
            try:
                with naming(entry.path):
                    tensors |= {f"{name}/{index}": value for name, value in self._unwrap(entry).items()}
            except LimbalError as error:
                failures.append(str(error))
        return tensors, {"failures": failures}

    def _unwrap(self, entry: Entry) -> dict[str, Tensor]:
        angle = 10 * round((entry.gaze or 0) / 10)
        if self.seed is None:
            image = to_tensor(read_image(entry.path))
        else:  # as in the paper, the camera moves
            take = int(entry.session or 0) * len(ANGLES) + ANGLES.index(angle)
            image = capture((self.seed, int(entry.subject), 0, 4), take, float(angle))
        seen = examine(image)
        view = Unwrapped.of(image, seen, self.base)
        codes = np.stack([gabor.encode(seen.strip), gabor.encode(perspective(image, seen)[0]), *view.codes])
        strip = view.strip if angle in (0, *MODELLED) else view.strip[:0]
        return {"strip": strip, "cues": view.cues, "codes": torch.from_numpy(codes.view(np.int64))}


def unwrap_all(plan: Plan, folder: Path, workers: int | None) -> tuple[dict[tuple[str, int], Sitting], list[str]]:
    """Each sitting, with its file in `folder`, and the message of each image that gave no template."""
    numbers = {subject: number for number, subject in enumerate(plan.subjects, 1)}  # a name could be any text
    sitting = partial(Sitting, base=plan.architecture.base, seed=plan.seed if plan.simulated else None)
    sittings = {
        (subject, angle): sitting(entries, folder / f"{numbers[subject]}{angle:+d}.safetensors")
        for (subject, angle), entries in plan.sittings.items()
    }
    failures = []
    for result in tracked(run_each(Sitting.unwrap, list(sittings.values()), workers), "Unwrapping", len(sittings)):
        if isinstance(result, LimbalError):
            raise result
        failures += result
    return sittings, failures
