"""From images to templates, and from two of them to a decision."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.examination import Examination, examine
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmenter import Segmenter, default_segmenter
from limbal.errors import LimbalError, naming
from limbal.io.notebook import Bar, card
from limbal.recognition.matchers import GaborMatcher, Matcher, likeliest
from limbal.recognition.templates import Template, read_source
from limbal.recognition.unwrapping import Unwrapper, ray_traced

MOST_VARIANTS = 8  # the threshold would not hold for more


@dataclass(frozen=True)
class Comparison:
    distance: float
    rotation: float  # degrees by which the second eye is rolled from the first, counter-clockwise
    match: bool

    def _repr_html_(self) -> str:
        figures = {"distance": Bar(self.distance, 0.5, self.match), "rotation": f"{self.rotation:.1f}°"}
        return card("Match" if self.match else "No match", {}, figures)


@dataclass(frozen=True)
class Recogniser:
    """The stages of recognition. Replace one to use another matcher, other weights or another way to unwrap."""

    matcher: Matcher = field(default_factory=GaborMatcher)
    segmenter: Segmenter = field(default_factory=default_segmenter)
    unwrap: Unwrapper = ray_traced

    def encode(self, image: Tensor, seen: Examination) -> np.ndarray:
        """The matcher's features, or a stack of them if the unwrapping gave several variants."""
        variants = [self.matcher.encode(strip) for strip in self.unwrap(image, seen)]
        return np.stack(variants) if len(variants) > 1 else variants[0]

    def template(self, source: np.ndarray | Template) -> Template:
        """The template of an image. A template is returned as it is, if this recogniser could have made it."""
        if not isinstance(source, Template):
            with torch.inference_mode():
                image = to_tensor(source)
                return self.template_of_examined(image, examine(image, self.segmenter))
        if source.settings != self.matcher.settings:
            raise LimbalError(f"a template made with {source.settings} cannot be compared with {self.matcher.settings}")
        shapes = [self.matcher.shape, *((count, *self.matcher.shape) for count in range(2, MOST_VARIANTS + 1))]
        if source.features.shape not in shapes or source.features.dtype != self.matcher.dtype:
            raise LimbalError(f"the template is damaged: its features are not those of {source.settings}")
        return source

    def template_of_examined(self, image: Tensor, seen: Examination) -> Template:
        return Template(self.matcher.settings, self.encode(image, seen))

    def template_of_file(self, path: Path) -> Template:
        with naming(path):
            return self.template(read_source(path))

    def compare(self, first: np.ndarray | Template, second: np.ndarray | Template) -> Comparison:
        """The order does not change the distance: whichever has variants is the probe."""
        one, other = self.template(first).features, self.template(second).features
        results = [(*self._search(other, one), 1)]
        if one.shape != self.matcher.shape:
            results.append((*self._search(one, other), -1))
        distance, rotation, sign = min(results)
        return Comparison(distance, sign * rotation + 0.0, distance < self.matcher.threshold())

    def _search(self, probe: np.ndarray, reference: np.ndarray) -> tuple[float, float]:
        (distance,), (rotation,) = self.matcher.distances(probe, likeliest(reference, self.matcher)[None])
        return float(distance), float(rotation)


def template(image: np.ndarray, *, recogniser: Recogniser | None = None) -> Template:
    """The template of an image, or a `NoIrisError`."""
    return (recogniser or Recogniser()).template(image)


def compare(
    first: np.ndarray | Template, second: np.ndarray | Template, *, recogniser: Recogniser | None = None
) -> Comparison:
    """Whether two images or templates show the same iris."""
    return (recogniser or Recogniser()).compare(first, second)
