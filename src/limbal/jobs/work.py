"""What a process does with a chunk of items, whether it is the caller, a local worker or one of a cluster."""

import errno
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from socket import gethostname
from threading import Lock
from typing import Any

import cloudpickle
import cv2
import torch

from limbal.errors import LimbalError
from limbal.jobs.devices import on_device

_one_at_a_time = Lock()  # the working folder and the numbers of threads belong to the whole process


@dataclass(frozen=True)
class Work:
    function: Callable[[Any], Any]
    device: str = "cpu"
    folder: Path = field(default_factory=Path.cwd)

    def run(self, items: Sequence[Any]) -> list[Any]:
        """Each item's result or error."""
        try:
            with _one_thread(), on_device(self.device):
                return list(map(self._attempt, items))
        except MemoryError as error:
            raise LimbalError(f"{str(error) or 'out of memory'}; try fewer --workers") from error

    def _attempt(self, item: Any) -> Any:
        try:
            return self.function(item)
        except LimbalError as error:
            if getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise  # A full disk is not the item's fault, and would fail all the rest.
            return type(error)(*error.args)  # without its traceback, which would keep the image alive


def run_pickled(work: bytes, items: bytes) -> bytes:
    """`Work.run` in a worker, in the caller's folder so that relative paths mean the same."""
    with _one_at_a_time:
        unpickled = _unpickled(work)
        if not unpickled.folder.is_dir():
            raise LimbalError(f"{unpickled.folder}: the worker on {gethostname()} cannot see this working folder")
        with chdir(unpickled.folder):
            return cloudpickle.dumps(unpickled.run(pickle.loads(items)))


_unpickled = lru_cache(1)(pickle.loads)  # so that networks are rebuilt once a job, not once a chunk


@contextmanager
def _one_thread() -> Iterator[None]:
    """The order of a sum, and so its last bit, depends on the number of threads."""
    threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads[0])
        cv2.setNumThreads(threads[1])
