"""The identities of a set so far, which a new one must not match."""

import numpy as np

from limbal.recognition.matchers import Matcher, likeliest
from limbal.recognition.searching import search_all


class Register:
    """A gallery's search and threshold, in memory. A `Gallery` would read its whole file again after each addition.

    It has room for `capacity` identities, but only those added take memory.
    """

    def __init__(self, matcher: Matcher, capacity: int) -> None:
        self.matcher, self.references = matcher, np.empty((capacity, *matcher.shape), matcher.dtype)
        self.names: list[str] = []
        self.unsure: list[tuple[str, np.ndarray]] = []  # templates with several variants, which are nearer as probes

    def __len__(self) -> int:
        return len(self.names)

    def add(self, name: str, features: np.ndarray) -> None:
        self.references[len(self)] = likeliest(features, self.matcher)
        self.names.append(name)
        if features.shape != self.matcher.shape:
            self.unsure.append((name, features))

    def match(self, features: np.ndarray) -> str | None:
        """An identity that these features match, whichever is the probe.

        Thresholds fall as a gallery grows, so two that do not match now will not in the whole set.
        """
        if not self.names:
            return None
        distances, _ = search_all(self.matcher, features, [self.references[: len(self)]])
        threshold, reference = self.matcher.threshold(len(self)), likeliest(features, self.matcher)[None]
        if distances.min() < threshold:
            return self.names[distances.argmin()]
        near = (name for name, probe in self.unsure if self.matcher.distances(probe, reference)[0] < threshold)
        return next(near, None)
