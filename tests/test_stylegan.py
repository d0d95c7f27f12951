import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.signal import convolve2d, correlate2d, upfirdn

import limbal
from limbal.analysis.resampling import to_array
from limbal.editing.stylegan.alias_free import AliasFreeShape, Stage
from limbal.editing.stylegan.decoder import StyleGANDecoder
from limbal.editing.stylegan.files import load_generator, save_generator
from limbal.editing.stylegan.generator import Generator, Latents
from limbal.editing.stylegan.layers import blur
from limbal.editing.stylegan.synthesis import Shape

FILTER = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 16


def randomised(shape, labels=0):
    torch.manual_seed(0)
    generator = Generator(Latents(6, 5, labels), shape).eval().requires_grad_(False)
    for name, tensor in generator.state_dict().items():
        if name.endswith(("bias", "noise_strength", "w_avg", "_filter")):
            tensor.add_(0.2 * torch.randn_like(tensor))
    return generator


def leaky(x):
    return np.maximum(x, 0.2 * x) * 2**0.5


def spaced(x):
    result = np.zeros((2 * x.shape[0] - 1, 2 * x.shape[1] - 1))
    result[::2, ::2] = x
    return result


def test_stylegan2_is_the_papers_equations():
    generator = randomised(Shape([3, 2], (3, 4), colours=3), labels=2)
    p = {name: tensor.double().numpy() for name, tensor in generator.state_dict().items()}

    def dense(name, x, rate=1.0):
        return rate * (p[f"{name}.weight"] @ x / len(x) ** 0.5 + p[f"{name}.bias"])

    def modulated(name):
        return p[f"{name}.weight"] * dense(f"{name}.affine", w)[:, None, None]

    def layer(name, x, convolve):
        weights = modulated(name)
        weights /= np.sqrt((weights**2).sum((1, 2, 3), keepdims=True))
        x = np.array([sum(map(convolve, x, kernels)) for kernels in weights])
        return leaky(x + p[f"{name}.noise_strength"] * p[f"{name}.noise_const"] + p[f"{name}.bias"][:, None, None])

    def painted(name, x):
        return np.tensordot(modulated(name)[..., 0, 0], x, 1) / len(x) ** 0.5 + p[f"{name}.bias"][:, None, None]

    def same(x, kernel):
        return correlate2d(x, kernel, "same")

    def doubling(x, kernel):
        return convolve2d(np.pad(convolve2d(spaced(x), kernel), 1), FILTER, "valid")

    parts = np.random.RandomState(7).randn(6), dense("mapping.embed", np.array([0, 1]))
    w = np.concatenate([part / np.sqrt(np.mean(part**2)) for part in parts])
    w = leaky(dense("mapping.fc1", leaky(dense("mapping.fc0", w, 0.01)), 0.01))
    w = 0.3 * p["mapping.w_avg"] + 0.7 * w
    small = layer("synthesis.b4.conv1", p["synthesis.b4.const"], same)
    large = layer("synthesis.b8.conv1", layer("synthesis.b8.conv0", small, doubling), same)
    skip = [convolve2d(np.pad(spaced(x), 2), FILTER, "valid") for x in painted("synthesis.b4.torgb", small)]
    made = generator(generator.z_of(7), torch.tensor([1]), 0.7)[0]
    np.testing.assert_allclose(made, skip + painted("synthesis.b8.torgb", large), atol=1e-4)


ALIAS_FREE = AliasFreeShape(
    4,
    8.0,
    2.0,
    [Stage(12, 3, 1, 2, 2, [4], [4, 4], [3, 2, 3, 2], 256.0), Stage(12, 1, 1, 1, 1, [], [], [0] * 4, 256.0)],
)


def test_stylegan3_activates_between_its_filters():
    layer = randomised(ALIAS_FREE).synthesis.L0_12_3
    x, taps = torch.randn(1, 1, 12, 12), layer.up_filter.numpy()
    large = 4 * upfirdn(taps, upfirdn(taps, x[0, 0].numpy(), 2, axis=0), 2, axis=1)
    expected = convolve2d(leaky(large), layer.down_filter.numpy(), "valid")[::2, ::2]
    np.testing.assert_allclose(layer._activate(x)[0, 0], expected, atol=1e-5)


def test_stylegan3_moves_with_its_input_and_survives_saving(tmp_path):
    generator = randomised(ALIAS_FREE)
    before = generator(generator.z_of(1))[0, 0]
    generator.synthesis.input.transform[0, 2] = 1 / 8  # one pixel
    save_generator(tmp_path / "g", generator)
    after = load_generator(tmp_path / "g")(generator.z_of(1))[0, 0]
    assert not torch.allclose(after, before, atol=1e-3)
    torch.testing.assert_close(after[:, 2:-3], before[:, 3:-2])


