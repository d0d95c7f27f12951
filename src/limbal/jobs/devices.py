"""Where the heavy work runs: the networks, the generators and the renderer.

Each runs on the device of its tensors or, if those are on the CPU, on the one that `on_device` has chosen. Results go
back to where the inputs were, and gradients follow them. Small geometry is quickest on the CPU, so it stays there.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy, deepcopy
from dataclasses import is_dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from limbal.errors import LimbalError
from limbal.jobs.threads import stop_spinning

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
Network = TypeVar("Network", bound=nn.Module)

CPU = torch.device("cpu")
_chosen = ContextVar("device", default=CPU)
_copies: WeakKeyDictionary[nn.Module, dict[torch.device, Any]] = WeakKeyDictionary()


def device_named(name: str | torch.device) -> torch.device:
    """The device, if this machine has it."""
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise LimbalError(f"PyTorch {torch.__version__} finds no device {str(name)!r} on this machine") from error
    return probe.device


def chosen_device() -> torch.device:
    return _chosen.get()


@contextmanager
def on_device(name: str | torch.device) -> Iterator[None]:
    """Within this block, Limbal's networks, generators and renderer run on a device such as "cuda" or "mps"."""
    token = _chosen.set(device := device_named(name))
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(f"{device} is out of memory") from error
    finally:
        _chosen.reset(token)


def offloaded(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """For a function of tensors and dataclasses of them. Whatever tensors it makes are on the device too."""

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        home = next((tensor.device for tensor in _tensors(arguments) if tensor.device != CPU), CPU)
        if (device := chosen_device() if home == CPU else home) == CPU:
            return function(*arguments, **keywords)
        with device:
            result = function(*moved(arguments, device), **keywords)
        return moved(result, home)

    return run


def run_network(network: nn.Module, *inputs: Any) -> Any:
    """`network(*inputs)`, for a frozen one that is copied to the chosen device once."""
    return run_method(network, "__call__", *inputs)


def run_method(network: nn.Module, name: str, first: Tensor, *others: Any) -> Any:
    """The same for another of its methods."""
    stop_spinning()
    network = _placed(network)
    if (device := _device_of(network)) == first.device == CPU:
        return getattr(network, name)(first, *others)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        return moved(getattr(network, name)(*moved((first, *others), device)), first.device)


def moved(value: Value, device: str | torch.device) -> Value:
    """With each tensor in it on this device, through tuples, lists and dataclasses."""
    parts: Any = value
    if isinstance(parts, Tensor):
        parts = parts.to(device)
    elif type(parts) in (tuple, list):
        parts = type(parts)(moved(part, device) for part in parts)
    elif is_dataclass(type(parts)):
        vars(parts := copy(parts)).update({name: moved(part, device) for name, part in vars(value).items()})
    return parts


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif type(value) in (tuple, list) or is_dataclass(type(value)):
        for part in value if isinstance(value, tuple | list) else vars(value).values():
            yield from _tensors(part)


def _placed(network: Network) -> Network:
    if (device := chosen_device()) == CPU or _device_of(network) != CPU:
        return network
    if device not in (copies := _copies.setdefault(network, {})):
        with torch.inference_mode(False):  # whoever asks first, gradients must be able to pass through it later
            copies[device] = deepcopy(network).to(device)
    return copies[device]


def _device_of(network: nn.Module) -> torch.device:
    return next((weight.device for weight in network.parameters()), chosen_device())
