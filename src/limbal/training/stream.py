"""An endless supply of examples that cost more to make than to learn from."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, Generic, TypeVar

import cv2
import torch
from joblib import cpu_count
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

Example = TypeVar("Example")

CHUNK = 8  # examples that a worker makes at a time


class Stream(Generic[Example]):
    """Draws from a window that slides along the numbered examples, so each is made once and used several times."""

    def __init__(self, make: Callable[[int], Example], uses: float, window: int = 3000) -> None:
        self.make, self.uses, self.window = make, uses, window
        self.made: dict[int, Example] = {}

    def draw(self, rng: Generator, step: int, count: int) -> list[Example]:
        oldest, numbers = _choose(rng, step, count, self.uses, self.window)
        self.made = {number: example for number, example in self.made.items() if number >= oldest}
        self.made |= {number: self.make(number) for number in numbers if number not in self.made}
        return [self.made[number] for number in numbers]


class DeviceStream:
    """The same for examples that are tuples of arrays, which it keeps on a device and gives as a batch.

    While another device than the CPU trains, the spare cores work ahead, so `make` must be picklable.
    """

    def __init__(self, make: Callable[[int], Any], uses: float, window: int, device: torch.device) -> None:
        self.make, self.uses, self.window, self.device = make, uses, window, device
        self.chunks: Iterator[Any] | None = None
        self.held: dict[int, list[Tensor]] = {}

    def draw(self, rng: Generator, step: int, count: int) -> list[Tensor]:
        oldest, numbers = _choose(rng, step, count, self.uses, self.window)
        if self.chunks is None:
            self.chunks, self.first, self.end = self._chunks(oldest), oldest, oldest
        while self.end <= max(numbers):
            for example in zip(*(column.to(self.device) for column in next(self.chunks)), strict=True):
                self.held[self.end], self.end = list(example), self.end + 1
        while self.first < oldest:
            del self.held[self.first]
            self.first += 1
        return [torch.stack(column) for column in zip(*(self.held[number] for number in numbers), strict=True)]

    def _chunks(self, first: int) -> Iterator[Any]:
        examples, numbers, own = _Numbered(self.make), count(first), torch.Generator()
        if self.device.type == "cpu":
            return iter(DataLoader(examples, sampler=numbers, generator=own))
        workers: dict[str, Any] = {"num_workers": max(cpu_count() - 1, 1), "multiprocessing_context": "spawn"}
        return iter(DataLoader(examples, CHUNK, sampler=numbers, generator=own, worker_init_fn=_one_thread, **workers))


def scaled_uses(uses: float, batch_size: int) -> float:
    """More uses for a batch of over 16: it goes with a quick device, which the cores that render must keep up with."""
    return uses * (batch_size / 16) ** 0.5


class _Numbered(Dataset[Any]):
    def __init__(self, make: Callable[[int], Any]) -> None:
        self.make = make

    def __getitem__(self, number: int) -> Any:
        return tuple(self.make(number))


def _choose(rng: Generator, step: int, count: int, uses: float, window: int) -> tuple[int, list[int]]:
    """The oldest example in the window at this step, and a batch from that window."""
    newest = count + int(step * count / uses)
    oldest = max(0, newest - max(window, count))
    return oldest, (oldest + rng.choice(newest - oldest, count, replace=False)).tolist()


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(1)
