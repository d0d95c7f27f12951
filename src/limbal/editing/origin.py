"""The image that edits start from, and what they are compared with."""

from functools import cached_property

import numpy as np
import torch

from limbal.analysis.examination import Examination, examine
from limbal.analysis.measurement import Measurement
from limbal.analysis.resampling import to_array
from limbal.analysis.segmenter import SegmenterLike
from limbal.analysis.segments import classes_of
from limbal.editing.problem import Trial
from limbal.errors import NoIrisError
from limbal.recognition.matchers import GaborMatcher
from limbal.recognition.recogniser import Recogniser
from limbal.recognition.templates import Template


class Origin:
    """`is_marked` means that the user gave the boundaries, so edits carry them along and no segmenter looks again."""

    def __init__(self, start: Examination, segmenter: SegmenterLike, is_marked: bool) -> None:
        self.start, self.original, self.segmenter, self.is_marked = start, start.original, segmenter, is_marked

    @cached_property
    def image(self) -> np.ndarray:
        """The starting image."""
        return to_array(self.original)

    @cached_property
    def measured(self) -> Measurement:
        """The starting image's attributes."""
        return Measurement.of(self.original, self.start.found)

    @cached_property
    @torch.no_grad()
    def classes(self) -> np.ndarray:
        """The starting image's four classes."""
        return classes_of(self.start.image, self.start.found, self.segmenter)

    @cached_property
    def template(self) -> Template:
        """The starting image's template."""
        try:
            return Recogniser(segmenter=self.segmenter).template_of_examined(self.start)
        except NoIrisError:  # An iris under a printed lens identifies no one, but an edit can still keep its texture.
            return Recogniser(GaborMatcher(), self.segmenter).template_of_examined(self.start)

    @cached_property
    def recogniser(self) -> Recogniser:
        """The one that measures how far an edit has drifted."""
        return Recogniser(segmenter=self.segmenter).following(self.template.pipeline)

    def drift(self, trial: Trial) -> float:
        """The distance of a trial's image, as a share of the threshold."""
        try:
            distance = self.distance_to(examine(trial.image.detach(), self.segmenter))
        except NoIrisError:
            return 1.0
        return distance / self.recogniser.matcher.threshold()

    def distance_to(self, end: Examination) -> float:
        try:
            return self.recogniser.compare(self.template, self.recogniser.template_of_examined(end)).distance
        except NoIrisError:  # The matcher finds nothing of the eye's own to compare.
            return 0.5