@pytest.mark.parametrize("padding", [1, 2])
def test_the_blur_has_true_derivatives(padding):
    x = torch.randn(1, 2, 4, 5, dtype=torch.double, generator=torch.Generator().manual_seed(0)).requires_grad_()
    assert torch.autograd.gradcheck(blur, (x, padding))
    assert torch.autograd.gradgradcheck(lambda x: blur(x, padding) ** 2, x)


@pytest.mark.parametrize(("shape", "styles"), [(Shape([4, 3, 2], colours=3), 6), (ALIAS_FREE, 3)])
def test_every_space_starts_at_the_same_image_and_has_gradients(shape, styles):
    generator, images = randomised(shape, labels=3), []
    for space, size in (("z", 6), ("w", 5), ("w+", 5 * styles)):
        decoder = StyleGANDecoder(generator, 4, space=space, truncation=0.5, label=2)
        latent = decoder.start.clone().requires_grad_()
        images.append(decoder(latent))
        assert latent.shape == (size,) and torch.autograd.grad(images[-1].sum(), latent)[0].all()
        assert images[-1].shape == (480, 640) and 0 <= images[-1].min() < images[-1].max() <= 1
        torch.testing.assert_close(images[-1], images[0])


def test_a_square_is_stretched_or_padded():
    generator = randomised(Shape([4, 3, 2]))
    stretched, padded = (to_array((d := StyleGANDecoder(generator, fit=fit))(d.start)) for fit in ("stretch", "pad"))
    assert (padded[:, :80] == 192).all() and (padded[:, 560:] == 192).all()
    assert np.abs(stretched[:, 2::4].astype(int) - padded[:, 81:560:3]).mean() < 1 < stretched.std()


@pytest.fixture(scope="module")
def eyes(eye, tmp_path_factory):
    """A generator built by hand, whose one style fades between a picture of an eye and a blurred one."""
    generator = Generator(Latents(2, 2, layers=1), Shape([2], (480, 640))).requires_grad_(False)
    block, picture = generator.synthesis.b4, torch.from_numpy(eye()) / 255
    soft = torch.nn.functional.avg_pool2d(picture[None], 5, 1, 2, count_include_pad=False)[0]
    for tensor in block.parameters():
        tensor.zero_()
    block.const[0] = picture
    block.conv1.weight[:, :, 1, 1] = torch.eye(2)
    block.conv1.affine.bias += 1
    block.torgb.weight += 2
    block.torgb.bias -= 1
    # The second map is the detail alone, once the activation has let both of its signs through.
    block.const[1] = torch.where(picture > soft, 1, 5) * (picture - soft)
    block.torgb.affine.bias[0] = 1
    block.torgb.affine.weight[1] = 0.2
    generator.mapping.fc0.weight.copy_(100 * torch.eye(2))
    path = tmp_path_factory.mktemp("generator") / "eyes.safetensors"
    save_generator(path, generator)
    return path


def test_the_command_edits_a_seed(eyes, eye, tmp_path, limbal_command):
    common = "edit", "--seed", 1, "--decoder", "stylegan", "--weights", eyes, "--truncation", 0, "--json"
    start = limbal_command(*common, "-o", tmp_path / "start.png").records[0]
    assert np.array_equal(limbal.read_image(tmp_path / "start.png"), eye())
    target = start["sharpness"] + 10
    result = limbal_command(*common, "--space", "w+", "--sharpness", target, "-o", tmp_path / "sharp.png")
    assert result.status == 0 and result.records[0]["steps"] > 0
    assert limbal.measure(limbal.read_image(tmp_path / "sharp.png")).sharpness == pytest.approx(target, abs=1)


def test_wrong_options_are_named(tmp_path, limbal_command):
    save_generator(tmp_path / "classes", randomised(Shape([2]), labels=3))
    save_generator(tmp_path / "plain", randomised(Shape([2])))
    for options, status, words in [
        (["--weights", tmp_path / "classes"], 1, "from 0 to 2"),
        (["--weights", tmp_path / "classes", "--label", 3], 1, "from 0 to 2"),
        (["--weights", tmp_path / "plain", "--label", 0], 1, "not conditional"),
        (["--weights", tmp_path / "plain", "--truncation", "nan"], 1, "finite"),
        (["--weights", tmp_path / "missing"], 1, "missing: cannot read"),
    ]:
        result = limbal_command("edit", "--seed", 0, "--decoder", "stylegan", "-o", tmp_path / "o.png", *options)
        assert result.status == status and words in result.err and result.err.count("\n") == 1
    assert limbal_command("edit", "--seed", 0, "--space", "w", "-o", tmp_path / "o.png").status == 2
    assert not (tmp_path / "o.png").exists()


def test_a_module_of_ones_own_is_a_decoder():
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "own_generator.py"))
    result = example["result"]
    assert limbal.measure(result.image).pupil_ratio == pytest.approx(example["target"], abs=1)
    assert limbal.compare(result.image, example["start"].image).match
