"""Searching many references on every core."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from limbal.jobs.threads import threaded_map
from limbal.recognition.matchers import Matcher

BLOCK = 8192  # templates that a thread searches at a time


def search_all(
    matcher: Matcher, probe: np.ndarray, parts: Iterable[np.ndarray], threads: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`matcher.distances` to every reference in these stacks. Each stack is done with before the next is taken."""
    results = [(np.empty(0, np.float32), np.empty(0, np.float32))]
    for references in parts:
        blocks = (references[first : first + BLOCK] for first in range(0, len(references), BLOCK))
        results += threaded_map(partial(matcher.distances, probe), blocks, threads)
    distances, rotations = map(np.concatenate, zip(*results, strict=True))
    return distances, rotations
