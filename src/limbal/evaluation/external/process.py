"""A matcher's own process, so that its crash or its hang costs one call and not the job."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

import cloudpickle

from limbal.errors import LimbalError
from limbal.evaluation.external.command import ending
from limbal.evaluation.external.matcher import ImageMatcher

LOADING_LIMIT = 600.0  # seconds to import a matcher and load its models


class CallError(Exception):
    """One call raised an error, crashed or took too long."""


class MatcherProcess:
    """Starts when it is first needed, and again after a crash or a hang."""

    def __init__(self, matcher: ImageMatcher, environment: Mapping[str, str]) -> None:
        self.matcher, self.environment = matcher, {**environment, **os.environ}
        self.pickled = cloudpickle.dumps(matcher.source)
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def start(self) -> tuple[bool, bool, list[str]]:
        """Load the matcher, and return what `Host.load` says of it."""
        with self._lock:
            if self._is_closed:
                raise CancelledError
            command, pipe = [sys.executable, "-P", "-m", f"{__package__}.worker"], subprocess.PIPE
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, env=self.environment, start_new_session=True
            )
        self._answers: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=_listen, args=(self._process.stdout, self._answers), daemon=True).start()
        try:
            (traits,) = self._each("load", [(sys.path, self.pickled)], LOADING_LIMIT)
        except CallError as error:
            raise LimbalError(f"{self.matcher.label}: cannot load the matcher: {error}") from error
        return traits

    def each(self, method: str, calls: Sequence[tuple]) -> Iterator[Any]:
        """The result of each call of one of `Host`'s methods, up to the first `CallError`."""
        if self._process is None or self._process.returncode is not None:
            self.start()
        return self._each(method, calls, self.matcher.time_limit)

    def close(self) -> None:
        """From any thread."""
        with self._lock:
            self._is_closed = True
        self._kill()

    def _each(self, method: str, calls: Sequence[tuple], limit: float) -> Iterator[Any]:
        assert self._process and self._process.stdin
        with suppress(OSError, ValueError):  # If it has ended, so have its answers.
            self._process.stdin.write(pickle.dumps((method, calls)))
            self._process.stdin.flush()
        for _ in calls:
            try:
                answer = self._answers.get(timeout=limit)
            except Empty:
                self._kill()
                raise CallError(f"no answer in {limit:g} s") from None
            if answer is None:
                self._kill()
                raise CallError(ending(self._process.returncode))
            value, reason = answer
            if reason is not None:
                raise CallError(reason)
            yield value

    def _kill(self) -> None:
        """With all that it started."""
        if (process := self._process) and process.stdin and process.returncode is None:
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
            else:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            with suppress(OSError):
                process.stdin.close()


def _listen(stream: IO[bytes], answers: SimpleQueue) -> None:
    with stream, suppress(EOFError, pickle.UnpicklingError):
        while True:
            answers.put(pickle.load(stream))
    answers.put(None)
