"""Weight files: safetensors that say what they hold. Loading one runs no code."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from limbal.errors import FileError
from limbal.io.files import file_errors, reading, write_file

VERSION = 1
_TYPES = {"F16", "BF16", "F32", "F64", "BOOL", "U8", "I8", "I16", "I32", "I64"}  # those that PyTorch fully supports


def shipped(kind: str) -> Path:
    """Return the path of the weights that come with the package."""
    return Path(__file__).parents[1] / "weights" / f"{kind}.safetensors"


def weights_file(text: str, names: Iterable[str]) -> Path:
    """The path given to an option that also takes these `names`. One that is missing may be a misspelt name."""
    with file_errors(path := Path(text), "read"):
        if not path.exists():
            raise FileError(f"{text}: no such file, and not one of the names {', '.join(names)}")
    return path


def save_weights(
    path: str | Path,
    tensors: dict[str, Tensor],
    kind: str,
    *,
    settings: dict[str, Any] | None = None,
    force: bool = False,
) -> None:
    """Write tensors from any device, with their kind and any settings that JSON can hold."""
    # Copies, since safetensors refuses views and tied weights.
    copies = {name: t.detach().cpu().clone(memory_format=torch.contiguous_format) for name, t in tensors.items()}
    # One entry, since several are written in random order and equal weights should give equal files.
    metadata = {"limbal": json.dumps({"version": VERSION, "kind": kind, "settings": settings or {}})}
    write_file(Path(path), safetensors.torch.save(copies, metadata), force=force)


def holds_weights(path: Path) -> bool:
    """Whether a file begins as those of `save_weights` do: with a length, and then JSON."""
    with reading(path) as stream:
        return stream.read(24)[8:] == b'{"__metadata__":'


def load_weights(path: str | Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors, on the CPU, and the settings of a weight file of the given kind."""
    try:
        # `reading` names the cause of a failure to open, which safetensors does not.
        with reading(Path(path)) as stream, safe_open(_in_utf_8(path, stream), framework="pt", device="cpu") as file:
            settings = _settings(path, file.metadata() or {}, kind)
            names = file.keys()
            if odd := {file.get_slice(name).get_dtype() for name in names} - _TYPES:
                raise FileError(f"{path}: the weights are damaged: some are of the type {min(odd)}")
            return {name: file.get_tensor(name).clone() for name in names}, settings
    except SafetensorError as error:
        raise FileError(f"{path}: the weight file is damaged, cut off or not in safetensors format") from error


def _in_utf_8(path: str | Path, stream: BinaryIO) -> str:
    """A name for an open file. Safetensors takes no other, and each system that allows others has /dev/fd."""
    return f"/dev/fd/{stream.fileno()}" if re.search("[\udc80-\udcff]", str(path)) else str(path)


def _settings(path: str | Path, metadata: dict[str, str], kind: str) -> dict[str, Any]:
    try:
        header = json.loads(metadata["limbal"])
        if header["version"] > VERSION:
            raise FileError(f"{path}: weight format {header['version']} is newer than {VERSION}; upgrade Limbal")
        if header["kind"] != kind:
            raise FileError(f"{path}: expected {kind!r} weights, got {header['kind']!r} weights")
        return dict(header["settings"])
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise FileError(f"{path}: expected {kind!r} weights, got a file that Limbal did not write") from error


def load_network(network: nn.Module, path: str | Path, kind: str) -> dict[str, Any]:
    """Fill `network` from a weight file and return the file's settings. On an error the network is unchanged."""
    tensors, settings = load_weights(path, kind)
    check_tensors(path, tensors, network.state_dict())
    network.load_state_dict(tensors)
    return settings


def check_tensors(path: str | Path, tensors: dict[str, Tensor], expected: dict[str, Tensor]) -> None:
    """Refuse a file's tensors unless they are finite, and have the names and shapes of those `expected`."""
    for name in expected | tensors:
        wanted, got = (
            f"shape {tuple(side[name].shape)}" if name in side else "nothing" for side in (expected, tensors)
        )
        if wanted != got:
            raise FileError(f"{path}: the weights do not fit the network: expected {wanted} for {name!r}, got {got}")
        if not tensors[name].to(expected[name].dtype).isfinite().all():
            raise FileError(f"{path}: the weights are damaged: {name!r} has values that are not finite")
