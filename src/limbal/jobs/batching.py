"""Running the networks' passes of several items together on a device, and the rest of their work on the CPU.

Each item gets a thread, and the threads take turns. One runs until it needs a network; when all do, their inputs are
stacked for one pass. So a function that is written for one image needs no change.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from copy import deepcopy
from functools import cached_property
from queue import SimpleQueue
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from limbal.errors import LimbalError
from limbal.jobs.threads import stop_spinning

Value = TypeVar("Value")

_thread = threading.local()


def run_network(network: nn.Module, *inputs: Tensor) -> Any:
    """`network(*inputs)`, which a job may move to its device and batch with others. The tensors are on the CPU.

    The network must be frozen, and treat each row of a batch on its own. It returns a tensor or a tuple of them.
    """
    stop_spinning()
    return _thread.run(network, inputs) if hasattr(_thread, "run") else network(*inputs)


class lazy(cached_property[Value]):
    """A `cached_property` that may run a network. Python 3.11's holds a lock, which would stop a batch for ever."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


def device_named(name: str) -> torch.device:
    """The device, if this machine has it."""
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise LimbalError(f"PyTorch {torch.__version__} finds no device {name!r} on this machine") from error
    return probe.device


class Batcher:
    """Holds a copy of each network on the device."""

    def __init__(self, device: str) -> None:
        self.device = device_named(device)
        self.copies: dict[nn.Module, nn.Module] = {}

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        turns = [_Turn(self) for _ in items]
        with ThreadPoolExecutor(len(items)) as threads:
            try:
                results = [threads.submit(turn.work, function, item) for turn, item in zip(turns, items, strict=True)]
                self._serve(turns)
            finally:
                for turn in turns:
                    turn.answers.put(CancelledError)
        return [result.result() for result in results]

    def run(self, network: nn.Module, inputs: Sequence[Tensor]) -> Any:
        """One pass on the device. Gradients flow back through it."""
        try:
            if network not in self.copies:
                with torch.inference_mode(False):
                    self.copies[network] = deepcopy(network).to(self.device)
            with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
                outputs = self.copies[network](*(tensor.to(self.device) for tensor in inputs))
        except torch.OutOfMemoryError as error:
            raise MemoryError(f"{self.device} is out of memory") from error
        return _each(outputs, Tensor.cpu)

    def _serve(self, turns: list["_Turn"]) -> None:
        answers: dict[_Turn, Any] = dict.fromkeys(turns)
        while answers:
            alike: dict[tuple[Any, ...], dict[_Turn, Sequence[Tensor]]] = defaultdict(dict)
            for turn, answer in answers.items():
                turn.answers.put(answer)
                if request := turn.requests.get():
                    network, inputs = request
                    alike[network, *(tensor.shape for tensor in inputs)][turn] = inputs
            answers = {}
            for (network, *_), group in alike.items():
                answers.update(zip(group, self._run_together(network, list(group.values())), strict=True))

    @torch.no_grad()
    def _run_together(self, network: nn.Module, group: list[Sequence[Tensor]]) -> list[Any]:
        outputs = self.run(network, [torch.cat(column) for column in zip(*group, strict=True)])
        parts = _each(outputs, lambda output: [part.clone() for part in output.chunk(len(group))])
        return list(zip(*parts, strict=True)) if isinstance(outputs, tuple) else parts


class _Turn:
    """One item's thread. It runs only between taking an answer and making a request, which is None at its end."""

    def __init__(self, batcher: Batcher) -> None:
        self.batcher = batcher
        self.requests: SimpleQueue[Any] = SimpleQueue()
        self.answers: SimpleQueue[Any] = SimpleQueue()

    def work(self, function: Callable[[Any], Any], item: Any) -> Any:
        try:
            self._wait()
            _thread.run = self._run
            return function(item)
        finally:
            self.requests.put(None)

    def _run(self, network: nn.Module, inputs: Sequence[Tensor]) -> Any:
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
            return self.batcher.run(network, inputs)  # alone, since a shared pass would join the items' graphs
        self.requests.put((network, inputs))
        return self._wait()

    def _wait(self) -> Any:
        if (answer := self.answers.get()) is CancelledError:
            self.answers.put(answer)  # for a function that catches the error and asks again
            raise CancelledError
        return answer


def _each(outputs: Any, change: Callable[[Tensor], Any]) -> Any:
    return tuple(map(change, outputs)) if isinstance(outputs, tuple) else change(outputs)
