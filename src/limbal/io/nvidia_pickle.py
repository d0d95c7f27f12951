"""The contents of NVIDIA's StyleGAN `.pkl` files. Nothing in them is imported, called or run."""

import struct
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from limbal.errors import FileError
from limbal.io.files import reading
from limbal.io.pickles import DAMAGE, DICTIONARIES, STORAGES, PickleError, StandIn, is_name, rebuilt_tensor, unpickle

LARGEST_FILE = 2 << 30  # bytes; NVIDIA's largest have under 400 MB
MOST_OPCODES = 1_000_000
MOST_PARTS = 2000  # modules and tensors of one generator
MOST_SETTINGS = 100  # of one module

_MODULE = "torch_utils.persistence._reconstruct_persistent_obj"
_PARAMETER = "torch._utils._rebuild_parameter"
_SCALARS = {"numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar"}
_NAMES = {
    *(_MODULE, _PARAMETER, *STORAGES, *DICTIONARIES, *_SCALARS),
    *("builtins.set", "torch._utils._rebuild_tensor_v2", "torch.storage._load_from_bytes"),
    *("numpy.dtype", "numpy.ndarray", "numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct"),
    *("numpy.core.numeric._frombuffer", "numpy._core.numeric._frombuffer"),
}


@dataclass(frozen=True)
class PickledGenerator:
    tensors: dict[str, Tensor]  # by their names in a state dictionary, as float32
    settings: dict[str, Any]  # the modules' numbers, words and lists, such as "synthesis.b4.architecture"


def read_generator(path: Path) -> PickledGenerator:
    """The averaged generator, `G_ema`, of a StyleGAN2-ADA or StyleGAN3 file."""
    with reading(path) as stream:
        if path.stat().st_size > LARGEST_FILE:
            raise FileError(f"{path}: the file is over {LARGEST_FILE >> 30} GB, too large for a StyleGAN pickle")
        data = stream.read(path.stat().st_size)
    try:
        contents = unpickle(BytesIO(data), MOST_OPCODES, _stand_in)
        if not isinstance(contents, dict) or "G_ema" not in contents:
            raise PickleError("this pickle is not one of NVIDIA's StyleGAN2-ADA or StyleGAN3: it has no G_ema")
        return _flatten(contents["G_ema"], len(data))
    except PickleError as refusal:
        raise FileError(f"{path}: {refusal}") from None
    except DAMAGE as error:
        raise FileError(f"{path}: the pickle is damaged or cut off") from error


def _stand_in(name: str) -> StandIn:
    if name.startswith("dnnlib.tflib."):
        raise PickleError("this is a TensorFlow-era StyleGAN; convert it with legacy.py of stylegan2-ada-pytorch")
    if name not in _NAMES:
        raise PickleError(
            f"this pickle names {name[:80]!r}, which NVIDIA's StyleGAN files do not; nothing in it was run"
        )
    return StandIn(name)


def _flatten(generator: StandIn, room: int) -> PickledGenerator:
    """A file can refer to one object many times, so parts are counted, and their bytes must fit in its own `room`."""
    tensors: dict[str, Tensor] = {}
    settings: dict[str, Any] = {}
    waiting = [("", generator)]
    for parts in range(MOST_PARTS):
        if parts == len(waiting):
            return PickledGenerator(tensors, settings)
        prefix, part = waiting[parts]
        if not is_name(prefix):
            break
        if part.name == _MODULE:
            state = part.arguments[0]["state"]
            settings |= {prefix + name: _plain(value) for name, value in islice(state.items(), MOST_SETTINGS)}
            for group in ("_parameters", "_buffers", "_modules"):
                children = islice(state[group].items(), MOST_PARTS)
                waiting += [(f"{prefix}{name}.", child) for name, child in children if child is not None]
            del waiting[MOST_PARTS:]
        else:
            storage, offset, shape, strides = (part.arguments[0] if part.name == _PARAMETER else part).arguments[:4]
            room -= len(storage.arguments[0])
            if room < 0:
                break
            tensors[prefix[:-1]] = rebuilt_tensor(_storage(storage.arguments[0]), offset, shape, strides)
    raise PickleError("the pickle is damaged: its generator is larger than the file, or has too many parts")


def _storage(data: bytes) -> Tensor:
    """PyTorch's old format: five pickles, of which the fourth describes the storage, then a count and the values."""
    stream = BytesIO(data)
    _, _, system, description, _ = (unpickle(stream, 100, _stand_in) for _ in range(5))
    (count,) = struct.unpack("<q", stream.read(8))
    values = torch.frombuffer(bytearray(stream.read()), dtype=STORAGES[description[1].name])
    if len(values) != count or system["little_endian"] is not True:
        raise ValueError("not the storage that was described")
    return values


def _plain(value: Any) -> Any:
    """A number, a word or a few numbers, with NumPy's floats as Python's. Anything else is None."""
    if isinstance(value, StandIn) and value.name in _SCALARS:
        kind, data = value.arguments
        return struct.unpack("<d", data)[0] if kind.arguments[0] == "f8" else None
    if isinstance(value, list) and len(value) <= 4 and all(isinstance(item, int) for item in value):
        return value
    return value if isinstance(value, int | float) or is_name(value) else None
