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
