"""`generate`: new identities, with several captures of each."""

import math
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import shake_256
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from limbal.analysis.examination import Examination, examine
from limbal.analysis.resampling import to_tensor
from limbal.datasets.captures import FRONTAL, LABELS, Capture, DecodedEye, Decoders, ModelEye, Pose
from limbal.datasets.folder import Part, SetFolder, Summary
from limbal.datasets.register import Register
from limbal.datasets.resuming import as_begun
from limbal.datasets.sources import check_counts
from limbal.datasets.variation import Values, Variation
from limbal.editing.choices import Turn, check_turn
from limbal.editing.gate import check_quality
from limbal.errors import LimbalError, NoIrisError, QualityError
from limbal.eye.looks import DEFAULT_LOOK, look_named
from limbal.io.digests import file_digest, short_digest
from limbal.io.notes import synthetic_note
from limbal.jobs.journal import described, settings_in
from limbal.jobs.parallel import Runner
from limbal.jobs.progress import tracked
from limbal.recognition.gallery import Gallery
from limbal.recognition.recogniser import Recogniser
from limbal.recognition.templates import Template

SEEDS = 1_000_000  # the eyes that each of a set's seeds has to itself
DRAWS = 6  # of a capture, before its identity is given up
PATIENCE = 100  # seeds in a row that may be skipped
TURNED = 10.0  # degrees, from which a gaze may spoil an image's quality
CAPTURE_COST = 0.08  # CPU-seconds
AVOIDED = "matches an eye in the gallery to avoid"  # Neither that eye nor the seed is named, since sets are passed on.


def generate(
    output: str | Path,
    *,
    identities: int = 100,
    samples: int = 10,
    seed: int = 0,
    gaze: Values = 0.0,
    gaze_vertical: Values = 0.0,
    turn: Turn = "camera",
    look: str | None = None,
    decoder: Decoders | None = None,
    gate: bool = True,
    masks: bool = True,
    avoid: str | Path | None = None,
    recogniser: Recogniser | None = None,
    runner: Runner | None = None,
    force: bool = False,
) -> Summary:
    """Write new identities that do not match one another, with `manifest.csv` and `skipped.csv`.

    Each has `samples` captures at each gaze of a grid, or across a range. They come from the eye model with a camera
    `look`, unless a function from a seed to its `decoder` is given. An eye that fails the quality `gate`, or matches
    one in the gallery file to `avoid`, gives way to the next. With a gallery, only its holder can tell their order.
    The same call carries on from where it stopped.
    """
    check_counts(seed, identities=identities, samples=samples)
    if identities > SEEDS:
        raise LimbalError(f"expected at most {SEEDS:,} identities, got {identities:,}; another seed gives as many more")
    check_turn(turn)
    if decoder and look:
        raise LimbalError("a look is for the eye model, not for another decoder")
    look_named(look := look or DEFAULT_LOOK)
    recogniser, poses = recogniser or Recogniser(), Variation.of({"gaze": gaze, "gaze_vertical": gaze_vertical})
    gallery, secret = (Gallery(avoid, recogniser), file_digest(Path(avoid))) if avoid else (None, None)
    earlier = {} if force else settings_in(output)
    recogniser = as_begun(recogniser, earlier) if gallery is None else gallery.recogniser
    task = _Task(poses, samples, turn == "camera", look, decoder, gate, masks, recogniser)
    settings = {"command": "generate", "identities": identities, "samples": samples, "seed": seed, **poses.settings}
    settings |= {"turn": turn, "look": look, "decoder": _fingerprint(decoder) if decoder else "eye"}
    settings |= {"gate": gate, "masks": masks, "avoid": secret and secret[:12]}
    settings |= {"matcher": recogniser.matcher.settings, "segmenter": described(recogniser.segmenter)}
    if not earlier or "unwrapper" in earlier:  # A job of release 0.1 recorded neither, and took its seeds in order.
        settings |= {"unwrapper": recogniser.pipeline.unwrapper, "shuffled": bool(secret)}
    seeds = seeds_of(seed, secret if settings.get("shuffled") else None)
    columns = ["path", "subject", "eye", *["mask"] * masks, "labels", *LABELS]
    with SetFolder(Path(output), settings, columns, "skipped.csv", ["seed", "error"], force) as folder:
        job = _Job(task, seeds, identities, folder, gallery, runner or Runner())
        job.take_up()
        for _ in tracked(job.new_identities(), "Generating", identities - len(job.register)):
            pass
        return folder.finish(lambda miss: f"{miss.get('seed', 'a seed')}: {miss['error']}")


def seeds_of(seed: int, secret: str | None = None) -> Sequence[int]:
    """The eyes of a set's seed, in order or as shuffled by a secret.

    Anyone can draw the eye of a seed. So a gap in a known order would give away an eye that was avoided, however the
    subjects were named.
    """
    if secret is None:
        return range(seed * SEEDS, (seed + 1) * SEEDS)
    ranks = np.frombuffer(shake_256(f"{secret} {seed}".encode()).digest(8 * SEEDS), "<u8")
    return [seed * SEEDS + number for number in ranks.argsort(kind="stable").tolist()]


