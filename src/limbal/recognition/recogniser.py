"""From images to templates, and from two of them to a decision."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from limbal.analysis.examination import Examination, Eye, examine
from limbal.analysis.inputs import FilePath, naming_file
from limbal.analysis.segmenter import SegmenterLike, default_segmenter
from limbal.errors import LimbalError, NoIrisError, QualityError
from limbal.io.clips import Clip
from limbal.io.notebook import Bar, card
from limbal.recognition.bursts import best_of, examined_frames, score_of, voted
from limbal.recognition.learned import LearnedMatcher
from limbal.recognition.matchers import GaborMatcher, Matcher, default_matcher, likeliest
from limbal.recognition.pipeline import Pipeline
from limbal.recognition.stages import STAGES
from limbal.recognition.templates import Template, read_source, shared_pipeline
from limbal.recognition.unwrapping import Unwrapper, adaptive

MOST_VARIANTS = 8  # the threshold would not hold for more
DISTINCT = 50.0  # the quality score from which two captures that do not match must show different eyes

Burst = Clip | list[Eye] | tuple[Eye, ...]  # several captures of one eye
Source = Eye | Burst | Template


@dataclass(frozen=True)
class Comparison:
    """The decision on one pair."""

    distance: float  # 0 for identical irises, and a little under 0.5 for non-mated ones
    rotation: float  # degrees by which the second eye is rolled from the first, counter-clockwise
    match: bool

    def _repr_html_(self) -> str:
        figures = {"distance": Bar(self.distance, 0.5, self.match), "rotation": f"{self.rotation:.1f}°"}
        return card("Match" if self.match else "No match", {}, figures)


@dataclass(frozen=True, init=False)
class Recogniser:
    """The stages of recognition. Give one to use another matcher, other weights or another way to unwrap.

    A stage that is not given is the default for new templates, and the recorded one for stored templates and galleries.
    An image whose quality score is under `min_quality` is refused.
    """

    matcher: Matcher
    segmenter: SegmenterLike
    unwrap: Unwrapper
    min_quality: float
    _given: frozenset[str] = field(init=False, repr=False, compare=False)  # fields of `Pipeline`

    def __init__(
        self,
        matcher: Matcher | None = None,
        segmenter: SegmenterLike | None = None,
        unwrap: Unwrapper | None = None,
        min_quality: float = 0.0,
    ) -> None:
        if not 0 <= min_quality <= 100:
            raise LimbalError(f"expected the least quality from 0 to 100, got {min_quality}")
        vars(self).update(
            matcher=matcher or default_matcher(),
            segmenter=segmenter or default_segmenter(),
            unwrap=unwrap or adaptive,
            min_quality=min_quality,
            _given=frozenset(compress(Pipeline._fields, (matcher, segmenter, unwrap))),
        )

    @property
    def pipeline(self) -> Pipeline:
        """What its templates record."""
        return Pipeline(*(stage.name(getattr(self, stage.argument)) for stage in STAGES.values()))

    def following(self, recorded: Pipeline | None) -> "Recogniser":
        """With the recorded stages in place of those that were not given, as far as they ship with Limbal."""
        if recorded is None or not recorded.difference(self.pipeline):
            return self
        follower = copy(self)
        for (name, stage), wanted in zip(STAGES.items(), recorded, strict=True):
            vars(follower)[stage.argument] = stage.following(getattr(self, stage.argument), wanted, name in self._given)
        return follower

    def matching(self, recorded: Pipeline, holder: str = "template") -> "Recogniser":
        """The same, but refuse a record that it then still differs from, and say what to pass."""
        follower = self.following(recorded)
        if difference := recorded.difference(follower.pipeline):
            stage, theirs, ours = difference
            advice = STAGES[stage].advice(theirs)
            raise LimbalError(f"a {holder} made with the {stage} {theirs} cannot be used with {ours}; {advice}")
        return follower

    def encode(self, seen: Examination) -> np.ndarray:
        """The matcher's features, or a stack of them if the unwrapping gave several variants."""
        variants = [self.matcher.encode(strip) for strip in self.unwrap(seen.image, seen)]
        return np.stack(variants) if len(variants) > 1 else variants[0]

    def template(self, source: Source) -> Template:
        """The template of an image or a burst. A template is returned as it is, if it is whole and fits the stages."""
        given = read_if_path(source)
        with naming_file(source), torch.inference_mode():
            if isinstance(given, Template):
                return self._checked(given)
            if isinstance(given, Clip):
                return self._combined(best_of(examined_frames(given, self.segmenter)))
            if isinstance(given, list | tuple):
                made = self._combined(best_of(map(self._examined, given)))
            else:
                seen = examine(given, self.segmenter)
                made = self._combined([(score_of(seen) if self.min_quality else 100.0, seen)])
        images = given if isinstance(given, list | tuple) else [given]
        return replace(made, segmenter=None) if any(isinstance(image, Examination) for image in images) else made

    def _examined(self, image: Eye) -> Examination | NoIrisError:
        try:
            return examine(image, self.segmenter)
        except NoIrisError as error:
            return error

    def _combined(self, captures: Sequence[tuple[float, Examination]]) -> Template:
        """The best capture's template. If it is an iris code, the others that match it vote on its bits."""
        (quality, best), *others = captures
        if quality < self.min_quality:
            raise QualityError(f"the quality score is {quality:.0f}, and {self.min_quality:g} is needed")
        made, mates = self.template_of_examined(best), []
        for quality, seen in others:
            with suppress(NoIrisError):
                comparison = self._decide(made.features, features := self.encode(seen))
                if comparison.match:
                    mates.append((likeliest(features, self.matcher), comparison.rotation))
                elif quality > DISTINCT:
                    raise LimbalError("the captures show more than one iris; give those of one eye")
        if mates and isinstance(self.matcher, LearnedMatcher | GaborMatcher):
            code = likeliest(made.features, self.matcher)
            code[:] = voted(code, mates)
        return made

    def _checked(self, source: Template) -> Template:
        # Its features are made, so it has no need of a segmenter or an unwrapper that was not given.
        given = {stage: name for stage, name in source.pipeline._asdict().items() if stage in self._given}
        matcher = self.matching(Pipeline(**given | {"matcher": source.settings})).matcher
        shapes = [matcher.shape, *((count, *matcher.shape) for count in range(2, MOST_VARIANTS + 1))]
        if source.features.shape not in shapes or source.features.dtype != matcher.dtype:
            raise LimbalError(f"the template is damaged: its features are not those of {source.settings}")
        return source

    def template_of_examined(self, seen: Examination) -> Template:
        settings, segmenter, unwrapper = self.pipeline
        return Template(settings, self.encode(seen), segmenter, unwrapper)

    def compare(self, first: Source, second: Source) -> Comparison:
        """Whether two images or templates show the same iris. Their order does not change the distance."""
        one, other = read_if_path(first), read_if_path(second)
        with naming_file(second):
            recogniser = self.following(shared_pipeline(one, other))
        with naming_file(first):
            features = recogniser._features(one, other)
        with naming_file(second):
            return recogniser._decide(features, recogniser._features(other, one))

    def _features(self, source: Source, beside: Source) -> np.ndarray:
        if isinstance(source, Template) and not isinstance(beside, Template):
            self.matching(source.pipeline)  # The image beside it goes through every stage.
        return self.template(source).features

    def _decide(self, one: np.ndarray, other: np.ndarray) -> Comparison:
        results = [(*self._search(one, other), -1)] if one.shape != self.matcher.shape else []
        if other.shape != self.matcher.shape or not results:
            results.append((*self._search(other, one), 1))
        distance, rotation, sign = min(results)
        return Comparison(distance, sign * rotation + 0.0, distance < self.matcher.threshold())

    def _search(self, probe: np.ndarray, reference: np.ndarray) -> tuple[float, float]:
        (distance,), (rotation,) = self.matcher.distances(probe, likeliest(reference, self.matcher)[None])
        return float(distance), float(rotation)


def read_if_path(source: Source) -> Source:
    return read_source(Path(source)) if isinstance(source, FilePath) else source


def template(image: Eye | Burst, *, recogniser: Recogniser | None = None) -> Template:
    """The template of an image, or a `NoIrisError`.

    Args:
        image: A path, a uint8 array (H, W), a Pillow image, a tensor or an `Examination`. Of a video, or a list of
            captures of one eye, the best few are combined.
        recogniser: Other stages than the defaults.
    """
    return (recogniser or Recogniser()).template(image)


def compare(first: Source, second: Source, *, recogniser: Recogniser | None = None) -> Comparison:
    """Whether two irises are the same.

    Args:
        first, second: Each an image in any form, a video, a list of captures or a template, or a path. An image is
            encoded as the template beside it was.
        recogniser: Other stages than the defaults.

    >>> import limbal
    >>> first, mate, other = (limbal.render(limbal.sample(*eye)) for eye in [(7, 0), (7, 1), (8, 0)])
    >>> limbal.compare(first, mate).match, limbal.compare(first, other).match
    (True, False)
    """
    return (recogniser or Recogniser()).compare(first, second)
