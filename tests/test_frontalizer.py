import pickle
from functools import cache

import numpy as np
import pytest
import torch
from scipy.stats import wasserstein_distance
from skimage.metrics import structural_similarity

from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_array
from limbal.analysis.strips import ANGLES, ROWS, Strip
from limbal.errors import FileError
from limbal.io.images import write_image
from limbal.io.weights import load_weights, save_weights
from limbal.recognition import gabor, hamming
from limbal.recognition.frontalizer import Frontalizer
from limbal.recognition.pix2pix import CUES, Architecture, Discriminator, Generator, displace
from limbal.recognition.unwrapping import unwrapper_named
from limbal.training import strip_losses as losses
from limbal.training.captures import capture
from limbal.training.frontalizer import FrontalizerRecipe
from limbal.training.loop import train
from limbal.training.strip_pairs import FixedPairs, Pair, Unwrapped, paired


@cache
def seen(person, gaze=0.0):
    image = capture((person, 77), int(gaze) % 360, gaze)
    return image, examine(image)


def noise(seed, *shape):
    return torch.rand(shape or (2, 1, ROWS, ANGLES), generator=torch.Generator().manual_seed(seed))


def view_of(pixels, mask):
    codes = gabor.encode(Strip(pixels, mask))[None]
    return Unwrapped(torch.stack([pixels, mask]).half(), torch.zeros(CUES, ANGLES), codes)


def test_ssim_agrees_with_scikit_image():
    x = noise(0, 1, 1, ROWS, ANGLES)
    y = 0.5 * x + 0.3 * noise(1, 1, 1, ROWS, ANGLES)
    expected = structural_similarity(x[0, 0].numpy(), y[0, 0].numpy(), data_range=1)
    assert float(losses.ssim(x, y)) == pytest.approx(expected, abs=1e-5)


def test_the_wasserstein_terms_agree_with_scipy():
    x, y = noise(0, 1, 1, 8, 16), 0.4 + 0.1 * noise(1, 1, 1, 8, 16)
    assert float(losses.wasserstein_of_pixels(x, y)) == pytest.approx(wasserstein_distance(x.ravel(), y.ravel()))
    assert float(losses.wasserstein_of_means(x, x + 0.25)) == pytest.approx(0.25)


@pytest.mark.parametrize("name", sorted(set(losses.LOSSES) - {"matrix-product"}))
def test_a_loss_is_zero_for_the_right_strip_and_has_a_gradient_elsewhere(name):
    _, loss = losses.LOSSES[name]
    frontal, other = noise(0), (noise(1) ** 2).requires_grad_()
    assert float(loss(frontal, frontal)) == pytest.approx(0, abs=1e-4)
    (value := loss(other, frontal)).backward()
    assert value > 0.1 and other.grad.abs().sum() > 0


def test_the_matrix_product_as_printed_rewards_a_dark_strip():
    frontal = noise(0)
    assert losses.matrix_product(frontal / 2, frontal) == pytest.approx(losses.matrix_product(frontal, frontal) / 2)
    assert float(losses.matrix_product(torch.ones_like(frontal), frontal)) == pytest.approx(float(frontal.mean()))


def test_the_mask_moves_with_the_pixels_round_the_ring_and_nothing_is_seen_beyond_the_rows():
    strips = noise(0, 1, 2, ROWS, ANGLES)
    moved = displace(strips, torch.tensor([-5.0, 3.0]).view(1, 2, 1, 1).expand(1, 2, ROWS, ANGLES))
    assert torch.allclose(moved[:, :, :-3], strips.roll(5, -1)[:, :, 3:], atol=1e-3)
    assert not moved[:, 1, -3:].any()


def test_the_papers_networks_have_the_size_of_pix2pix():
    with torch.device("meta"):
        generator = Generator(Architecture.choose(paper=True, width=None, square=True, one_angle=True))
        verdicts = Discriminator(64)(torch.empty(1, 2, 256, 256))
    assert sum(parameter.numel() for parameter in generator.parameters()) == pytest.approx(54.4e6, rel=0.01)
    assert verdicts.shape == (1, 1, 30, 30)


