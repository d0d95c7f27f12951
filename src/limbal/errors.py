"""The errors that input can cause. Each message is one line that names the cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_NO_MEMORY = re.compile(
    r"(can't|cannot) allocate memory|(out of|not enough|insufficient) memory|bad_alloc"
    r"|could not create a primitive$|failed to map segment",
    re.IGNORECASE,
)


class LimbalError(Exception):
    """The base of every error that input can cause."""


class FileError(LimbalError):
    """A file cannot be read or written. The message starts with its path."""


class NoIrisError(LimbalError):
    """An image holds no iris that can be used."""

    @classmethod
    def because(cls, reason: str) -> "NoIrisError":
        return cls(f"no iris found: {reason}")


class UnreachableError(LimbalError):
    """An edit's target cannot be met. The message gives the range that can."""


class QualityError(LimbalError):
    """An image fails the quality gate or a limit. The message names each metric that it fails."""


@contextmanager
def naming(path: object) -> Iterator[None]:
    """Start the message of any error about an image with the file that it came from."""
    try:
        yield
    except FileError:
        raise
    except LimbalError as error:
        raise type(error)(f"{path}: {error}") from error


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch, OpenCV and the system's loader each say it with another type of error than Python's."""
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))
