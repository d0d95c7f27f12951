"""The folder from which a stopped study carries on."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from limbal.errors import FileError
from limbal.io.files import file_errors, refuse_overwrite
from limbal.io.weights import load_weights, save_weights

KIND = "off-angle study"

Stored = tuple[dict[str, Tensor], dict[str, Any]]


def claim(cache: Path, settings: dict[str, Any], outputs: Sequence[Path], force: bool) -> None:
    """Begin a run, or check that the one which began here had these settings."""

    def begin() -> Stored:
        for output in outputs:
            refuse_overwrite(output, force)
        with file_errors(cache, "write"):
            cache.mkdir(0o700, parents=True, exist_ok=True)  # strips identify people
            for output in outputs:
                output.unlink(missing_ok=True)  # or a resumed run would take it for its own
        return {}, settings

    _, stored = cached(cache / "settings.safetensors", begin)
    if changed := [name for name in settings if stored.get(name) != settings[name]]:
        before = ", ".join(f"{name} {stored.get(name)}" for name in changed)
        raise FileError(f"{cache.parent}: the study here began with other settings ({before}); choose another folder")


def cached(path: Path, make: Callable[[], Stored]) -> Stored:
    """Tensors and notes, made only if they are not in the file yet."""
    with file_errors(path, "read"):
        missing = not path.exists()
    if missing:
        tensors, notes = make()
        save_weights(path, tensors, KIND, settings=notes)
    return load_weights(path, KIND)