def test_the_shipped_one_brings_mates_nearer_and_not_strangers():
    people, frontalizer = range(6), unwrapper_named("pix2pix")
    references = np.stack([gabor.encode(seen(person)[1].strip) for person in people])
    probes = [seen(person, 50.0 * (-1) ** person) for person in people]
    before, after = (
        np.array([hamming.search(gabor.encode(unwrap(*probe)[0]), references, plain=True)[0] for probe in probes])
        for unwrap in (unwrapper_named("elliptical"), frontalizer)
    )
    mated = np.eye(len(people), dtype=bool)
    assert after[mated].mean() < before[mated].mean() - 0.04
    assert after[~mated].mean() > before[~mated].mean() - 0.01


def test_it_is_deterministic_picklable_and_leaves_a_frontal_image_alone():
    frontalizer = Frontalizer()
    (one,), (other,) = frontalizer(*seen(0, 50.0)), pickle.loads(pickle.dumps(frontalizer))(*seen(0, 50.0))
    assert torch.equal(one.pixels, other.pixels) and torch.equal(one.mask, other.mask)
    assert frontalizer(*seen(0))[0] is seen(0)[1].strip


@pytest.mark.parametrize("architecture", [{"width": 10**6}, {"width": 8.0}, {"width": 4}, {"base": []}, {"x": 1}, 3])
def test_weights_that_misdescribe_their_generator_are_refused(tmp_path, architecture):
    path = tmp_path / "odd.safetensors"
    save_weights(path, Generator(Architecture()).state_dict(), "frontalizer", settings={"architecture": architecture})
    with pytest.raises(FileError, match="odd.safetensors"):
        Frontalizer(path)


def test_a_pair_is_aligned_in_rotation_and_a_stranger_is_dropped():
    own, other = (seen(person)[1].strip for person in range(2))
    rolled = view_of(own.pixels.roll(10, -1), own.mask.roll(10, -1))
    (pair,) = paired([rolled, view_of(other.pixels, other.mask)], [view_of(own.pixels, own.mask)])
    off_angle, _, frontal = pair.tensors()
    assert torch.equal(off_angle, frontal)


def test_training_learns_a_displacement_that_carries_over_to_another_eye(tmp_path):
    def shifted(person):
        strip = seen(person)[1].strip
        return view_of(strip.pixels.roll(5, -1), strip.mask.roll(5, -1)), view_of(strip.pixels, strip.mask)

    pairs = FixedPairs([Pair(*shifted(person), 0) for person in range(3)])
    train(FrontalizerRecipe(pairs, Architecture(width=4), ["bands"], 40, 2), tmp_path / "w")
    probe, frontal = shifted(3)
    made = Frontalizer(tmp_path / "w").convert(Strip(*probe.strip.float()), probe.cues)
    (distance,), (rotation,) = hamming.search(gabor.encode(made), frontal.codes, plain=True)
    assert rotation == 0 and distance < 0.25


@pytest.mark.parametrize("options", [["--base", "ray-traced"], ["--paper", "--square", "--gaze", -50]])
def test_the_command_trains_on_simulated_eyes(limbal_command, tmp_path, options):
    path = tmp_path / "w.safetensors"
    result = limbal_command("train", "frontalizer", "-o", path, "--steps", 1, "--batch-size", 2, "--width", 2, *options)
    assert result.status == 0
    frontalizer = Frontalizer(path)
    assert frontalizer.architecture.displacement == ("--paper" not in options)
    assert frontalizer(*seen(0, 50.0))[0].pixels.shape == (ROWS, ANGLES)


def test_the_command_trains_on_a_manifest_and_names_a_bad_image(limbal_command, tmp_path):
    for gaze in (0, 30):
        write_image(tmp_path / f"{gaze}.png", to_array(seen(0, float(gaze))[0]), note="synthetic")
    (tmp_path / "bad.png").write_text("no image")
    data, path = tmp_path / "data.csv", tmp_path / "w.safetensors"
    command = "train", "frontalizer", "-o", path, "--data", data, "--steps", 1, "--batch-size", 2

    data.write_text("path,subject,eye\n0.png,a,L\n30.png,a,L\n")
    assert "expected a gaze column" in limbal_command(*command).err
    data.write_text("path,subject,eye,gaze\n0.png,a,L,0\n30.png,a,L,30\nbad.png,a,L,30\n")
    assert "no image at -50°" in limbal_command(*command, "--gaze", -50).err
    assert limbal_command(*command, "--loss", "l3").status == 2
    result = limbal_command(*command)
    assert result.status == 1 and "bad.png" in result.err
    assert load_weights(path, "frontalizer")[1]["pairs"].startswith("1 pairs")
