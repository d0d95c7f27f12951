"""`generate`: new identities, with several captures of each."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from hashlib import shake_256
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from limbal.datasets.captures import LABELS, Decoders
from limbal.datasets.folder import Part, SetFolder, Summary
from limbal.datasets.register import Register
from limbal.datasets.resuming import as_begun
from limbal.datasets.sources import check_counts
from limbal.datasets.subjects import Protocol, Subject
from limbal.datasets.variation import Values, Variation
from limbal.editing.choices import Turn, check_turn
from limbal.errors import LimbalError
from limbal.eye.looks import DEFAULT_LOOK, look_named
from limbal.io.digests import file_digest, short_digest
from limbal.jobs.journal import described, settings_in
from limbal.jobs.parallel import Runner
from limbal.jobs.progress import tracked
from limbal.recognition.gallery import Gallery
from limbal.recognition.recogniser import Recogniser
from limbal.recognition.templates import Template

SEEDS = 1_000_000  # the eyes that each of a set's seeds has to itself
USUAL_COUNT = 100
PATIENCE = 100  # seeds in a row that may be skipped
CAPTURE_COST = 0.08  # CPU-seconds
AVOIDED = "matches an eye in the gallery to avoid"  # Neither that eye nor the seed is named, since sets are passed on.


def generate(
    output: str | Path,
    *,
    identities: int | None = None,
    people: int | None = None,
    samples: int = 10,
    sessions: int = 1,
    hard: float = 0.0,
    seed: int = 0,
    gaze: Values = 0.0,
    gaze_vertical: Values = 0.0,
    turn: Turn = "camera",
    look: str | Sequence[str] | None = None,
    decoder: Decoders | None = None,
    gate: bool = True,
    masks: bool = True,
    avoid: str | Path | None = None,
    recogniser: Recogniser | None = None,
    runner: Runner | None = None,
    force: bool = False,
) -> Summary:
    """Write new eyes that do not match one another, with `manifest.csv` and `skipped.csv`.

    The same call carries on from where it stopped.

    Args:
        output: The folder to write.
        identities: The number of eyes, each of another subject. By default there are 100.
        people: In place of that, a number of subjects with a left and a right eye each.
        samples: Captures of each eye in each session, by each camera and at each gaze of a grid.
        sessions: Days, between which light, lashes, lids and the eye's place change.
        hard: The share of captures, from 0 to 1, that have a squint, glare, blur or the like.
        seed: Sets with different seeds share no eye.
        gaze, gaze_vertical: Degrees: a number, a range ("-30:30"), a grid ("-50:50:10") or a list.
        turn: What moves to change the gaze: "camera" or "eye".
        look: The eye model's camera, or several: "twin", "ring", "single" or "dim".
        decoder: In place of the eye model, a function from a seed to its `Decoder`.
        gate: Whether to skip what fails the quality checks.
        masks: Whether to write a mask of each visible iris.
        avoid: A gallery file, whose eyes none may match. Only its holder can then tell the order of the seeds.
        recogniser: Other stages than the defaults.
        runner: Where to run.
        force: Whether to start again, in place of what the folder holds.
    """
    if identities is not None and people is not None:
        raise LimbalError("give a number of identities or of people, not both")
    counts = {"identities": USUAL_COUNT if identities is None else identities} if people is None else {"people": people}
    ((kind, subjects),) = counts.items()
    check_counts(seed, **counts, samples=samples, sessions=sessions)
    if subjects > SEEDS:
        raise LimbalError(f"expected at most {SEEDS:,} {kind}, got {subjects:,}; another seed gives as many more")
    if not 0 <= hard <= 1:
        raise LimbalError(f"expected the share of hard captures from 0 to 1, got {hard}")
    check_turn(turn)
    if decoder and (look or people or hard or sessions > 1):
        raise LimbalError("a look, people, sessions and hard captures are for the eye model, not for another decoder")
    looks = list(dict.fromkeys(look.split(",") if look and isinstance(look, str) else look or [DEFAULT_LOOK]))
    for name in looks:
        look_named(name)
    recogniser, poses = recogniser or Recogniser(), Variation.of({"gaze": gaze, "gaze_vertical": gaze_vertical})
    gallery, secret = (Gallery(avoid, recogniser), file_digest(Path(avoid))) if avoid else (None, None)
    earlier = {} if force else settings_in(output)
    recogniser = as_begun(recogniser, earlier) if gallery is None else gallery.recogniser
    is_current = not earlier or "unwrapper" in earlier  # A job of release 0.1 recorded neither, and shuffled no seeds.
    eyes, moved = 2 if people else 1, turn == "camera"
    protocol = Protocol(poses, samples, sessions, looks, hard, eyes, moved, decoder, gate, masks, recogniser)
    settings: dict[str, Any] = {"command": "generate", **counts, "samples": samples, "seed": seed, **poses.settings}
    settings |= {"turn": turn, "look": ",".join(looks), "decoder": _fingerprint(decoder) if decoder else "eye"}
    settings |= {"gate": gate, "masks": masks, "avoid": secret and secret[:12]}
    settings |= {"matcher": recogniser.matcher.settings, "segmenter": described(recogniser.segmenter)}
    settings |= {"unwrapper": recogniser.pipeline.unwrapper, "shuffled": bool(secret)} if is_current else {}
    settings |= {"sessions": sessions, "hard": hard} if sessions > 1 or hard else {}
    seeds = seeds_of(seed, secret if settings.get("shuffled") else None)
    columns = ["path", "subject", "eye", *["session"] * (sessions > 1), *["camera"] * (len(looks) > 1)]
    columns += [*["hard"] * bool(hard), *["mask"] * masks, "labels", *LABELS]
    with SetFolder(Path(output), settings, columns, "skipped.csv", ["seed", "error"], force) as folder:
        job = _Job(protocol, seeds, subjects, folder, gallery, runner or Runner())
        job.take_up()
        for _ in tracked(job.new_subjects(), "Generating", job.wanted):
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


class _Job:
    """Takes seeds in order, and keeps each that matches nothing. So the set does not depend on who made what when."""

    def __init__(
        self,
        protocol: Protocol,
        seeds: Sequence[int],
        subjects: int,
        folder: SetFolder,
        avoid: Gallery | None,
        runner: Runner,
    ) -> None:
        self.protocol, self.seeds, self.subjects = protocol, seeds, subjects
        self.folder, self.avoid, self.runner = folder, avoid, runner
        self.register, self.tried = Register(protocol.recogniser.matcher, subjects * protocol.eyes), 0

    @property
    def wanted(self) -> int:
        return self.subjects - len(self.register) // self.protocol.eyes

    def take_up(self) -> None:
        """Remember the eyes of earlier runs, and make again any of their files that have gone."""
        matcher, lost = self.register.matcher, []
        for record in self.folder.records():
            self.tried += 1
            if record["rows"]:
                for eye in record, *record.get("other_eyes", ()):
                    features = np.frombuffer(b64decode(eye["features"]), matcher.dtype).reshape(eye["shape"])
                    self.register.add(record["rows"][0]["subject"], features.copy())
                lost += [] if self.folder.is_whole(record) else [record]
        for record, (seed, made) in zip(lost, self._made([self.seeds[each["item"]] for each in lost]), strict=True):
            if isinstance(made, LimbalError):
                raise LimbalError(f"seed {seed} cannot be made again: {made}; use --force to start again")
            self.folder.restore(record, made[0])

    def new_subjects(self) -> Iterator[int]:
        """Yield the seed of each as it is written."""
        skipped, patience = 0, PATIENCE + len(self.avoid or ())
        while seeds := self.seeds[self.tried : self.tried + self.wanted]:
            for seed, made in self._made(seeds):
                item, self.tried = self.tried, self.tried + 1
                reason = str(made) if isinstance(made, LimbalError) else self._clash(made[1])
                if reason is None and not isinstance(made, LimbalError):
                    self._keep(item, seed, *made)
                    skipped = 0
                    yield seed
                    continue
                miss = {"error": reason} if reason == AVOIDED else {"seed": seed, "error": reason}
                self.folder.add(item, Part(misses=[miss]))
                if (skipped := skipped + 1) >= patience:
                    raise LimbalError(f"gave up after skipping {skipped} seeds in a row; the last: {reason}")
        if self.wanted:
            raise LimbalError(f"this seed's {SEEDS:,} eyes gave only {len(self.register):,} identities")

    def _made(self, seeds: Sequence[int]) -> Iterator[tuple[int, Subject | LimbalError]]:
        cost = CAPTURE_COST * self.protocol.count * self.protocol.eyes
        return zip(seeds, self.runner.each(self.protocol, seeds, cost), strict=True)

    def _clash(self, eyes: list[np.ndarray]) -> str | None:
        templates = (Template(self.register.matcher.settings, features) for features in eyes)
        if self.avoid is not None and any(self.avoid.identify(template).match for template in templates):
            return AVOIDED
        return next((f"matches subject {name}" for name in map(self.register.match, eyes) if name), None)

    def _keep(self, item: int, seed: int, part: Part, eyes: list[np.ndarray]) -> None:
        first, *others = ({"features": b64encode(each.tobytes()).decode(), "shape": each.shape} for each in eyes)
        self.folder.add(item, part, **first, other_eyes=others)
        for features in eyes:
            self.register.add(str(seed), features)


@torch.no_grad()
def _fingerprint(decoders: Decoders) -> str:
    """Tells decoders apart by one image, so coarsely that another machine's rounding does not count."""
    decoder = decoders(0)
    greys = F.adaptive_avg_pool2d(decoder(decoder.start).double()[None], (3, 4))
    return short_digest((2550 * greys).round().int().numpy().tobytes())
