"""Generators in files: Limbal's safetensors, and NVIDIA's pickles."""

import math
import re
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from limbal.editing.stylegan.alias_free import AliasFreeShape, Stage
from limbal.editing.stylegan.generator import Generator, Latents
from limbal.editing.stylegan.placement import PlacedGenerator
from limbal.editing.stylegan.synthesis import Shape
from limbal.errors import FileError, LimbalError
from limbal.io.files import reading
from limbal.io.nvidia_pickle import PickledGenerator, read_generator
from limbal.io.weights import load_weights, save_weights, shipped

KIND = "generator"

# What a fork may have changed without changing a tensor's shape. Such a generator is refused, not drawn wrongly.
_USUAL = {
    r"synthesis\.b\d+\.architecture": "skip",
    r"synthesis\.b\d+\.conv\d\.activation|mapping\.fc\d+\.activation": "lrelu",
    r"mapping\.fc\d+\.bias_gain": 0.01,
}
_BINOMIAL = torch.tensor([1.0, 3, 3, 1]).outer(torch.tensor([1.0, 3, 3, 1])) / 64


def described(latents: Latents, shape: Shape | AliasFreeShape) -> dict[str, Any]:
    """The settings from which a weight file's generator is built again."""
    return {"latents": asdict(latents), "shape": asdict(shape)}


def save_generator(path: str | Path, generator: Generator, *, force: bool = False) -> None:
    save_weights(
        path, generator.state_dict(), KIND, settings=described(generator.latents, generator.shape), force=force
    )


def load_generator(path: str | Path) -> Generator:
    """Read a generator, frozen and on the CPU. The content decides the format, and no code in the file is run."""
    path = Path(path)
    with reading(path) as stream:
        start = stream.read(9)
    try:
        if start[:1] == b"\x80" and start[8:] != b"{":  # safetensors begin with a length, and then JSON
            pickled = read_generator(path)
            return _filled(_pickled_latents(pickled), _pickled_shape(pickled), _without_filters(pickled.tensors))
        tensors, settings = load_weights(path, KIND)
        return _filled(Latents(**settings["latents"]), _stored_shape(settings["shape"]), tensors)
    except FileError:
        raise
    except LimbalError as error:
        raise FileError(f"{path}: {error}") from error
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise FileError(f"{path}: the generator is damaged, or is no StyleGAN2 or StyleGAN3") from error


def generator_from(source: Generator | str | Path | None) -> Generator:
    """The generator itself, the one in a file, or for None the one that comes with Limbal."""
    if source is None:
        return _shipped()
    return source.eval() if isinstance(source, Generator) else load_generator(source)


@cache
def _shipped() -> Generator:
    return load_generator(shipped(KIND))


def _filled(latents: Latents, shape: Shape | AliasFreeShape, tensors: dict[str, Tensor]) -> Generator:
    with torch.device("meta"):  # no memory is taken on the word of the file's settings
        is_placed = isinstance(shape, Shape) and shape.placed
        generator = (PlacedGenerator if is_placed else Generator)(latents, shape)
    expected = generator.state_dict()
    for name in expected | tensors:
        if name not in expected or name not in tensors or expected[name].shape != tensors[name].shape:
            raise LimbalError(f"the generator is damaged, or is no standard StyleGAN: {name!r} does not fit")
        if not tensors[name].float().isfinite().all():
            raise LimbalError(f"the generator is damaged: {name!r} has values that are not finite")
    generator.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
    return generator.eval().requires_grad_(False)


def _stored_shape(shape: dict[str, Any]) -> Shape | AliasFreeShape:
    if "stages" in shape:
        shape["stages"] = [Stage(**stage) for stage in shape["stages"]]
        return AliasFreeShape(**shape)
    return Shape(**shape)


def _pickled_latents(pickled: PickledGenerator) -> Latents:
    return Latents(*(int(pickled.settings[f"mapping.{name}"]) for name in ("z_dim", "w_dim", "c_dim", "num_layers")))


def _pickled_shape(pickled: PickledGenerator) -> Shape | AliasFreeShape:
    tensors, settings = pickled.tensors, pickled.settings
    for pattern, usual in _USUAL.items():
        for name in filter(re.compile(pattern).fullmatch, settings):
            if settings[name] != usual:
                raise LimbalError(f"expected a standard StyleGAN, whose {name} is {usual!r}, got {settings[name]!r}")
    if "synthesis.input.weight" in tensors:
        layers = [name.removesuffix("weight") for name in tensors if re.fullmatch(r"synthesis\.L[\d_]+\.weight", name)]
        return AliasFreeShape(
            len(tensors["synthesis.input.weight"]),
            float(settings["synthesis.input.sampling_rate"]),
            float(settings["synthesis.input.bandwidth"]),
            [_pickled_stage(pickled, layer) for layer in layers],
            float(settings["synthesis.output_scale"]),
        )
    return Shape(
        [len(tensor) for name, tensor in tensors.items() if name.endswith(".conv1.weight")],
        list(tensors["synthesis.b4.const"].shape[1:]),
        len(tensors["synthesis.b4.torgb.weight"]),
        settings["synthesis.b4.conv1.conv_clamp"],
    )


def _pickled_stage(pickled: PickledGenerator, layer: str) -> Stage:
    tensors, settings = pickled.tensors, pickled.settings
    channels, _, _, kernel = tensors[layer + "weight"].shape
    up, down = (list(tensors.get(f"{layer}{way}_filter", torch.empty(())).shape) for way in ("up", "down"))
    factors = int(settings[layer + "up_factor"]), int(settings[layer + "down_factor"])
    clamp = float(settings[layer + "conv_clamp"] or math.inf)
    return Stage(int(layer.split("_")[1]), channels, kernel, *factors, up, down, settings[layer + "padding"], clamp)


def _without_filters(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """StyleGAN2's resampling filter is built in. Any other stays, and so is refused."""
    return {n: t for n, t in tensors.items() if not (n.endswith(".resample_filter") and torch.equal(t, _BINOMIAL))}
