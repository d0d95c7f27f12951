import pytest
import torch
import torch.nn.functional as F

import limbal
from limbal.io.weights import load_weights
from limbal.recognition.learned import LearnedMatcher
from limbal.training import loop
from limbal.training.filters import fast_ica
from limbal.training.matcher import MatcherRecipe
from limbal.training.segmenter import SegmenterRecipe


def stop_at(last):
    def report(step, loss):
        if step == last:
            raise KeyboardInterrupt

    return report


@pytest.mark.parametrize("recipe", [SegmenterRecipe, MatcherRecipe])
def test_a_resumed_run_equals_an_unbroken_one(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    loop.train(recipe(5, 2), tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        loop.train(recipe(5, 2), tmp_path / "broken", report=stop_at(3))
    with pytest.raises(limbal.FileError, match="began with"):
        loop.train(recipe(5, 2, seed=1), tmp_path / "broken")
    steps = []
    loop.train(recipe(5, 2), tmp_path / "broken", report=lambda step, loss: steps.append(step))
    assert steps == [4, 5]
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "whole").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "whole"]


def test_the_segmenter_learns(tmp_path):
    losses = []
    loop.train(SegmenterRecipe(40, 4), tmp_path / "weights", report=lambda step, loss: losses.append(loss))
    assert sum(losses[-5:]) < 0.8 * sum(losses[:5])
    limbal.Segmenter(tmp_path / "weights")


def test_the_commands_write_weights_that_load(tmp_path, limbal_command):
    assert limbal_command("train", "matcher", "-o", tmp_path / "m", "--steps", 2, "--batch-size", 2).status == 0
    assert LearnedMatcher(tmp_path / "m").settings != LearnedMatcher().settings
    assert limbal_command("train", "matcher", "-o", tmp_path / "m").status == 1
    assert limbal_command("train", "filters", "-o", tmp_path / "f", "--eyes", 3).status == 0
    filters = load_weights(tmp_path / "f", "filters")[0]["filters"]
    assert torch.linalg.matrix_rank(filters.flatten(1)) == 5 and len(limbal.FilterBank(tmp_path / "f").filters) == 11


@pytest.mark.parametrize("seed", range(3))
def test_independent_sources_are_unmixed(seed):
    torch.manual_seed(seed)
    sources, mixing = torch.distributions.Laplace(0.0, 1.0).sample((4000, 3)).double(), torch.randn(6, 3).double()
    shares = F.normalize(fast_ica(sources @ mixing.T, 3, seed) @ mixing).abs()
    assert sorted(shares.argmax(1).tolist()) == [0, 1, 2] and shares.amax(1).min() > 0.99


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_missing_device_is_one_line(tmp_path, limbal_command, device):
    result = limbal_command("train", "segmenter", "-o", tmp_path / "s", "--device", device)
    assert result.status == 1 and device in result.err and result.err.count("\n") == 1
