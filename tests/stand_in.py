"""A stand-in for a GPU. Its tensors are the CPU's with a mark, so results are real, and mixing devices fails."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _device
from torch.utils._pytree import tree_leaves, tree_map_only

CUDA, CPU = torch.device("cuda:0"), torch.device("cpu")
MIXING = {"__getitem__", "__setitem__", "copy_", "_has_compatible_shallow_copy_type", "expand_as", "view_as"}


def is_there(value):
    return isinstance(value, Tensor) and "is_on_gpu" in vars(value)


def mark(tensor):
    tensor.is_on_gpu = True


def names_gpu(value):
    return is_there(value) or (isinstance(value, str | torch.device) and str(value) in ("cuda", "cuda:0"))


class Generator(torch.Generator):
    """In place of `torch.Generator`."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.is_on_gpu = names_gpu(device)


class StandIn(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        first = args[0] if args else None
        if name in ("__get__", "__set__"):
            name = f"{function.__self__.__name__}{'=' * (name == '__set__')}"
        if name == "device" and isinstance(first, Tensor):
            return CUDA if is_there(first) else CPU
        if name in ("device", "_parse_to", "__deepcopy__", "data=", "grad="):
            if name == "data=" and is_there(args[1]):
                mark(first)
            return function(*args, **kwargs)
        if name in ("numpy", "__array__") and is_there(first):
            raise TypeError("can't convert a cuda tensor to NumPy")
        if name in ("to", "cpu"):
            return self._moved(first, args[1:], kwargs, name)

        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        there = any(map(is_there, tensors))
        if kwargs.get("device") is None and function in _device._device_constructors():
            kwargs["device"] = _device.CURRENT_DEVICE
        if kwargs.get("device") is not None:
            if there := names_gpu(kwargs["device"]):
                assert getattr(kwargs.get("generator"), "is_on_gpu", kwargs.get("generator") is None), "a CPU generator"
                kwargs["device"] = CPU
        elif there and name not in ("grad", "backward"):
            strays = [tensor for tensor in tensors if tensor.ndim and not is_there(tensor)]
            if name in ("stack", "cat"):
                strays = [tensor for tensor in tensors if not is_there(tensor)]
            is_allowed = name in MIXING and (is_there(first) or name not in ("__getitem__", "__setitem__"))
            if (strays and not is_allowed) or (name == "__getitem__" and not is_there(first)):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device, but found cuda:0 and cpu")
            there = is_there(first) if name in MIXING else there

        result = function(*args, **kwargs)
        if function is torch.autograd.grad:
            inputs = [args[1]] if isinstance(args[1], Tensor) else args[1]
            for gradient, given in zip(result, inputs, strict=True):
                if gradient is not None and is_there(given):
                    mark(gradient)
        elif there:
            if name == "as_tensor" and result is first and not is_there(first):
                result = result.clone()
            tree_map_only(Tensor, mark, result)
        return result

    def _moved(self, tensor, args, kwargs, name):
        given = [*args, *kwargs.values()]
        places = [value for value in given if isinstance(value, str | torch.device | Tensor)]
        there = name == "to" and (names_gpu(places[0]) if places else is_there(tensor))
        dtypes = (getattr(value, "dtype", value) for value in given)
        dtype = next((each for each in dtypes if isinstance(each, torch.dtype)), tensor.dtype)
        result = tensor.to(CPU, dtype, copy=there != is_there(tensor))
        if there:
            mark(result)
        return result
