"""Evaluating recognition on a data set: all its pairs, or probes against references."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from limbal.errors import LimbalError
from limbal.evaluation.bootstrap import Interval, intervals
from limbal.evaluation.breakdowns import Group, Subject, by_dilation, by_gaze, by_subject
from limbal.evaluation.metrics import Curve, Metrics, fraction
from limbal.evaluation.samples import Sample, enrol
from limbal.evaluation.scoring import NO_PAIRS, Scores, score
from limbal.io.manifests import Entry, read_dataset
from limbal.jobs.journal import Journal
from limbal.jobs.parallel import Runner
from limbal.recognition.matchers import Matcher
from limbal.recognition.recogniser import Recogniser

Data = str | Path | Sequence[Entry]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    matcher: str  # its settings
    threshold: float
    scores: Scores
    metrics: Metrics
    intervals: dict[str, Interval | None]  # by the names of the metrics
    failures: list[Sample]
    by_gaze: list[Group]
    by_dilation: list[Group]
    by_subject: list[Subject]

    @property
    def curve(self) -> Curve:
        return self.scores.curve

    def __repr__(self) -> str:
        return f"<Evaluation of {self.matcher}: {self.metrics}>"

    def _repr_html_(self) -> str:
        from limbal.evaluation.notebook import evaluation_card

        return evaluation_card(self)


def evaluate(
    data: Data,
    probes: Data | None = None,
    *,
    pattern: str | None = None,
    recogniser: Recogniser | None = None,
    runner: Runner | None = None,
    journal: Journal | None = None,
) -> Evaluation:
    """Match all pairs of `data`, or each of `probes` against it. Each is a folder, a manifest or a list of entries.

    An image that gives no template is listed in `failures`, and stays in the rates at distance 1.
    A `journal` keeps each template as it is made, and gives back those of an earlier run.
    """
    recogniser, runner = recogniser or Recogniser(), runner or Runner()
    references, others = read_sides(data, probes, pattern)
    samples, split = enrol(references + (others or []), recogniser, runner, journal), len(references)
    searching = None if others is None else samples[split:]
    return evaluate_samples(samples[:split], searching, recogniser.matcher, runner.workers)


def evaluate_samples(
    references: Sequence[Sample], probes: Sequence[Sample] | None, matcher: Matcher, workers: int | None = None
) -> Evaluation:
    """The same for features that are already made."""
    scores, threshold = score(references, probes, matcher, workers), matcher.threshold()
    images, (_, hits) = [scores.samples[index] for index in scores.images], scores.searches
    failures = [sample for sample in images if sample.features is None]
    metrics = Metrics.of(
        scores.curve, threshold, rank1=fraction(hits.sum(), len(hits)), failure_to_enrol=len(failures) / len(images)
    )
    bounds = {
        name: None if getattr(metrics, name) is None else ends for name, ends in intervals(scores, threshold).items()
    }
    gaze, dilation = by_gaze(scores, threshold), by_dilation(scores, threshold)
    return Evaluation(
        matcher.settings, threshold, scores, metrics, bounds, failures, gaze, dilation, by_subject(scores, threshold)
    )


def read_sides(data: Data, probes: Data | None, pattern: str | None) -> tuple[list[Entry], list[Entry] | None]:
    """The references and any probes. Beside a folder, a manifest ignores the pattern. Alone, it refuses it."""
    sources = [data] if probes is None else [data, probes]
    folders = [isinstance(source, str | Path) and Path(source).is_dir() for source in sources]
    sides = [
        read_dataset(Path(source), pattern if folder or not any(folders) else None)
        if isinstance(source, str | Path)
        else list(source)
        for source, folder in zip(sources, folders, strict=True)
    ]
    if len({entry.path for side in sides for entry in side}) < 2:
        raise LimbalError(NO_PAIRS)
    return sides[0], None if probes is None else sides[1]
