"""What an evaluation keeps of each image."""

from base64 import b64decode, b64encode
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import torch

from limbal.analysis.attributes import pupil_ratio
from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_tensor
from limbal.errors import FileError, LimbalError
from limbal.io.digests import file_digest
from limbal.io.images import read_image
from limbal.io.manifests import Entry
from limbal.jobs.journal import Journal
from limbal.jobs.parallel import Runner
from limbal.jobs.progress import tracked
from limbal.recognition.recogniser import Recogniser


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with what one system made of it: its template's features if they are Limbal's, or why it has none."""

    entry: Entry
    features: np.ndarray | None = None
    failure: str | None = None
    pupil_ratio: float | None = None
    estimated_gaze: float | None = None
    outlines: Sequence[np.ndarray] = ()  # of the pupil and the iris, as points (n, 2)
    photograph: int | None = None  # the same for a photograph, its copies and its variants

    @property
    def gaze(self) -> float | None:
        return self.estimated_gaze if self.entry.gaze is None else self.entry.gaze


def numbered(labels: Iterable[Hashable]) -> np.ndarray:
    """0, 1, 2... for each distinct label, in the order first seen."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)


def enrol(
    entries: Sequence[Entry],
    recogniser: Recogniser,
    runner: Runner | None = None,
    journal: Journal | None = None,
    system: int = 0,
) -> list[Sample]:
    """A sample for each entry. A file that is listed twice is examined once, and one in the journal not at all.

    Recognisers that share a journal each have their own number as `system`.
    """
    files = [str(entry.path.resolve()) for entry in entries]
    distinct = dict(zip(files, entries, strict=True))
    samples = {} if journal is None else _recalled(journal, distinct, system)
    left = {file: entry for file, entry in distinct.items() if file not in samples}
    results = tracked((runner or Runner()).each(partial(_sample, recogniser), left.values()), "Encoding", len(left))
    for (file, entry), result in zip(left.items(), results, strict=True):
        if isinstance(result, LimbalError):  # Not kept: its cause may be gone by the next run.
            samples[file] = Sample(entry, failure=str(result).removeprefix(f"{entry.path}: "))
        else:
            digest, samples[file] = result
            if journal is not None:
                journal.add({"system": system, "file": file, "sha256": digest, **_record(samples[file])})
    return [replace(samples[file], entry=entry) for file, entry in zip(files, entries, strict=True)]


@torch.no_grad()
def _sample(recogniser: Recogniser, entry: Entry) -> tuple[str, Sample]:
    digest = file_digest(entry.path)  # first, so that a file that changes meanwhile is examined again
    image = to_tensor(read_image(entry.path))
    examination = examine(image, recogniser.segmenter)
    found = examination.found
    return digest, Sample(
        entry,
        recogniser.encode(examination),
        pupil_ratio=float(pupil_ratio(image, found)),
        estimated_gaze=float(found.gaze[0]),
        outlines=[edge.points(40).T.numpy().copy() for edge in (found.pupil, found.iris)],
    )


def _record(sample: Sample) -> dict[str, Any]:
    arrays = BytesIO()
    for array in (sample.features, *sample.outlines):
        np.save(arrays, np.asarray(array))
    return {"ratio": sample.pupil_ratio, "gaze": sample.estimated_gaze, "arrays": b64encode(arrays.getvalue()).decode()}


def _recalled(journal: Journal, entries: dict[str, Entry], system: int) -> dict[str, Sample]:
    """The samples in the journal whose files have not changed since."""
    samples = {}
    for record in tracked(journal, "Checking earlier work"):
        try:
            entry = entries.get(record.get("file", ""))
            if entry and record.get("system", 0) == system and record["sha256"] == file_digest(entry.path):
                arrays = BytesIO(b64decode(record["arrays"]))
                features, *outlines = (np.load(arrays, allow_pickle=False) for _ in range(3))
                samples[record["file"]] = Sample(entry, features, None, record["ratio"], record["gaze"], outlines)
        except FileError:
            pass  # It is reported when it is examined again.
        except (EOFError, KeyError, TypeError, ValueError) as error:
            raise journal.damaged() from error
    return samples
