"""Enrolling irises, and finding whose an iris is."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import attrgetter
from pathlib import Path

import numpy as np

from limbal.analysis.inputs import naming_file
from limbal.errors import FileError, LimbalError, naming
from limbal.io.digests import file_digest
from limbal.io.manifests import Entry
from limbal.jobs.parallel import Runner
from limbal.recognition.gallery_file import GalleryFile, Identity, Label
from limbal.recognition.gallery_snapshot import Snapshot
from limbal.recognition.learned import LearnedMatcher
from limbal.recognition.matchers import likeliest
from limbal.recognition.pipeline import Pipeline
from limbal.recognition.recogniser import Recogniser, Source, read_if_path
from limbal.recognition.searching import search_all
from limbal.recognition.templates import Template, is_template

FUSED_RANKS = 32  # the nearest templates, among which two of one identity count together
COMMIT = 16  # templates that are written at a time, since a commit takes about as long as making one


@dataclass(frozen=True)
class Enrolment:
    added: bool  # false if the identity had this file already
    warning: str | None = None


@dataclass(frozen=True)
class Candidate:
    """An identity, by the nearest of its templates or, if that alone is no match, by its nearest two together."""

    subject: str
    eye: str
    image: str
    distance: float
    rotation: float  # degrees by which the probe is rolled from that image, counter-clockwise
    match: bool
    captures: int = 1  # how many templates gave the distance


@dataclass(frozen=True)
class Identification:
    """The result of one search of a gallery."""

    candidates: tuple[Candidate, ...]  # the nearest first
    threshold: float

    @property
    def match(self) -> Candidate | None:
        """The nearest candidate, if it is under the threshold."""
        return next((candidate for candidate in self.candidates if candidate.match), None)


class Gallery:
    """Templates and their identities, in one SQLite file that only its owner can read. `create` makes a missing one.

    Its `recogniser` has the stages that the file records. One that is given and differs from them is refused.
    """

    def __init__(self, path: str | Path, recogniser: Recogniser | None = None, *, create: bool = False) -> None:
        recogniser = recogniser or Recogniser()
        self.file = GalleryFile(path, create=recogniser.pipeline if create else None)
        try:
            self.recogniser = recogniser.matching(self.file.pipeline, "gallery")
        except LimbalError as error:
            raise FileError(f"{self.file.path}: {error}") from error

    def __len__(self) -> int:
        """The number of templates."""
        return len(self.file)

    def identities(self) -> list[Identity]:
        """Each subject and eye, sorted, with its number of templates."""
        return self.file.identities()

    def remove(self, subject: str, eye: str | None = None) -> int:
        """Erase a subject's templates, or one eye's, and return how many there were."""
        return self.file.remove(subject, eye)

    def enroll(self, source: Source, subject: str, eye: str = "", *, image: str = "") -> bool:
        """Add an image or a template under the name `image`. False means that the identity had it already."""
        label = Label(subject, eye, image)
        if self._is_undecided() and isinstance(given := read_if_path(source), Template):
            self._adopt(given)
        features = self._stored(self._template(source))
        return self.file.add([(label, hashlib.sha256(features).digest(), features)])[0]

    def enroll_files(
        self, entries: Sequence[Entry], runner: Runner | None = None
    ) -> Iterator[tuple[Entry, Enrolment | LimbalError]]:
        """Add each file that its identity lacks, and yield its outcome once it is on disk. Those skipped come first."""
        if self._is_undecided() and (first := first_template(entries)):
            with suppress(LimbalError):  # It is reported in its turn.
                self._adopt(first[1])
        new = []
        for entry in entries:
            try:
                label, digest = _describe(entry)
            except LimbalError as error:
                yield entry, error
                continue
            if self.file.has(label, digest):
                yield entry, Enrolment(added=False)
            else:
                new.append((entry, label, digest))
        templates = self.templates_of_files([entry.path for entry, _, _ in new], runner)
        results = zip(new, templates, strict=True)
        while batch := list(islice(results, COMMIT)):
            rows = [(*job[1:], self._stored(made)) for job, made in batch if isinstance(made, Template)]
            added = iter(self.file.add(rows))
            for (entry, label, digest), made in batch:
                if isinstance(made, LimbalError):
                    yield entry, made
                else:
                    yield entry, Enrolment(True, self.file.clash(label, digest)) if next(added) else Enrolment(False)

    def templates_of_files(
        self, paths: Sequence[Path], runner: Runner | None = None
    ) -> Iterator[Template | LimbalError]:
        """For each file of an image or a template: a template that this gallery takes, or why there is none."""
        return (runner or Runner()).each(partial(_template, self.recogniser, self.file.pipeline), paths)

    def identify(
        self, source: Source, top: int = 1, *, threads: int | None = None, keep: bool = True
    ) -> Identification:
        """The `top` nearest identities to an image or a template, by a search of every template.

        The templates stay in memory for the next search. Without `keep` they do not, which is quicker for just one.
        """
        if top < 1:
            raise LimbalError(f"expected top to be 1 or more, got {top}")
        probe, matcher = self._template(source), self.recogniser.matcher
        with (self.file.snapshot if keep else self.file.stream)(matcher.shape, matcher.dtype) as enrolled:
            distances, rotations = search_all(matcher, probe.features, enrolled.parts, threads)
            if not np.isfinite(distances).all():
                raise self.file.damaged(": some of its features are not finite")
            threshold = matcher.threshold(max(len(distances), 1))
            identities: dict[tuple[str, str], list[int]] = {}
            for rank, index in enumerate(np.argsort(distances)):
                if len(identities) >= top and rank >= FUSED_RANKS:
                    break
                indices = identities.setdefault(enrolled.label(index)[:2], [])
                if rank < FUSED_RANKS or not indices:
                    indices.append(index)
            candidates = []
            for nearest, *others in identities.values():
                distance, captures = float(distances[nearest]), 1
                if others and distance >= threshold:
                    distance, captures = min((distance, 1), (self._fused(enrolled, distances, nearest, others[0]), 2))
                rotation, is_match = float(rotations[nearest]), distance < threshold
                candidates.append(Candidate(*enrolled.label(nearest), distance, rotation, is_match, captures))
        return Identification(tuple(sorted(candidates, key=attrgetter("distance"))[:top]), threshold)

    def _fused(self, enrolled: Snapshot, distances: np.ndarray, *two: int) -> float:
        """The distance by two templates of one identity together, if the matcher can fuse them."""
        if not isinstance(matcher := self.recogniser.matcher, LearnedMatcher):
            return math.inf
        first, second = (np.frombuffer(enrolled.stored(index), matcher.dtype).reshape(matcher.shape) for index in two)
        (between,), _ = matcher.distances(first.copy(), second[None].copy())
        return matcher.fused(float(distances[two[0]]), float(distances[two[1]]), float(between))

    def _is_undecided(self) -> bool:
        """Whether the gallery was made just now and is still empty, so that a template may choose its stages."""
        return self.file.is_new and not len(self)

    def _adopt(self, template: Template) -> None:
        recogniser = self.recogniser.matching(template.pipeline)
        recogniser.template(template)  # A damaged one chooses nothing.
        self.file.record(recogniser.pipeline)
        self.recogniser = recogniser.matching(self.file.pipeline, "gallery")

    def _template(self, source: Source) -> Template:
        return _template(self.recogniser, self.file.pipeline, source)

    def _stored(self, template: Template) -> bytes:
        return likeliest(template.features, self.recogniser.matcher).tobytes()


def first_template(entries: Iterable[Entry]) -> tuple[Path, Template] | None:
    """The first entry that is a template and can be read, whose stages a new gallery takes."""
    for entry in entries:
        with suppress(FileError):
            if is_template(entry.path):
                return entry.path, Template.load(entry.path)
    return None


def _template(recogniser: Recogniser, recorded: Pipeline, source: Source) -> Template:
    given = read_if_path(source)
    with naming_file(source):
        if isinstance(given, Template) and (difference := given.pipeline.difference(recorded)):
            stage, theirs, ours = difference
            raise LimbalError(
                f"a template made with the {stage} {theirs} cannot be used with a gallery made with {ours}; "
                "pass the image in its place, or in Python make it with gallery.recogniser.template(image)"
            )
        return recogniser.template(given)


def _describe(entry: Entry) -> tuple[Label, bytes]:
    """The entry's label and the digest of its file. Content, not a path, tells whether a file is enrolled."""
    with naming(entry.path):
        return Label(entry.subject, entry.eye, entry.key), bytes.fromhex(file_digest(entry.path))
