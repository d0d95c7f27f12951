"""Evaluating recognition: matchers on a data set, the scores that others gave, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from limbal.errors import LimbalError
from limbal.evaluation.data import Data, PairList, listed, read_data
from limbal.evaluation.pairing import Pairing
from limbal.evaluation.results import Result, results_of
from limbal.evaluation.samples import Sample
from limbal.evaluation.score_files import ScoreFile, read_scores
from limbal.evaluation.scores import Scores, check_direction
from limbal.evaluation.scoring import score
from limbal.evaluation.systems import AnyMatcher, as_matchers, check_matchers, run_matchers
from limbal.jobs.journal import Journal
from limbal.jobs.parallel import Runner
from limbal.recognition.matchers import Matcher
from limbal.recognition.recogniser import Recogniser


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """The first system's result, with those of the `others`."""

    others: Sequence[Result] = ()

    @classmethod
    def of(cls, systems: Sequence[Scores]) -> "Evaluation":
        first, *others = results_of(systems)
        return cls(**vars(first), others=others)

    @property
    def systems(self) -> list[Result]:
        return [self, *self.others]

    def _repr_html_(self) -> str:
        from limbal.evaluation.notebook import evaluation_card  # here, since Matplotlib is slow to import

        return evaluation_card(*self.systems)


@dataclass(frozen=True, eq=False)
class Plan:
    """The inputs of an evaluation, read and checked before any matching."""

    pairing: Pairing | None
    matchers: Sequence[AnyMatcher]
    given: Sequence[Scores]  # by score files

    @classmethod
    def of(
        cls,
        data: Data | None,
        probes: Data | None,
        pattern: str | None,
        matchers: Sequence[object],
        pairs: Sequence[str | Path | PairList],
        scores: Sequence[str | Path | ScoreFile],
    ) -> "Plan":
        if data is None and (matchers or probes is not None or pairs or not scores):
            raise LimbalError("expected a data set for the matchers, or only score files")
        if pairs and scores and not matchers:
            raise LimbalError("a list of pairs is for matchers; a score file lists its own")
        whole = None if data is None else read_data(data, probes, pattern, needs_identities=bool(scores) or not pairs)
        files = [file if isinstance(file, ScoreFile) else ScoreFile(file) for file in scores]
        given = [read_scores(file, name, whole, pattern) for file, name in zip(files, _names(files), strict=True)]
        systems = as_matchers(matchers or ([] if scores else [Recogniser()]))
        check_matchers(systems[1:])
        return cls(listed(whole, pairs) if whole and pairs else whole, systems, given)

    def run(self, runner: Runner, journal: Journal | None = None) -> Evaluation:
        systems = []
        for scores in run_matchers(self.pairing, self.matchers, runner, journal) if self.pairing else ():
            if scores.system.is_external:
                check_direction(scores.curve, scores.system.name)
            systems.append(scores)
        return Evaluation.of(_sharing_measurements([*systems, *self.given]))


def evaluate(
    data: Data | None = None,
    probes: Data | None = None,
    *,
    pattern: str | None = None,
    recogniser: Recogniser | None = None,
    matchers: Sequence[object] = (),
    pairs: Sequence[str | Path | PairList] = (),
    scores: Sequence[str | Path | ScoreFile] = (),
    runner: Runner | None = None,
    journal: Journal | None = None,
) -> Evaluation:
    """Match all pairs of `data`, each of `probes` against it, or the `pairs` that files list.

    An image that gives no template is listed in `failures`, and its pairs stay in the rates as non-matches.

    Args:
        data, probes: Each a folder, a manifest or a list of entries. Score files need neither.
        pattern: How a folder's paths give identities.
        recogniser, matchers, scores: The systems, in this order, or with none of them Limbal's default. Each of
            `matchers` is a `Recogniser`, an `ImageMatcher` or what that takes as its source.
        pairs: Lists of the pairs to match, in place of all.
        runner: Where to run.
        journal: Keeps the work as it is done, and gives back that of an earlier run.
    """
    plan = Plan.of(data, probes, pattern, [recogniser, *matchers] if recogniser else matchers, pairs, scores)
    return plan.run(runner or Runner(), journal)


def evaluate_samples(
    references: Sequence[Sample], probes: Sequence[Sample] | None, matcher: Matcher, workers: int | None = None
) -> Evaluation:
    """The same for features that are already made."""
    return Evaluation.of([score(references, probes, matcher, workers)])


def _names(files: Sequence[ScoreFile]) -> list[str]:
    """The files' names, with their folders' if that is what tells them apart."""
    paths = [file.paths[0].resolve() for file in files]
    repeats = len({path.name for path in paths}) < len(paths)
    return [f"{path.parent.name}/{path.name}" if repeats else path.name for path in paths]


def _sharing_measurements(systems: Sequence[Scores]) -> list[Scores]:
    """Other systems are broken down by the pupil ratios and gazes that the first of Limbal's found, if there is one."""
    ours = next((scores.samples for scores in systems if not scores.system.is_external), ())
    found = {sample.entry.path: sample for sample in ours}

    def measured(sample: Sample) -> Sample:
        known = found.get(sample.entry.path, sample)
        return replace(sample, pupil_ratio=known.pupil_ratio, estimated_gaze=known.estimated_gaze)

    return [
        replace(scores, samples=list(map(measured, scores.samples))) if ours and scores.system.is_external else scores
        for scores in systems
    ]
