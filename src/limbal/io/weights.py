"""Weight files: safetensors that say what they hold. Loading one runs no code."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from limbal.errors import FileError
from limbal.io.files import reading, write_file

VERSION = 1


def shipped(kind: str) -> Path:
    """Return the path of the weights that come with the package."""
    return Path(__file__).parents[1] / "weights" / f"{kind}.safetensors"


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


def load_weights(path: str | Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors, on the CPU, and the settings of a weight file of the given kind."""
    try:
        # `reading` names the cause of a failure to open, which safetensors does not.
        with reading(Path(path)), safe_open(path, framework="pt", device="cpu") as file:
            settings = _settings(path, file.metadata() or {}, kind)
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, settings
    except SafetensorError as error:
        raise FileError(f"{path}: the weight file is damaged, cut off or not in safetensors format") from error


def _settings(path: str | Path, metadata: dict[str, str], kind: str) -> dict[str, Any]:
    try:
        header = json.loads(metadata["limbal"])
        if header["version"] > VERSION:
            raise FileError(f"{path}: weight format {header['version']} is newer than {VERSION}; upgrade Limbal")
        if header["kind"] != kind:
            raise FileError(f"{path}: expected {kind!r} weights, got {header['kind']!r} weights")
        return dict(header["settings"])
    except (KeyError, TypeError, ValueError) as error:
        raise FileError(f"{path}: expected {kind!r} weights, got a file that Limbal did not write") from error


def load_network(network: nn.Module, path: str | Path, kind: str) -> dict[str, Any]:
    """Fill `network` from a weight file and return the file's settings. On an error the network is unchanged."""
    tensors, settings = load_weights(path, kind)
    expected = network.state_dict()
    for name in expected | tensors:
        wanted, got = (
            f"shape {tuple(side[name].shape)}" if name in side else "nothing" for side in (expected, tensors)
        )
        if wanted != got:
            raise FileError(f"{path}: the weights do not fit the network: expected {wanted} for {name!r}, got {got}")
        if not tensors[name].to(expected[name].dtype).isfinite().all():
            raise FileError(f"{path}: the weights are damaged: {name!r} has values that are not finite")
    network.load_state_dict(tensors)
    return settings
