"""Comparing pairs of images with an external matcher. A journal keeps the scores as they come."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from limbal.errors import FileError, LimbalError
from limbal.evaluation.external.matcher import ImageMatcher
from limbal.evaluation.external.process import CallError, MatcherProcess
from limbal.evaluation.external.templates import Packed
from limbal.evaluation.pairing import Pairing
from limbal.evaluation.scores import Scores, System, as_distances, grouped
from limbal.io.digests import file_digest
from limbal.jobs.journal import Journal
from limbal.jobs.local import ONE_THREAD
from limbal.jobs.progress import tracked

BLOCK = 64  # references to a row: few enough that a stopped job loses little, and that they stay in the worker's cache

T = TypeVar("T")


def score_images(pairing: Pairing, matcher: ImageMatcher, workers: int = 1, journal: Journal | None = None) -> Scores:
    """Run the matcher in `workers` processes. Failures of images and of single pairs are counted, not raised."""
    pairs, left_out = pairing.pairs()
    job = _Job(matcher, [sample.entry.path for sample in pairing.samples], workers, journal)
    try:
        scores = job.run(pairs)
    finally:
        job.close()
    has_failed = np.array([path in job.failures for path in job.paths])
    usable = ~(has_failed[pairs["probe"]] | has_failed[pairs["reference"]])
    scores[~usable] = np.nan
    errors = Counter(reason for place, reason in sorted(job.errors.items()) if usable[place])
    if np.isnan(scores).all():
        reasons = errors + Counter(job.failures.values())
        raise LimbalError(f"{matcher.label}: every comparison failed: {reasons.most_common(1)[0][0]}")
    pairs["distance"], scale = as_distances(scores, matcher.similarity or job.gives_similarities)
    samples = [replace(sample, failure=job.failures.get(sample.entry.path)) for sample in pairing.samples]
    system = System(matcher.label, scale, is_external=True, errors=errors.most_common())
    return Scores.of(system, pairing.protocol, samples, pairs, left_out)


def check_matcher(matcher: ImageMatcher) -> None:
    """Raise the error that loading it would, so that a job can fail before its other work."""
    process = MatcherProcess(matcher, {})
    try:
        process.start()
    finally:
        process.close()


class _Job:
    """The key of a record in the journal is a digest of the matcher's code and of the files that it was given."""

    def __init__(self, matcher: ImageMatcher, paths: list[Path], workers: int, journal: Journal | None) -> None:
        self.paths, self.journal, self.threads = paths, journal, ThreadPoolExecutor(workers)
        self.processes = [MatcherProcess(matcher, ONE_THREAD if workers > 1 else {}) for _ in range(workers)]
        self.idle: SimpleQueue[MatcherProcess] = SimpleQueue()
        for process in self.processes:
            self.idle.put(process)
        self.templates: dict[Path, Packed] = {}
        self.failures: dict[Path, str] = {}
        self.errors: dict[int, str] = {}  # by the places of pairs
        self.tested: set[Path] = set()

    def run(self, pairs: np.ndarray) -> np.ndarray:
        """The score of each pair, and NaN for one that failed. What failed in an earlier run is tried again."""
        has_templates, self.gives_similarities, code = self.processes[0].start()
        self.code = sha256(repr(code).encode() + self.processes[0].pickled).digest()
        self.files = {path: _fingerprint(path) for path in self.paths}
        self.pairs, self.scores = pairs, np.full(len(pairs), np.nan)
        blocks = (pairs["reference"] // BLOCK).astype(np.int64)
        rows = {f"{row[0]} {self._key(self._paths(row))}": row for row in grouped(blocks << 32 | pairs["probe"])}
        keys = {self._key([path]): path for path in self.files}
        self._recall(rows, keys)
        rows = {key: row for key, row in rows.items() if np.isnan(self.scores[row]).any()}
        if has_templates:
            needed = {path for row in rows.values() for path in self._paths(row)} - self.templates.keys()
            for key, path in self._done(
                self._encode, {key: path for key, path in keys.items() if path in needed}, "Encoding"
            ):
                if self.journal is not None and path in self.templates and self.templates[path].is_plain:
                    self.journal.add({"key": key, "template": self.templates[path].record()})
        for key, row in self._done(self._compare, rows, "Matching"):
            if self.journal is not None and not np.isnan(self.scores[row]).all():
                self.journal.add({"key": key, "scores": self.scores[row].tolist()})
        return self.scores

    def close(self) -> None:
        for process in self.processes:
            process.close()
        self.threads.shutdown(cancel_futures=True)

    def _recall(self, rows: dict[str, np.ndarray], paths: dict[str, Path]) -> None:
        if self.journal is None:
            return
        try:
            for record in self.journal:
                if (key := record.get("key", "")) in rows:
                    self.scores[rows[key]] = np.array(record["scores"], float)
                elif key in paths:
                    self.templates[paths[key]] = Packed.of_record(record["template"])
        except (EOFError, KeyError, TypeError, ValueError) as error:
            raise self.journal.damaged() from error

    def _done(
        self, work: Callable[[MatcherProcess, T], None], items: dict[str, T], what: str
    ) -> Iterator[tuple[str, T]]:
        """Each item, once an idle process has done its work."""

        def run(key: str) -> tuple[str, T]:
            process = self.idle.get()
            try:
                work(process, items[key])
            finally:
                self.idle.put(process)
            return key, items[key]

        return tracked(self.threads.map(run, items), what, len(items))

    def _encode(self, process: MatcherProcess, path: Path) -> None:
        try:
            (self.templates[path],) = process.each("template", [(path,)])
        except CallError as error:
            self.failures[path] = str(error)

    def _compare(self, process: MatcherProcess, row: np.ndarray) -> None:
        probe, *references = self._paths(row)
        left = {
            place: path for place, path in zip(row.tolist(), references, strict=True) if np.isnan(self.scores[place])
        }
        while probe not in self.failures and (
            left := {p: path for p, path in left.items() if path not in self.failures}
        ):
            try:
                for score in process.each("score", [self._call(probe, path) for path in left.values()]):
                    del left[place := next(iter(left))]
                    self.scores[place] = score
            except CallError as error:
                self.errors[place := next(iter(left))] = str(error)
                for path in (probe, left.pop(place)):
                    self._test(process, path)

    def _test(self, process: MatcherProcess, path: Path) -> None:
        """An image that fails against itself too is to blame, and is not tried in its other pairs."""
        if path not in self.tested:
            self.tested.add(path)
            try:
                list(process.each("score", [self._call(path, path)]))
            except CallError as error:
                self.failures[path] = str(error)

    def _call(self, *paths: Path) -> tuple[Any, ...]:
        return tuple(self.templates.get(path, path) for path in paths)

    def _paths(self, row: np.ndarray) -> list[Path]:
        """The probe, then the references."""
        return [self.paths[index] for index in (self.pairs["probe"][row[0]], *self.pairs["reference"][row].tolist())]

    def _key(self, paths: Sequence[Path]) -> str:
        return sha256(b"".join([self.code, *map(self.files.__getitem__, paths)])).hexdigest()


def _fingerprint(path: Path) -> bytes:
    with suppress(FileError):  # It fails when it is read.
        return os.fsencode(path.absolute()) + file_digest(path).encode()
    return os.fsencode(path.absolute())
