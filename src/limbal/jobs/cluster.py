"""Sending chunks to a Dask cluster."""

import asyncio
import logging
import pickle
import sys
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import cloudpickle

from limbal.errors import LimbalError
from limbal.jobs.work import Work, run_pickled

QUEUED = 3  # chunks for each worker
PATIENCE = 5.0  # seconds to wait for the scheduler


def run_on_cluster(work: Work, chunks: Iterator[list[Any]], address: str) -> Generator[list[Any], None, None]:
    """The results of each chunk, in order. The scheduler gives the chunks of a lost worker to another."""
    with _connected(address) as client:
        if not (workers := len(client.nthreads())):
            print(f"limbal: waiting for workers to join {address}", file=sys.stderr)
        with warnings.catch_warnings(action="ignore"):  # Dask advises scattering, but that would die with a worker.
            pickled = client.submit(bytes, cloudpickle.dumps(work), pure=False)
        pending: deque[Any] = deque()
        for chunk in chunks:
            pending.append(client.submit(run_pickled, pickled, cloudpickle.dumps(chunk), pure=False))
            while len(pending) >= QUEUED * max(1, workers):
                results, workers = pickle.loads(pending.popleft().result()), len(client.nthreads())
                yield results
        while pending:
            yield pickle.loads(pending.popleft().result())


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A client, with the cluster's failures as one line each."""
    try:
        import distributed
    except ImportError as error:
        raise LimbalError("a scheduler needs an extra; run: pip install distributed") from error

    with ThreadPoolExecutor(1) as thread:  # A notebook's own thread has an event loop already.
        thread.submit(asyncio.run, _greet(distributed, address)).result()
    try:
        with _quiet(), distributed.Client(address, set_as_default=False) as client:
            yield client
    except distributed.KilledWorker as error:
        raise LimbalError(f"{address}: several workers died on the same items, perhaps for lack of memory") from error
    except (CancelledError, OSError) as error:
        raise LimbalError(f"{address}: the connection to the scheduler was lost") from error


async def _greet(distributed: ModuleType, address: str) -> None:
    """A client would wait for ever on a server that accepts and says nothing, as Dask's own dashboard does."""
    try:
        security = distributed.Security().get_connection_args("client")
        async with asyncio.timeout(PATIENCE), distributed.rpc(address, connection_args=security) as server:
            kind = (await server.identity())["type"]
    except (OSError, MemoryError) as error:  # Another protocol's greeting reads as the length of a vast message.
        raise LimbalError(f"{address}: no Dask scheduler answers there") from error
    except (RuntimeError, TypeError, ValueError) as error:
        raise LimbalError(f"{address}: cannot connect: {error}") from error
    if kind != "Scheduler":
        raise LimbalError(f"{address}: expected a Dask scheduler, got a {kind.lower()}")


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask's client logs tracebacks when it loses its scheduler, beside raising an error."""
    logger = logging.getLogger("distributed.client")
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
