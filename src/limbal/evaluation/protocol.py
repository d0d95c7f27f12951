"""Evaluating recognition on a data set: all its pairs, or probes against references."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from limbal.evaluation.bootstrap import Interval, intervals
from limbal.evaluation.breakdowns import Group, Subject, by_dilation, by_gaze, by_subject
from limbal.evaluation.metrics import Curve, Metrics, fraction
from limbal.evaluation.samples import Sample, enrol
from limbal.evaluation.scoring import Scores, score
from limbal.io.manifests import Entry, read_dataset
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


def evaluate(
    data: Data,
    probes: Data | None = None,
    *,
    pattern: str | None = None,
    recogniser: Recogniser | None = None,
    workers: int | None = None,
) -> Evaluation:
    """Match all pairs of `data`, or each of `probes` against it. Each is a folder, a manifest or a list of entries.

    An image that gives no template is listed in `failures`, and stays in the rates at distance 1.
    """
    recogniser = recogniser or Recogniser()
    references, *others = _read([data] if probes is None else [data, probes], pattern)
    samples = enrol(sum(others, references), recogniser, workers)
    split = len(references)
    return evaluate_samples(samples[:split], samples[split:] if others else None, recogniser.matcher, workers)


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


def _read(sources: list[Data], pattern: str | None) -> list[list[Entry]]:
    """Beside a folder, a manifest ignores the pattern. Alone, it refuses it."""
    folders = [isinstance(source, str | Path) and Path(source).is_dir() for source in sources]
    return [
        read_dataset(Path(source), pattern if folder or not any(folders) else None)
        if isinstance(source, str | Path)
        else list(source)
        for source, folder in zip(sources, folders, strict=True)
    ]