@dataclass(frozen=True)
class _Task:
    """Makes the captures of one seed, and the features of its first, which is frontal."""

    poses: Variation
    samples: int
    moved: bool
    look: str
    decoders: Decoders | None
    gate: bool
    masks: bool
    recogniser: Recogniser

    @property
    def count(self) -> int:
        return self.samples * self.poses.points

    @torch.no_grad()
    def __call__(self, seed: int) -> tuple[Part, np.ndarray]:
        eye = (
            DecodedEye(seed, self.moved, self.decoders, self.recogniser.segmenter)
            if self.decoders
            else ModelEye(seed, self.moved, self.look)
        )
        first, part, rng = self._passing(eye, [0], FRONTAL), Part(), np.random.default_rng([0, seed, 2])
        drawn = (self.poses.targets(rng, number // self.samples, {}) for number in range(self.count))
        poses = [(pose["gaze"], pose["gaze_vertical"]) for pose in drawn]
        place_of_first = poses.index(FRONTAL) if FRONTAL in poses else None
        for place, pose in enumerate(poses):
            numbers = range(1 + place, 1 + DRAWS * self.count, self.count)
            capture, seen = first if place == place_of_first else self._passing(eye, numbers, pose)
            pictures = {"path": capture.image} | ({"mask": capture.mask(seen.found)} if self.masks else {})
            row = {"subject": str(seed), "eye": "", "labels": "exact" if capture.truth else "estimated"}
            name = f"{seed}/{place:0{len(str(self.count - 1))}}"
            part.add(name, pictures, synthetic_note(seed), row | capture.labels(seen.found))
        return part, self.recogniser.encode(first[1])

    def _passing(self, eye: ModelEye | DecodedEye, numbers: Sequence[int], pose: Pose) -> tuple[Capture, Examination]:
        """The first of these captures that shows an iris and passes the gate."""
        for number in numbers:
            capture = eye.capture(number, pose)
            image = to_tensor(capture.image)
            try:
                seen = examine(image, self.recogniser.segmenter)
                if self.gate:
                    check_quality(image, seen.found, turned=math.hypot(*pose) >= TURNED)
                return capture, seen
            except (NoIrisError, QualityError) as error:
                reason = str(error)
        raise LimbalError(reason if pose == FRONTAL else f"at a gaze of {pose[0]:g}° and {pose[1]:g}°: {reason}")


class _Job:
    """Takes seeds in order, and keeps each that matches nothing. So the set does not depend on who made what when."""

    def __init__(
        self,
        task: _Task,
        seeds: Sequence[int],
        identities: int,
        folder: SetFolder,
        avoid: Gallery | None,
        runner: Runner,
    ) -> None:
        self.task, self.seeds, self.identities = task, seeds, identities
        self.folder, self.avoid, self.runner = folder, avoid, runner
        self.register, self.tried = Register(task.recogniser.matcher, identities), 0

    def take_up(self) -> None:
        """Remember the identities of earlier runs, and make again any of their files that have gone."""
        matcher, lost = self.register.matcher, []
        for record in self.folder.records():
            self.tried += 1
            if record["rows"]:
                features = np.frombuffer(b64decode(record["features"]), matcher.dtype).reshape(record["shape"])
                self.register.add(record["rows"][0]["subject"], features.copy())
                lost += [] if self.folder.is_whole(record) else [record]
        for record, (seed, made) in zip(lost, self._made([self.seeds[each["item"]] for each in lost]), strict=True):
            if isinstance(made, LimbalError):
                raise LimbalError(f"seed {seed} cannot be made again: {made}; use --force to start again")
            self.folder.restore(record, made[0])

    def new_identities(self) -> Iterator[int]:
        """Yield the seed of each as it is written."""
        skipped, patience = 0, PATIENCE + len(self.avoid or ())
        while seeds := self.seeds[self.tried : self.tried + self.identities - len(self.register)]:
            for seed, made in self._made(seeds):
                item, self.tried = self.tried, self.tried + 1
                reason = str(made) if isinstance(made, LimbalError) else self._clash(made[1])
                if reason is None and not isinstance(made, LimbalError):
                    self._keep(item, *made)
                    self.register.add(str(seed), made[1])
                    skipped = 0
                    yield seed
                    continue
                miss = {"error": reason} if reason == AVOIDED else {"seed": seed, "error": reason}
                self.folder.add(item, Part(misses=[miss]))
                if (skipped := skipped + 1) >= patience:
                    raise LimbalError(f"gave up after skipping {skipped} seeds in a row; the last: {reason}")
        if len(self.register) < self.identities:
            raise LimbalError(f"this seed's {SEEDS:,} eyes gave only {len(self.register):,} identities")

    def _made(self, seeds: Sequence[int]) -> Iterator[tuple[int, tuple[Part, np.ndarray] | LimbalError]]:
        return zip(seeds, self.runner.each(self.task, seeds, CAPTURE_COST * self.task.count), strict=True)

    def _clash(self, features: np.ndarray) -> str | None:
        if self.avoid is not None and self.avoid.identify(Template(self.register.matcher.settings, features)).match:
            return AVOIDED
        return (name := self.register.match(features)) and f"matches subject {name}"

    def _keep(self, item: int, part: Part, features: np.ndarray) -> None:
        text = b64encode(features.tobytes()).decode()
        self.folder.add(item, part, features=text, shape=features.shape)


@torch.no_grad()
def _fingerprint(decoders: Decoders) -> str:
    """Tells decoders apart by one image, so coarsely that another machine's rounding does not count."""
    decoder = decoders(0)
    greys = F.adaptive_avg_pool2d(decoder(decoder.start).double()[None], (3, 4))
    return short_digest((2550 * greys).round().int().numpy().tobytes())
