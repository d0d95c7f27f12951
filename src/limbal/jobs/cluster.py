"""Sending chunks to a Dask cluster."""

import pickle
import sys
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import cloudpickle

from limbal.errors import LimbalError
from limbal.jobs.work import Work, run_pickled

QUEUED = 3  # chunks for each worker
PATIENCE = 4.0  # seconds to wait for the scheduler


def run_on_cluster(work: Work, chunks: Iterator[list[Any]], address: str) -> Generator[list[Any], None, None]:
    """The results of each chunk, in order. The scheduler gives the chunks of a lost worker to another."""
    with _connected(address) as client:
        if not client.nthreads():
            print(f"limbal: waiting for workers to join {address}", file=sys.stderr)
        pickled = client.submit(bytes, cloudpickle.dumps(work), pure=False)  # Scattered data would die with a worker.
        pending: deque[Any] = deque()
        for chunk in chunks:
            pending.append(client.submit(run_pickled, pickled, cloudpickle.dumps(chunk), pure=False))
            while len(pending) >= QUEUED * max(1, len(client.nthreads())):
                yield pickle.loads(pending.popleft().result())
        while pending:
            yield pickle.loads(pending.popleft().result())


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A client, with the cluster's failures as one line each."""
    try:
        import distributed
    except ImportError as error:
        raise LimbalError("a scheduler needs limbal[dask]; in Limbal's checkout, run: pip install '.[dask]'") from error

    try:
        client = distributed.Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LimbalError(f"{address}: no Dask scheduler answers there") from error
    try:
        with client:
            yield client
    except distributed.KilledWorker as error:
        raise LimbalError(f"{address}: several workers died on the same items, perhaps for lack of memory") from error
    except (CancelledError, OSError) as error:
        raise LimbalError(f"{address}: the connection to the scheduler was lost") from error
