"""The processes that train one network together. Without a launcher there is just one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from limbal.errors import LimbalError
from limbal.jobs.devices import device_named


class ProcessGroup:
    """One process, on one device."""

    rank, size = 0, 1

    def __init__(self, device: str = "cpu") -> None:
        self.device = device_named(device)

    @property
    def is_main(self) -> bool:
        """Only the main process writes files and reports."""
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the processes."""

    def any(self, condition: bool) -> bool:
        return condition

    @contextmanager
    def main_first(self) -> Iterator[None]:
        yield


class _Accelerated(ProcessGroup):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        try:
            from accelerate import PartialState
        except ImportError as error:
            raise LimbalError("several processes need an extra; run: pip install accelerate") from error
        self.state = PartialState(cpu=self.device.type == "cpu")
        self.rank, self.size, self.device = self.state.process_index, self.state.num_processes, self.state.device

    def average(self, tensors: Sequence[Tensor]) -> None:
        from accelerate.utils import reduce

        means = reduce(torch.cat([tensor.flatten() for tensor in tensors]), "sum") / self.size
        for tensor, mean in zip(tensors, means.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view_as(tensor))

    def any(self, condition: bool) -> bool:
        share = torch.tensor(float(condition), device=self.device)
        self.average([share])
        return bool(share > 0)

    @contextmanager
    def main_first(self) -> Iterator[None]:
        with self.state.main_process_first():
            yield


@contextmanager
def joined(device: str = "cpu") -> Iterator[ProcessGroup]:
    """The group that `accelerate launch` or `torchrun` started this process in, or a group of one."""
    if os.environ.get("WORLD_SIZE", "1") == "1":
        yield ProcessGroup(device)
        return
    group = _Accelerated(device)
    yield group
    group.state.destroy_process_group()
