"""Running any kind of matcher over the pairs of a data set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from limbal.evaluation.external.matcher import ImageMatcher
from limbal.evaluation.external.scoring import check_matcher, score_images
from limbal.evaluation.pairing import Pairing
from limbal.evaluation.samples import enrol
from limbal.evaluation.scores import Scores
from limbal.evaluation.scoring import score, score_listed
from limbal.jobs.journal import Journal, described
from limbal.jobs.parallel import Runner
from limbal.recognition.recogniser import Recogniser

AnyMatcher = Recogniser | ImageMatcher


def as_matchers(matchers: Sequence[object]) -> list[AnyMatcher]:
    """Whatever is not a `Recogniser` is a matcher of whole images."""
    return [one if isinstance(one, AnyMatcher) else ImageMatcher(one) for one in matchers]


def check_matchers(matchers: Sequence[AnyMatcher]) -> None:
    """Raise the error that loading any of them would."""
    for matcher in matchers:
        if isinstance(matcher, ImageMatcher):
            check_matcher(matcher)


def settings_of(matchers: Sequence[AnyMatcher]) -> dict[str, object]:
    """For a journal."""
    first, *others = [
        {"matcher": one.label}
        if isinstance(one, ImageMatcher)
        else {"matcher": one.matcher.settings, "segmenter": described(one.segmenter), "unwrap": described(one.unwrap)}
        for one in matchers
    ] or [{}]
    return {**first, "other matchers": others or None}


def run_matchers(
    pairing: Pairing, matchers: Sequence[AnyMatcher], runner: Runner, journal: Journal | None = None
) -> Iterator[Scores]:
    """The scores of each. An external matcher gets one process, unless the runner asks for more."""
    for number, matcher in enumerate(matchers):
        if isinstance(matcher, ImageMatcher):
            yield score_images(pairing, matcher, runner.workers or 1, journal)
            continue
        enrolled = enrol([sample.entry for sample in pairing.samples], matcher, runner, journal, number)
        samples = [replace(new, photograph=old.photograph) for new, old in zip(enrolled, pairing.samples, strict=True)]
        if pairing.listed is not None:
            yield score_listed(replace(pairing, samples=samples), matcher.matcher, runner.workers)
        else:
            references, probes = (
                (samples[:split], samples[split:]) if (split := pairing.first_probe) else (samples, None)
            )
            yield score(references, probes, matcher.matcher, runner.workers)
