"""Sharing chunks between this process and others on this machine."""

import atexit
import gc
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from limbal.errors import LimbalError
from limbal.jobs.work import Work, run_pickled

QUEUED = 3  # chunks for each worker, so that none runs dry while this process is busy with its own
AHEAD = 12  # chunks that this process may finish while it waits for an earlier one, as it does while workers start
PATIENCE = 1.0  # seconds that workers get to finish their files when a job is stopped
IDLE = 30  # seconds that a worker waits for another job
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_spare: dict[int, ProcessPoolExecutor] = {}  # by their numbers of workers, so that the next job need not start any


def run_locally(work: Work, chunks: Iterator[list[Any]], count: int, workers: int) -> Generator[list[Any], None, None]:
    """The results of about `count` chunks, in order, from this process and `workers` − 1 others."""
    others, pickled = workers - 1, cloudpickle.dumps(work)
    pool = _spare.pop(others, None) or ProcessPoolExecutor(
        others, timeout=IDLE, initializer=_follow, initargs=(os.getpid(),), env=ONE_THREAD
    )
    is_sound = True
    pending: deque[Future[bytes] | list[Any]] = deque()

    def running() -> list[Future[bytes]]:
        return [chunk for chunk in pending if isinstance(chunk, Future) and not chunk.done()]

    def first() -> list[Any]:
        results = pickle.loads(pending[0].result()) if isinstance(pending[0], Future) else pending[0]
        pending.popleft()
        return results

    try:
        for index, chunk in enumerate(chunks):
            if len(running()) < others * max(1, min(QUEUED, count - index)):
                with _ctrl_c_held():
                    pending.append(pool.submit(run_pickled, pickled, cloudpickle.dumps(chunk)))
            else:
                pending.append(work.run(chunk))
            while pending and (len(pending) >= QUEUED * workers + AHEAD or pending[0] not in running()):
                yield first()
        while pending:
            yield first()
    except BrokenExecutor as error:
        is_sound = False
        raise LimbalError("a worker was killed, perhaps for lack of memory; try fewer --workers") from error
    finally:
        if is_sound and not wait(running(), PATIENCE).not_done:
            _spare[others] = pool
        else:
            pool.shutdown(kill_workers=True)


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Processes and threads that start in this block never see Ctrl-C, not even while they import PyTorch."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # Starting it, as the first worker would, lifts the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(parent: int) -> None:
    """In a new worker: leave Ctrl-C to the parent, and end when it does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    atexit.register(gc.freeze)  # or the parent would wait while PyTorch's objects are collected one by one
