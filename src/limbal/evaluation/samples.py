"""What an evaluation keeps of each image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from limbal.analysis.attributes import pupil_ratio
from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_tensor
from limbal.errors import LimbalError
from limbal.io.images import read_image
from limbal.io.manifests import Entry
from limbal.jobs.parallel import run_each
from limbal.jobs.progress import tracked
from limbal.recognition.recogniser import Recogniser


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with its template's features, or with the reason that it has none."""

    entry: Entry
    features: np.ndarray | None = None
    failure: str | None = None
    pupil_ratio: float | None = None
    estimated_gaze: float | None = None
    outlines: Sequence[np.ndarray] = ()  # of the pupil and the iris, as points (n, 2)

    @property
    def gaze(self) -> float | None:
        return self.estimated_gaze if self.entry.gaze is None else self.entry.gaze


def enrol(entries: Sequence[Entry], recogniser: Recogniser, workers: int | None = None) -> list[Sample]:
    """A sample for each entry. A file that is listed twice is examined once."""
    files = [entry.path.resolve() for entry in entries]
    distinct = dict(zip(files, entries, strict=True))
    results = tracked(
        run_each(partial(_sample, recogniser), list(distinct.values()), workers), "Encoding", len(distinct)
    )
    samples = {
        file: _failed(entry, result) if isinstance(result, LimbalError) else result
        for (file, entry), result in zip(distinct.items(), results, strict=True)
    }
    return [replace(samples[file], entry=entry) for file, entry in zip(files, entries, strict=True)]


@torch.no_grad()
def _sample(recogniser: Recogniser, entry: Entry) -> Sample:
    image = to_tensor(read_image(entry.path))
    examination = examine(image, recogniser.segmenter)
    found = examination.found
    return Sample(
        entry,
        recogniser.encode(image, examination),
        pupil_ratio=float(pupil_ratio(image, found)),
        estimated_gaze=float(found.gaze[0]),
        outlines=[edge.points(40).T.numpy().copy() for edge in (found.pupil, found.iris)],
    )


def _failed(entry: Entry, error: LimbalError) -> Sample:
    return Sample(entry, failure=str(error).removeprefix(f"{entry.path}: "))
