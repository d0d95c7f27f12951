"""The pickles here are built in NVIDIA's layout from Limbal's own networks."""

import pickle
import sys
import tracemalloc
from collections import OrderedDict
from types import ModuleType

import numpy as np
import pytest
import torch
from test_fuzz import ODD, draw, fuzz, with_odd_bytes

import limbal
from limbal.editing.stylegan.alias_free import AliasFreeShape, Stage
from limbal.editing.stylegan.files import load_generator
from limbal.editing.stylegan.generator import Generator, Latents
from limbal.editing.stylegan.synthesis import Shape

STAGES = Stage(12, 3, 3, 2, 2, [4], [4, 4], [1, 0, 1, 0], 256.0), Stage(12, 1, 1, 1, 1, [], [], [0] * 4, 256.0)
SHAPES = Shape([3, 2], colours=3, clamp=0.5), AliasFreeShape(4, 8.0, 2.0, STAGES)


class Call:
    def __init__(self, function, *arguments):
        self.function, self.arguments = function, arguments

    def __reduce__(self):
        return self.function, self.arguments


def _reconstruct_persistent_obj(meta):
    raise AssertionError("the file's code was run")


@pytest.fixture(autouse=True)
def names(monkeypatch):
    for name in ("torch_utils", "torch_utils.persistence"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    monkeypatch.setattr(_reconstruct_persistent_obj, "__module__", "torch_utils.persistence")
    sys.modules["torch_utils.persistence"]._reconstruct_persistent_obj = _reconstruct_persistent_obj


def state_of(call):
    return call.arguments[0]["state"]


def persistent(module):
    state = {"_parameters": OrderedDict(module._parameters), "_buffers": OrderedDict(module._buffers), "set": set()}
    state["_modules"] = OrderedDict((name, persistent(child)) for name, child in module.named_children())
    state |= {"z_dim": 6, "w_dim": 5, "c_dim": 2, "num_layers": 8, "architecture": "skip", "size": np.array([4, 4])}
    state |= {"sampling_rate": np.float64(8), "bandwidth": np.float64(2), "output_scale": 0.25, "conv_clamp": 0.5}
    if stage := getattr(module, "stage", None):
        state |= {"up_factor": stage.up, "down_factor": stage.down, "padding": stage.padding, "conv_clamp": 256}
    if hasattr(module, "noise_const"):
        state["_buffers"]["resample_filter"] = torch.tensor(np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 64).float()
    return Call(_reconstruct_persistent_obj, {"class_name": "Module", "module_src": "raise SystemExit", "state": state})


def made(shape=SHAPES[0]):
    torch.manual_seed(0)
    generator = Generator(Latents(6, 5, 2, 8), shape).eval()
    return generator, persistent(generator)


def part(call, *path):
    for name in path:
        call = state_of(call)["_modules"][name]
    return state_of(call)


def refusal(tmp_path, data):
    path = tmp_path / "network.pkl"
    path.write_bytes(data if isinstance(data, bytes) else pickle.dumps({"G_ema": data}))
    with pytest.raises(limbal.FileError) as caught:
        load_generator(path)
    message = str(caught.value)
    assert message.startswith(str(path)) and "\n" not in message and len(message) < 400
    return message


@pytest.mark.parametrize("protocol", [3, 4, 5])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_averaged_generator_is_read(tmp_path, shape, protocol):
    generator, call = made(shape)
    other = persistent(Generator(generator.latents, shape))
    (tmp_path / "any name").write_bytes(pickle.dumps({"G": other, "D": None, "G_ema": call}, protocol))
    given = generator.z_of(3), torch.tensor([1]), 0.8
    assert torch.equal(load_generator(tmp_path / "any name")(*given), generator(*given))


def test_no_code_is_run_even_in_a_tensor(tmp_path):
    trap = Call(open, str(tmp_path / "made"), "w")
    assert "open'" in refusal(tmp_path, trap)
    call = made()[1]
    storage = Call(torch.storage._load_from_bytes, pickle.dumps(trap, 2))
    part(call, "mapping")["_buffers"]["w_avg"] = Call(torch._utils._rebuild_tensor_v2, storage, 0, (5,), (1,))
    assert "open'" in refusal(tmp_path, call)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\x80\x03cdnnlib.tflib.network\nNetwork\n)\x81.", "TensorFlow"),
        (pickle.dumps({"weights": [1, 2]}), "no G_ema"),
        (pickle.dumps({"G_ema": 3}), "damaged"),
        (b"", "damaged"),
        (b"<html>Not found</html>", "damaged"),
        (b"\x80\x04\x8e" + (2**40).to_bytes(8, "little"), "cut off"),
        (b"\x80\x04Nr\xff\xff\xff\x7f.", "stray"),  # a memo of two billion places
        (
            b"\x80\x04})" + b"".join(b"\x94h%c\x86" % level for level in range(200)) + b"Ns.",
            "no G_ema",
        ),  # a key that takes 2²⁰⁰ steps to hash
        (b"\x80\x04})" + b"\x85" * 20_000 + b"Ns.", "no G_ema"),
    ],
    ids=range(9),
)
def test_other_files_are_refused_in_little_memory(tmp_path, data, words):
    tracemalloc.start()
    try:
        assert words in refusal(tmp_path, data)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_an_endless_pickle_is_refused(tmp_path):
    assert "more objects" in refusal(tmp_path, b"\x80\x04" + b"N" * 1_000_001)


