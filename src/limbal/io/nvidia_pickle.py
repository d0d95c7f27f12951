"""The contents of NVIDIA's StyleGAN `.pkl` files. Nothing in them is imported, called or run.

Python's own unpickler trusts a file's lengths and hashes its keys, so even with every name restricted a few bytes can
cost gigabytes or hours. This one follows only the opcodes that build plain data, and records calls without making them.
"""

import math
import pickletools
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

LARGEST_FILE = 2 << 30  # bytes; NVIDIA's largest have under 400 MB
MOST_OPCODES = 1_000_000
MOST_PARTS = 2000  # modules and tensors of one generator
MOST_SETTINGS = 100  # of one module
LONGEST_NAME = 200

_STORAGES = {"torch.FloatStorage": torch.float32, "torch.HalfStorage": torch.half, "torch.DoubleStorage": torch.double}
_MODULE = "torch_utils.persistence._reconstruct_persistent_obj"
_PARAMETER = "torch._utils._rebuild_parameter"
_DICTIONARIES = {"collections.OrderedDict", "dnnlib.util.EasyDict", "dnnlib.EasyDict"}
_SCALARS = {"numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar"}
_NAMES = {
    *(_MODULE, _PARAMETER, *_STORAGES, *_DICTIONARIES, *_SCALARS),
    *("builtins.set", "torch._utils._rebuild_tensor_v2", "torch.storage._load_from_bytes"),
    *("numpy.dtype", "numpy.ndarray", "numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct"),
    *("numpy.core.numeric._frombuffer", "numpy._core.numeric._frombuffer"),
}
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "NONE", "BINUNICODE", "SHORT_BINUNICODE"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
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
        contents = _unpickle(BytesIO(data), MOST_OPCODES)
        if not isinstance(contents, dict) or "G_ema" not in contents:
            raise _Refusal("this pickle is not one of NVIDIA's StyleGAN2-ADA or StyleGAN3: it has no G_ema")
        return _flatten(contents["G_ema"], len(data))
    except _Refusal as refusal:
        raise FileError(f"{path}: {refusal}") from None
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError, struct.error) as error:
        raise FileError(f"{path}: the pickle is damaged or cut off") from error


class _Refusal(Exception):
    pass


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class _StandIn:
    """A class or function that the file names, or with `arguments` a call of it."""

    name: str
    arguments: Any = ()


def _stand_in(name: str) -> _StandIn:
    if name.startswith("dnnlib.tflib."):
        raise _Refusal("this is a TensorFlow-era StyleGAN; convert it with legacy.py of stylegan2-ada-pytorch")
    if name not in _NAMES:
        raise _Refusal(f"this pickle names {name[:80]!r}, which NVIDIA's StyleGAN files do not; nothing in it was run")
    return _StandIn(name)


def _unpickle(stream: BytesIO, most_opcodes: int) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: list[Any] = []

    def take(start: int) -> list[Any]:
        taken, stack[start:] = stack[start:], []
        return taken

    argument: Any
    for opcode, argument, _ in islice(pickletools.genops(stream), most_opcodes):
        match opcode.name:
            case "STOP":
                return stack.pop()
            case "PROTO" | "FRAME":
                pass
            case name if name in _LITERALS:
                stack.append(argument)
            case "NEWTRUE" | "NEWFALSE":
                stack.append(opcode.name == "NEWTRUE")
            case "EMPTY_LIST" | "EMPTY_TUPLE" | "EMPTY_SET":  # every collection is a list, so nothing is hashed
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case "MARK":
                marks.append(len(stack))
            case "TUPLE":
                stack.append(take(marks.pop()))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(take(-int(opcode.name[-1])))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = take(-1 if opcode.name == "APPEND" else marks.pop())
                list.extend(stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = take(-2 if opcode.name == "SETITEM" else marks.pop())
                pairs = zip(items[::2], items[1::2], strict=True)
                dict.update(stack[-1], [(key, value) for key, value in pairs if _is_name(key)])
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT" if argument in (None, len(memo)):  # picklers count upwards
                memo.append(stack[-1])
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "GLOBAL" | "STACK_GLOBAL":
                stack.append(_stand_in(".".join(argument.split(" ", 1) if argument else take(-2))))
            case "REDUCE" | "NEWOBJ":
                function, arguments = take(-2)
                stack.append({} if function.name in _DICTIONARIES else _StandIn(function.name, arguments))
            case "BUILD":
                stack.pop()  # only NumPy's objects have a state, and it is not needed
            case "BINPERSID":  # a storage's description stands for it
                pass
            case name:
                raise _Refusal(f"the pickle is damaged or not NVIDIA's: it has a stray {name}; nothing was run")
    raise _Refusal("this pickle holds far more objects than a StyleGAN file does")


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_NAME


def _flatten(generator: _StandIn, room: int) -> PickledGenerator:
    """A file can refer to one object many times, so parts are counted, and their bytes must fit in its own `room`."""
    tensors: dict[str, Tensor] = {}
    settings: dict[str, Any] = {}
    waiting = [("", generator)]
    for parts in range(MOST_PARTS):
        if parts == len(waiting):
            return PickledGenerator(tensors, settings)
        prefix, part = waiting[parts]
        if not _is_name(prefix):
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
            tensors[prefix[:-1]] = _tensor(_storage(storage.arguments[0]), offset, shape, strides)
    raise _Refusal("the pickle is damaged: its generator is larger than the file, or has too many parts")


def _tensor(values: Tensor, offset: int, shape: list[int], strides: list[int]) -> Tensor:
    view = values.as_strided(shape[:8], strides[:8], offset)
    if math.prod(view.shape) > len(values):
        raise ValueError("more values than its storage")
    return view.float().contiguous()


def _storage(data: bytes) -> Tensor:
    """PyTorch's old format: five pickles, of which the fourth describes the storage, then a count and the values."""
    stream = BytesIO(data)
    _, _, system, description, _ = (_unpickle(stream, 100) for _ in range(5))
    (count,) = struct.unpack("<q", stream.read(8))
    values = torch.frombuffer(bytearray(stream.read()), dtype=_STORAGES[description[1].name])
    if len(values) != count or system["little_endian"] is not True:
        raise ValueError("not the storage that was described")
    return values


def _plain(value: Any) -> Any:
    """A number, a word or a few numbers, with NumPy's floats as Python's. Anything else is None."""
    if isinstance(value, _StandIn) and value.name in _SCALARS:
        kind, data = value.arguments
        return struct.unpack("<d", data)[0] if kind.arguments[0] == "f8" else None
    if isinstance(value, list) and len(value) <= 4 and all(isinstance(item, int) for item in value):
        return value
    return value if isinstance(value, int | float) or _is_name(value) else None
