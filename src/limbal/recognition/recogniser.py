"""From images to templates, and from two of them to a decision."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmenter import Segmenter, default_segmenter
from limbal.errors import LimbalError, naming
from limbal.io.images import read_image
from limbal.recognition.matchers import GaborMatcher, Matcher
from limbal.recognition.templates import Template


@dataclass(frozen=True)
class Comparison:
    distance: float
    rotation: float  # degrees by which the second eye is rolled from the first, counter-clockwise
    match: bool


@dataclass(frozen=True)
class Recogniser:
    """The stages of recognition. Replace one to use other weights or another matcher."""

    matcher: Matcher = field(default_factory=GaborMatcher)
    segmenter: Segmenter = field(default_factory=default_segmenter)

    def template(self, source: np.ndarray | Template) -> Template:
        """The template of an image. A template is returned as it is, if this recogniser could have made it."""
        if not isinstance(source, Template):
            return Template(
                self.matcher.settings, self.matcher.encode(examine(to_tensor(source), self.segmenter).strip)
            )
        if source.settings != self.matcher.settings:
            raise LimbalError(f"a template made with {source.settings} cannot be compared with {self.matcher.settings}")
        return source

    def template_of_file(self, path: Path) -> Template:
        with naming(path):
            return self.template(read_image(path))

    def compare(self, first: np.ndarray | Template, second: np.ndarray | Template) -> Comparison:
        reference, probe = self.template(first), self.template(second)
        (distance,), (rotation,) = self.matcher.distances(probe.features, reference.features[None])
        return Comparison(float(distance), float(rotation), bool(distance < self.matcher.threshold()))


def template(image: np.ndarray, *, recogniser: Recogniser | None = None) -> Template:
    """The template of an image, or a `NoIrisError`."""
    return (recogniser or Recogniser()).template(image)


def compare(
    first: np.ndarray | Template, second: np.ndarray | Template, *, recogniser: Recogniser | None = None
) -> Comparison:
    """Whether two images or templates show the same iris."""
    return (recogniser or Recogniser()).compare(first, second)
