"""The generations of shipped weights: the latest is KIND.safetensors, and older ones such as KIND-1 lie beside it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from limbal.io.digests import short_digest
from limbal.io.files import read_file
from limbal.io.weights import shipped

T = TypeVar("T")


def is_latest(kind: str, name: str) -> bool:
    """Whether a stage's name ends with the digest of the latest weights."""
    return name.endswith(_digest(shipped(kind)))


def generation(kind: str, name: str) -> Path | None:
    """The shipped weights whose digest ends a stage's name, if there are any."""
    paths = sorted(shipped(kind).parent.glob(f"{kind}*.safetensors"))
    return next((path for path in paths if name.endswith(_digest(path))), None)


def load_generation(build: Callable[[Path], T], kind: str, name: str) -> T | None:
    """The stage with those weights. Each is built once."""
    return _built(build, path) if (path := generation(kind, name)) else None


@cache
def _digest(path: Path) -> str:
    return short_digest(read_file(path))


@cache
def _built(build: Callable[[Path], T], path: Path) -> T:
    return build(path)
