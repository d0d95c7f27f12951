"""All the captures of one of `generate`'s subjects: each eye, session, camera and gaze."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from numpy.random import Generator

from limbal.analysis.examination import Examination, examine
from limbal.datasets.captures import FRONTAL, Capture, DecodedEye, Decoders, ModelEye, Shot
from limbal.datasets.folder import Part
from limbal.datasets.variation import Variation
from limbal.editing.gate import check_quality
from limbal.errors import LimbalError, NoIrisError, QualityError
from limbal.eye.sessions import HARDSHIPS
from limbal.io.notes import synthetic_note
from limbal.recognition.recogniser import Recogniser

DRAWS = 6  # of a capture, before its subject is given up
TURNED = 10.0  # degrees, from which a gaze may spoil an image's quality

Subject = tuple[Part, list[np.ndarray]]  # its files and rows, and the features of each eye's first capture


@dataclass(frozen=True)
class Protocol:
    """What is captured of each subject. Called with a seed, it makes that."""

    poses: Variation
    samples: int
    sessions: int
    looks: Sequence[str]
    hard: float
    eyes: int
    moved: bool
    decoders: Decoders | None
    gate: bool
    masks: bool
    recogniser: Recogniser

    @property
    def count(self) -> int:
        """The captures of each eye."""
        return self.sessions * len(self.looks) * self.poses.points * self.samples

    @torch.no_grad()
    def __call__(self, seed: int) -> Subject:
        part, rng, templates = Part(), np.random.default_rng([0, seed, 2]), []
        for is_other in (False, True)[: self.eyes]:
            eye = (
                DecodedEye(seed, self.moved, self.decoders, self.recogniser.segmenter)
                if self.decoders
                else ModelEye(seed, self.moved, is_other)
            )
            templates.append(self.recogniser.template_of_examined(self._add(part, eye, self._shots(rng))))
        if len(templates) > 1 and self.recogniser.compare(*templates).match:
            raise LimbalError("its two eyes match")
        return part, [template.features for template in templates]

    def _shots(self, rng: Generator) -> list[Shot]:
        shots = []
        for session, look, number in product(range(self.sessions), self.looks, range(self.poses.points * self.samples)):
            pose = self.poses.targets(rng, number // self.samples, {})
            shots.append(Shot((pose["gaze"], pose["gaze_vertical"]), session, look))
        for place in rng.permutation(len(shots))[: int(self.hard * len(shots) + rng.random())]:
            shots[place] = replace(shots[place], hardship=str(rng.choice(list(HARDSHIPS))))
        return shots

    def _add(self, part: Part, eye: ModelEye | DecodedEye, shots: list[Shot]) -> Examination:
        """Add an eye's captures, and return its first. That is an ordinary frontal one, even if the set has none."""
        ordinary = Shot(FRONTAL, 0, self.looks[0])
        first, seen = self._passing(eye, [0], ordinary)
        place_of_first = shots.index(ordinary) if ordinary in shots else None
        for place, shot in enumerate(shots):
            numbers = range(1 + place, 1 + DRAWS * self.count, self.count)
            if shot.hardship:  # Its labels are exact, so it is kept whatever Limbal would make of it.
                capture = eye.capture(numbers[0], shot)
            else:
                capture = first if place == place_of_first else self._passing(eye, numbers, shot)[0]
            pictures = {"path": capture.image} | ({"mask": capture.mask()} if self.masks else {})
            row = {"subject": str(eye.seed), "eye": eye.side, "session": str(shot.session + 1)}
            row |= {"camera": shot.look, "hard": shot.hardship, "labels": "exact" if capture.truth else "estimated"}
            name = f"{eye.seed}/{f'{eye.side}/' * (self.eyes > 1)}{place:0{len(str(self.count - 1))}}"
            part.add(name, pictures, synthetic_note(eye.seed), row | capture.labels())
        return seen

    def _passing(self, eye: ModelEye | DecodedEye, numbers: Sequence[int], shot: Shot) -> tuple[Capture, Examination]:
        """The first of these captures that shows an iris and passes the gate."""
        for number in numbers:
            capture = eye.capture(number, shot)
            try:
                seen = examine(capture.image, self.recogniser.segmenter)
                if self.gate:
                    is_hidden = math.hypot(*shot.pose) >= TURNED or shot.session > 0
                    check_quality(seen.original, seen.found, partly_hidden=is_hidden)
                return replace(capture, found=seen.found), seen
            except (NoIrisError, QualityError) as error:
                reason = str(error)
        where = "" if shot.pose == FRONTAL else "at a gaze of {:g}° and {:g}°: ".format(*shot.pose)
        raise LimbalError(where + reason)
