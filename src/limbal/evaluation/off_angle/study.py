"""Training each model on some subjects, and matching the others' off-angle images against their frontal ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from limbal.analysis.strips import Strip
from limbal.errors import LimbalError
from limbal.evaluation.metrics import FAILED, Curve
from limbal.evaluation.off_angle.cache import Stored, cached
from limbal.evaluation.off_angle.plan import ABLATION, BATCH_SIZE, MODELLED, Plan, Split
from limbal.evaluation.off_angle.shots import Shot, Sitting, unwrap_all
from limbal.io.manifests import Entry
from limbal.jobs.progress import tracked
from limbal.recognition import gabor, hamming
from limbal.recognition.frontalizer import Frontalizer
from limbal.recognition.matchers import GaborMatcher
from limbal.training.frontalizer import FrontalizerRecipe
from limbal.training.loop import train
from limbal.training.strip_pairs import FixedPairs, Pair, paired


@dataclass(frozen=True, eq=False)
class Trial:
    """The distances (probes, references) among one set of test subjects at one angle, by each method."""

    probes: list[Entry]
    references: list[Entry]
    distances: dict[str, np.ndarray]

    def curve(self, method: str, subject: str | None = None) -> Curve:
        """Of all the probes, or of one subject's."""
        rows = [row for row, probe in enumerate(self.probes) if subject in (None, probe.subject)]
        mated = np.array(
            [self.probes[row].identity == other.identity for row in rows for other in self.references], bool
        )
        distances = self.distances[method][rows].ravel()
        return Curve.of(distances[mated], distances[~mated])


@dataclass(frozen=True, eq=False)
class Results:
    plan: Plan
    folds: dict[int, list[Trial]]  # by angle
    ablation: dict[str, Trial]
    example: list[Strip]  # figure 3: frontal, off-angle and generated, if a test subject has a pair
    failures: list[str]


def run_study(plan: Plan, cache: Path, *, device: str = "cpu", workers: int | None = None) -> Results:
    """Whatever `cache` holds already is not done again."""
    sittings, failures = unwrap_all(plan, cache / "strips", workers)
    study = _Study(plan, sittings, cache, device)
    folds: dict[int, list[Trial]] = {angle: [] for angle in plan.angles}
    for angle, fold in tracked([(angle, fold) for angle in folds for fold in range(len(plan.folds))], "Folds"):
        folds[angle].append(study.trial(f"fold{fold + 1}{angle:+d}", plan.folds[fold], angle, plan.losses))
    ablation = {
        label: study.trial("+".join(losses), plan.ablation, plan.focus, losses)
        for label, losses in tracked(ABLATION.items(), "Losses")
    }
    return Results(plan, folds, ablation, study.example(f"fold1{plan.focus:+d}", plan.folds[0]), failures)


@dataclass(frozen=True)
class _Study:
    plan: Plan
    sittings: dict[tuple[str, int], Sitting]
    cache: Path
    device: str

    def trial(self, name: str, split: Split, angle: int, losses: Sequence[str]) -> Trial:
        probes, references = (
            [entry for sitting in self._of(split.test, at) for entry in sitting.entries] for at in (angle, 0)
        )

        def score() -> Stored:
            model = self._model(name, split, angle, losses) if angle in MODELLED else None
            turned, frontal = self._shots(split.test, angle), self._shots(split.test, 0)
            columns = [references.index(shot.entry) for shot in frontal]
            tables = {}
            for method, distances in _methods(frontal, model).items():
                table = np.full((len(probes), len(references)), FAILED, np.float32)
                for shot in turned if frontal else []:
                    table[probes.index(shot.entry), columns] = distances(shot)
                tables[method] = torch.from_numpy(table)
            return tables, {}

        tables, _ = cached(self.cache / "distances" / f"{name}.safetensors", score)
        return Trial(probes, references, {method: table.numpy() for method, table in tables.items()})

    def example(self, name: str, split: Split) -> list[Strip]:
        if not (pairs := self._pairs(split.test, self.plan.focus)):
            return []
        off_angle, cues, frontal = (tensor.float() for tensor in pairs[0].tensors())
        model = self._model(name, split, self.plan.focus, self.plan.losses)
        return [Strip(*frontal), Strip(*off_angle), model.convert(Strip(*off_angle), cues)]

    def _model(self, name: str, split: Split, angle: int, losses: Sequence[str]) -> Frontalizer:
        plan, path = self.plan, self.cache / "models" / f"{name}.safetensors"
        if not path.exists():
            if not (pairs := self._pairs(split.train, angle)):
                raise LimbalError(f"{name}: no training image at {angle}° matches a frontal image of the same eye")
            recipe = FrontalizerRecipe(FixedPairs(pairs), plan.architecture, losses, plan.steps, BATCH_SIZE, plan.seed)
            train(recipe, path, device=self.device, bfloat16=plan.bfloat16)
        return Frontalizer(path)

    def _pairs(self, subjects: Sequence[str], angle: int) -> list[Pair]:
        pairs: list[Pair] = []
        for subject in subjects:
            both = self._shots([subject], angle), self._shots([subject], 0)
            for eye in sorted({shot.entry.eye for shot in both[0]}):
                pairs += paired(*([shot.view for shot in shots if shot.entry.eye == eye] for shots in both))
        return pairs

    def _shots(self, subjects: Sequence[str], angle: int) -> list[Shot]:
        return [shot for sitting in self._of(subjects, angle) for shot in sitting.shots()]

    def _of(self, subjects: Sequence[str], angle: int) -> list[Sitting]:
        return [self.sittings[subject, angle] for subject in subjects if (subject, angle) in self.sittings]


def _methods(references: list[Shot], model: Frontalizer | None) -> dict[str, Callable[[Shot], np.ndarray]]:
    """For each method, a probe's distances to the references. All but the default recogniser's are eq. 13."""
    names = "elliptical", "perspective", "ray-traced"
    codes = {name: np.array([shot.codes[name] for shot in references]) for name in names}

    def unwrapped(name: str, probe: Shot) -> np.ndarray:
        return hamming.search(probe.codes[name], codes[name], plain=True)[0]

    def generated(model: Frontalizer, probe: Shot) -> np.ndarray:
        strip = model.convert(Strip(*probe.view.strip.float()), probe.view.cues.float())
        return hamming.search(gabor.encode(strip), codes["elliptical"], plain=True)[0]

    def default(probe: Shot) -> np.ndarray:
        variants = probe.view.codes
        return GaborMatcher().distances(variants if len(variants) > 1 else variants[0], codes["ray-traced"])[0]

    methods: dict[str, Callable[[Shot], np.ndarray]] = {name: partial(unwrapped, name) for name in names}
    return methods | {"default": default} | ({"pix2pix": partial(generated, model)} if model else {})
