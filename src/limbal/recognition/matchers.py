"""What a matcher is, and how one is chosen: by default, by name or by the settings that a template records."""

from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from limbal.analysis.strips import Strip
from limbal.io.weights import load_weights, weights_file
from limbal.recognition import gabor
from limbal.recognition.embedding import EmbeddingMatcher, is_embedder
from limbal.recognition.generations import load_generation
from limbal.recognition.hamming import elastic_search, search
from limbal.recognition.learned import LearnedMatcher
from limbal.recognition.thresholds import stricter


class Matcher(Protocol):
    """Turns strips into features of one shape and type, and measures the distances between them."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def settings(self) -> str:
        """Names everything that decides the features. Only templates with equal settings can be compared."""

    def encode(self, strip: Strip) -> np.ndarray: ...

    def distances(self, probe: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probe's distance, from 0 to 1, to each of a stack of features, and its rotation from each in degrees.

        The probe may be a stack too: the variants of one image, the likeliest first.
        """

    def threshold(self, gallery_size: int = 1) -> float:
        """Distances below this are matches. Under one non-mated search of the gallery in 100,000 passes it."""


class GaborMatcher:
    """Daugman's method: a binary Gabor code and a masked Hamming distance."""

    settings = "gabor-1"
    shape: tuple[int, ...] = 2, gabor.CODE_ANGLES
    dtype: np.dtype = np.dtype("<u8")

    def encode(self, strip: Strip) -> np.ndarray:
        return gabor.encode(strip)

    def distances(self, probe: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return search(probe, references) if probe.shape == self.shape else elastic_search(probe, references)

    def threshold(self, gallery_size: int = 1) -> float:
        return stricter(0.40, gallery_size, spread=0.02)


def likeliest(features: np.ndarray, matcher: Matcher) -> np.ndarray:
    """The one variant that stands for a template as a reference."""
    return features[0] if features.ndim > len(matcher.shape) else features


@cache
def default_matcher() -> Matcher:
    """The one for new templates and galleries. Stored ones keep their own."""
    return LearnedMatcher()


def matcher_named(name: str) -> Matcher:
    """`gabor`, `learned`, or the path of weights from `limbal train matcher`."""
    if name == "gabor":
        return GaborMatcher()
    return default_matcher() if name == "learned" else _trained(weights_file(name, ["gabor", "learned"]))


def matcher_recorded(settings: str) -> Matcher | None:
    """The matcher with these settings, if it ships with Limbal."""
    return GaborMatcher() if settings == GaborMatcher.settings else load_generation(_trained, "matcher", settings)


def _trained(path: Path) -> Matcher:
    return EmbeddingMatcher(path) if is_embedder(load_weights(path, "matcher")[0]) else LearnedMatcher(path)
