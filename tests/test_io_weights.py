import os
import sys

import pytest
import safetensors.torch
import torch
from torch import nn

from limbal.errors import FileError
from limbal.io import weights
from limbal.io.weights import load_network, load_weights, save_weights

MATRIX = torch.arange(6.0).reshape(3, 2)


def test_round_trip_of_views_and_tied_tensors(tmp_path):
    tensors = {"a": MATRIX, "tied": MATRIX, "view": MATRIX.T, "count": torch.tensor(3), "half": MATRIX.bfloat16()}
    save_weights(tmp_path / "w", tensors, "segmenter", settings={"widths": [1, 2]})
    loaded, settings = load_weights(tmp_path / "w", "segmenter")
    torch.testing.assert_close(loaded, tensors, rtol=0, atol=0)
    assert settings == {"widths": [1, 2]}


def test_refusals(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(weights, "VERSION", 2)
        save_weights(tmp_path / "newer", {"a": MATRIX}, "segmenter")
    save_weights(tmp_path / "other", {"a": MATRIX}, "matcher")
    (tmp_path / "cut").write_bytes((tmp_path / "other").read_bytes()[:-1])
    (tmp_path / "empty").touch()
    safetensors.torch.save_file({"a": MATRIX}, tmp_path / "foreign")
    torch.save({"a": MATRIX}, tmp_path / "pickle")
    causes = {
        "newer": "upgrade",
        "other": "expected 'segmenter' weights, got 'matcher'",
        "cut": "damaged",
        "empty": "damaged",
        "foreign": "did not write",
        "pickle": "not in safetensors format",
        "missing": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(FileError, match=f"{name}: .*{cause}"):
            load_weights(tmp_path / name, "segmenter")


def test_load_network(tmp_path):
    save_weights(tmp_path / "w", {"weight": MATRIX.half()}, "linear")
    network = nn.Linear(2, 3, bias=False)
    load_network(network, tmp_path / "w", "linear")
    assert torch.equal(network.weight, MATRIX)


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({}, "got nothing"),
        ({"weight": MATRIX.T}, r"expected shape \(3, 2\) for 'weight', got shape \(2, 3\)"),
        ({"weight": MATRIX, "bias": MATRIX}, "expected nothing for 'bias'"),
        ({"weight": 1 / MATRIX}, "not finite"),
    ],
)
def test_weights_that_do_not_fit(tmp_path, tensors, cause):
    save_weights(tmp_path / "w", tensors, "linear")
    with pytest.raises(FileError, match=cause):
        load_network(nn.Linear(2, 3, bias=False), tmp_path / "w", "linear")


@pytest.mark.parametrize("dtype", [torch.complex64, torch.uint32, torch.float8_e4m3fn])
def test_types_that_no_network_holds_are_refused(tmp_path, dtype):
    save_weights(tmp_path / "w", {"weight": MATRIX.to(dtype)}, "linear")
    with pytest.raises(FileError, match="damaged: some are of the type"):
        load_weights(tmp_path / "w", "linear")


def test_settings_nested_without_end_are_refused(tmp_path):
    safetensors.torch.save_file({}, tmp_path / "w", {"limbal": "[" * 100_000})
    with pytest.raises(FileError, match="did not write"):
        load_weights(tmp_path / "w", "linear")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf_8(tmp_path):
    save_weights(path := tmp_path / os.fsdecode(b"\xe9"), {"weight": MATRIX}, "linear")
    assert torch.equal(load_weights(path, "linear")[0]["weight"], MATRIX)
