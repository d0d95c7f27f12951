"""The files from which a stopped study carries on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor

from limbal.io.files import file_errors
from limbal.io.weights import load_weights, save_weights

KIND = "off-angle study"

Stored = tuple[dict[str, Tensor], dict[str, Any]]


def cached(path: Path, make: Callable[[], Stored]) -> Stored:
    """Tensors and notes, made only if they are not in the file yet."""
    with file_errors(path, "read"):
        missing = not path.exists()
    if missing:
        tensors, notes = make()
        save_weights(path, tensors, KIND, settings=notes)
    return load_weights(path, KIND)
