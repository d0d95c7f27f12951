"""Searching many references on every core."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from joblib import cpu_count

from limbal.recognition.matchers import Matcher

BLOCK = 32768  # templates that a thread searches at a time


def search_all(
    matcher: Matcher, probe: np.ndarray, parts: Iterable[np.ndarray], threads: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`matcher.distances` to every reference in these stacks. Each is searched while the next one is taken."""
    searches: list[Future[tuple[np.ndarray, np.ndarray]]] = []
    with ThreadPoolExecutor(threads or cpu_count()) as pool:
        for references in parts:
            wait(searches)
            blocks = (references[first : first + BLOCK] for first in range(0, len(references), BLOCK))
            searches += [pool.submit(matcher.distances, probe, block) for block in blocks]
    results: list[Any] = [np.empty((2, 0), np.float32), *(search.result() for search in searches)]
    distances, rotations = np.concatenate(results, axis=1)
    return distances, rotations
