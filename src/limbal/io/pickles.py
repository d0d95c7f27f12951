"""Reading pickles without importing, calling or running anything in them.

Python's own unpickler trusts a file's lengths and hashes its keys, so even with every name restricted a few bytes can
cost gigabytes or hours. This one follows only the opcodes that build plain data, and records calls without making them.
"""

import math
import pickletools
import struct
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import Any

import torch
from torch import Tensor

LONGEST_NAME = 200
STORAGES = {"torch.FloatStorage": torch.float32, "torch.HalfStorage": torch.half, "torch.DoubleStorage": torch.double}
DICTIONARIES = {"collections.OrderedDict", "dnnlib.util.EasyDict", "dnnlib.EasyDict"}
DAMAGE = ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError, struct.error

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "NONE", "BINUNICODE", "SHORT_BINUNICODE"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}


class PickleError(Exception):
    """Why a pickle is refused. A damaged one may also raise any of `DAMAGE`."""


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class StandIn:
    """A class or function that the file names, or with `arguments` a call of it."""

    name: str
    arguments: Any = ()


def unpickle(stream: BytesIO, most_opcodes: int, stand_in: Callable[[str], StandIn] = StandIn) -> Any:
    """Plain data. `stand_in` may refuse a name. A TorchScript module is given as the dictionary of its attributes."""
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
                dict.update(stack[-1], [(key, value) for key, value in pairs if is_name(key)])
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT" if argument in (None, len(memo)):  # picklers count upwards
                memo.append(stack[-1])
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "GLOBAL" | "STACK_GLOBAL":
                stack.append(stand_in(".".join(argument.split(" ", 1) if argument else take(-2))))
            case "REDUCE" | "NEWOBJ":
                function, arguments = take(-2)
                is_dictionary = function.name in DICTIONARIES or function.name.startswith("__torch__.")
                stack.append({} if is_dictionary else StandIn(function.name, arguments))
            case "BUILD":
                if isinstance(state := stack.pop(), dict) and stack[-1] == {}:  # NumPy's states are not needed.
                    stack[-1] = state
            case "BINPERSID":  # a storage's description stands for it
                pass
            case name:
                raise PickleError(f"the pickle is damaged or of another kind: it has a stray {name}; nothing was run")
    raise PickleError("this pickle holds far more objects than such a file does")


def is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_NAME


def rebuilt_tensor(values: Tensor, offset: int, shape: list[int], strides: list[int]) -> Tensor:
    view = values.as_strided(shape[:8], strides[:8], offset)
    if math.prod(view.shape) > len(values):
        raise ValueError("more values than its storage")
    return view.float().contiguous()
