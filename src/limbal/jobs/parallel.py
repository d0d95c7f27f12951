"""One function over many inputs, on every core. A bad input is reported and the rest go on."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import cv2
import torch
from joblib import Parallel, cpu_count, delayed

from limbal.errors import LimbalError

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK = 16
WORTH_A_WORKER = 150  # inputs; starting a process takes as long as this many images


def run_each(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None = None
) -> Iterator[Result | LimbalError]:
    """Yield each item's result, or the error that it caused, in order. Any number of workers gives the same results."""
    workers = workers or max(1, min(cpu_count(), len(items) // WORTH_A_WORKER))
    chunks = (items[first : first + CHUNK] for first in range(0, len(items), CHUNK))
    for results in Parallel(workers, return_as="generator")(delayed(_run_chunk)(function, chunk) for chunk in chunks):
        yield from results


def _run_chunk(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | LimbalError]:
    threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)  # the order of a sum, and so its last bit, depends on the number of threads
    cv2.setNumThreads(1)
    try:
        return [_attempt(function, item) for item in items]
    finally:
        torch.set_num_threads(threads[0])
        cv2.setNumThreads(threads[1])


def _attempt(function: Callable[[Item], Result], item: Item) -> Result | LimbalError:
    try:
        return function(item)
    except LimbalError as error:
        return type(error)(*error.args)  # without its traceback, which would keep the image alive