@pytest.mark.parametrize(
    ("shape", "path", "change", "words"),
    [
        (0, ("synthesis", "b8"), {"architecture": "resnet"}, "resnet"),
        (0, ("mapping",), {"z_dim": 10**9}, "does not fit"),
        (0, ("mapping",), {"num_layers": 10**9}, "mapping layers"),
        (0, ("mapping",), {"_buffers": {"w_avg": torch.full((5,), torch.nan)}}, "not finite"),
        (0, ("mapping",), {"_buffers": {"w_avg": torch.zeros(1).expand(10**12)}}, "damaged"),
        (0, ("mapping",), {"_buffers": dict.fromkeys(map(str, range(99)), torch.zeros(9999))}, "larger than the file"),
        (0, ("synthesis", "b8"), {"_buffers": {"resample_filter": torch.ones(4, 4)}}, "resample_filter"),
        (1, ("synthesis", "L0_12_3"), {"padding": [10**6, 1 - 10**6] * 2}, "do not fit"),
    ],
)
def test_an_altered_generator_is_refused(tmp_path, shape, path, change, words):
    call = made(SHAPES[shape])[1]
    part(call, *path).update(change)
    assert words in refusal(tmp_path, call)


def test_modules_that_multiply_are_refused(tmp_path):
    call = None
    for _ in range(40):
        state = {"_parameters": {}, "_buffers": {}, "_modules": {"a": call, "b": call}}
        call = Call(_reconstruct_persistent_obj, {"state": state})
    assert "too many parts" in refusal(tmp_path, call)


@pytest.mark.parametrize("shape", SHAPES)
def test_damage_never_escapes_as_another_error(tmp_path, shape):
    generator, call = made(shape)
    data = pickle.dumps({"G_ema": call})
    paths = [name.split(".") if name else [] for name, _ in generator.named_modules()]
    tensors = [torch.zeros(size) for size in ((), (0,), (1,), (4, 4), (0, 3, 3, 3), (1,) * 9)]

    def make(rng):
        if rng.random() < 0.3:
            return with_odd_bytes(rng, data)
        state = part(altered := persistent(generator), *rng.choice(paths))
        group = rng.choice([state, state, state["_parameters"] or state, state["_buffers"] or state])
        group[rng.choice(list(group))] = rng.choice(tensors if group is not state and rng.random() < 0.8 else ODD)
        return pickle.dumps({"G_ema": altered})

    fuzz(tmp_path / "network.pkl", make, lambda path: draw(limbal.StyleGANDecoder(path, label=1)), 30)
