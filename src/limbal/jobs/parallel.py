"""One function over many inputs, on every core or on a cluster. A bad input is reported and the rest go on."""

import math
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from operator import length_hint
from typing import Any, TypeVar

from joblib import cpu_count

from limbal.errors import LimbalError
from limbal.jobs.cluster import run_on_cluster
from limbal.jobs.devices import chosen_device, device_named
from limbal.jobs.local import run_locally
from limbal.jobs.work import Work

Item = TypeVar("Item")
Result = TypeVar("Result")

TEMPLATE_COST = 0.02  # CPU-seconds to make the template of an image
START_UP = 2.5  # CPU-seconds to start a worker
CHUNK_SECONDS = 0.25  # long beside the cost of sending a chunk, and short enough for a progress bar
LARGEST_CHUNK = 64


@dataclass(frozen=True)
class Runner:
    """Where a job runs.

    `workers` counts local processes, the caller's included: by default every core, if the job is long enough to gain.
    With `scheduler`, the address of a Dask scheduler, its workers are used instead. They run as within
    `on_device(device)`, and take `batch` items at a time: by default about a quarter of a second's work.
    """

    workers: int | None = None
    scheduler: str | None = None
    device: str | None = None
    batch: int | None = None

    def __post_init__(self) -> None:
        for name in ("workers", "batch"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise LimbalError(f"expected {name} to be 1 or more, got {value}")
        if self.scheduler is None:  # Otherwise it is the workers that need the device.
            device_named(self.device or "cpu")
        elif not self.scheduler.strip():
            raise LimbalError("expected the scheduler's address, such as tcp://head:8786, got a blank")

    def each(
        self, function: Callable[[Item], Result], items: Iterable[Item], cost: float = TEMPLATE_COST
    ) -> Iterator[Result | LimbalError]:
        """Yield each item's result, or the error that it caused, in order. Any number of workers gives the same.

        `cost` is a guess at the CPU-seconds that an item takes. Only a few chunks of items are under way at a time.
        What is no one item's fault, such as a full disk or a killed worker, is raised and not yielded.
        """
        if not (count := length_hint(items, sys.maxsize)):
            return
        workers = self.workers or max(1, min(cpu_count(), int(count * cost / START_UP)))
        size = self.batch or _chunk_size(cost, math.ceil(count / workers))
        work, chunks = Work(function, self.device or str(chosen_device())), _chunks(items, size)
        results: Generator[list[Any], None, None]
        if self.scheduler is not None:
            results = run_on_cluster(work, chunks, self.scheduler)
        elif workers > 1 and count > size:
            results = run_locally(work, chunks, math.ceil(count / size), min(workers, math.ceil(count / size)))
        else:
            results = (work.run(chunk) for chunk in chunks)
        with closing(results):
            for chunk in results:
                yield from chunk


def run_each(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result | LimbalError]:
    """`Runner.each` on this machine's cores, for items that each take about as long as a template."""
    return Runner(workers).each(function, items)


def _chunk_size(cost: float, share: int) -> int:
    return max(1, min(int(CHUNK_SECONDS / max(cost, 1e-9)), LARGEST_CHUNK, share))


def _chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
