"""Threads: sharing compiled loops between them, and keeping PyTorch's idle ones from spinning."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

import torch
from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

AHEAD = 128  # items that are begun before the first one's result is taken


def threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """`map`, on every core unless `threads` are given, for a function that releases the GIL."""
    items = iter(items)
    with ThreadPoolExecutor(threads or cpu_count()) as pool:
        while some := list(islice(items, AHEAD)):
            yield from pool.map(function, some)


def stop_spinning() -> None:
    """Once the machine is busy, let PyTorch's threads sleep while they wait, unless the user has chosen how they do.

    GNU OpenMP's spin for milliseconds, which on a busy machine keeps the core from the very thread that they await.
    """
    is_chosen = "OMP_WAIT_POLICY" in os.environ or "GOMP_SPINCOUNT" in os.environ
    if sys.platform == "linux" and torch.get_num_threads() > 1 and not is_chosen and _is_busy():
        _oversubscribe()


def _is_busy() -> bool:
    """Whether more threads want to run just now than this process has cores."""
    with suppress(OSError):
        return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]) > len(os.sched_getaffinity(0))
    return False


@cache
def _oversubscribe() -> None:
    """GNU OpenMP reads its settings once, as PyTorch loads. But it hardly spins while it has more threads than cores.

    So a thread that never ends starts that many, and gives them nothing to do. They sleep for good.
    """
    openmp, started = ctypes.CDLL(torch._C.__file__), threading.Event()

    def park() -> None:
        openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, len(os.sched_getaffinity(0)) + 1, 0)
        started.set()
        threading.Event().wait()

    if hasattr(openmp, "GOMP_parallel"):
        threading.Thread(target=park, name="limbal-openmp", daemon=True).start()
        started.wait()
