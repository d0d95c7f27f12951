import numpy as np
import pytest
import torch
from test_stylegan import randomised

import limbal
from limbal.analysis.resampling import to_array
from limbal.editing.inversion.encoder import encoder_for
from limbal.editing.stylegan.files import generator_from, save_generator
from limbal.editing.stylegan.synthesis import Shape
from limbal.io.weights import load_weights, save_weights


@pytest.fixture(scope="module")
def inversion(eye):
    return limbal.invert(eye(3)[60:-60, 100:-100], steps=20)


def test_tuned_noise_keeps_the_identity_through_an_edit(inversion, eye):
    editor = limbal.Editor(inversion.latent)
    assert inversion.match and np.array_equal(editor.image, inversion.image)
    edited = editor.edit(pupil_ratio=editor.measured.pupil_ratio + 10).image
    assert limbal.compare(edited, eye(3, 1)).match and not limbal.compare(edited, eye(4)).match


def test_w_alone_loses_the_identity(inversion, eye):
    latent = limbal.Latent(inversion.latent.generator, inversion.latent.start)
    assert not limbal.compare(to_array(latent(latent.start)), eye(3, 1)).match


def test_a_saved_latent_renders_the_same_image_and_is_edited(inversion, tmp_path, limbal_command):
    inversion.latent.save(tmp_path / "eye.latent")
    assert limbal_command("edit", tmp_path / "eye.latent", "-o", tmp_path / "same.png").status == 0
    assert np.array_equal(limbal.read_image(tmp_path / "same.png"), inversion.image)
    (record,) = limbal_command(
        "edit", tmp_path / "eye.latent", "--pupil-ratio", 50, "-o", tmp_path / "out.png", "--json"
    ).records
    assert record["pupil_ratio"] == pytest.approx(50, abs=1) and b"Edited" in (tmp_path / "out.png").read_bytes()


@pytest.mark.parametrize(("method", "space"), [("encoder", "w+"), ("hybrid", "w"), ("optimise", "z")])
def test_the_papers_ways_find_the_pupil(method, space):
    wide = limbal.edit(limbal.StyleGANDecoder(seed=2, space="w"), pupil_ratio=52).image
    result = limbal.invert(wide, method=method, space=space, steps=15)
    assert not result.latent.noise and limbal.measure(result.image).pupil_ratio == pytest.approx(52, abs=4)


@pytest.fixture
def plain(eye):
    """A standard StyleGAN2, whose image is one eye whatever the latent."""
    generator = randomised(Shape([1], (120, 160), clamp=None))
    block, small = generator.synthesis.b4, torch.nn.functional.avg_pool2d(torch.tensor(eye()[None] / 127.5), 4)
    for tensor in (block.const, block.conv1.bias, block.torgb.affine.weight):
        tensor.zero_()
    block.conv1.noise_const.copy_(small[0] + 1), block.conv1.noise_strength.fill_(1)
    block.torgb.affine.bias.fill_(1), block.torgb.weight.fill_(2**-0.5), block.torgb.bias.fill_(-2)
    return generator


def test_any_generator_is_inverted_through_the_command(plain, eye, tmp_path, limbal_command):
    save_generator(tmp_path / "plain", plain)
    limbal.write_image(tmp_path / "eye.png", eye(5), note="Synthetic")
    common = "invert", tmp_path / "eye.png", "-o", tmp_path / "latent", "--weights", tmp_path / "plain"
    refused = limbal_command(*common, "--method", "hybrid")
    assert refused.status == 1 and "limbal train encoder" in refused.err
    assert limbal_command(*common, "--steps", 30, "--picture", tmp_path / "shown.png", "--json").records[0]["match"]
    assert limbal.compare(limbal.read_image(tmp_path / "shown.png"), eye(5)).match
    assert limbal_command(*common).status == 1  # The latent exists.
    other = limbal_command("edit", tmp_path / "latent", "-o", tmp_path / "out.png")
    assert other.status == 1 and "another generator" in other.err
    same = limbal_command("edit", tmp_path / "latent", "--weights", tmp_path / "plain", "-o", tmp_path / "out.png")
    assert same.status == 0
    assert np.array_equal(*(limbal.read_image(tmp_path / name) for name in ("shown.png", "out.png")))


def test_an_encoder_belongs_to_its_generator(plain, tmp_path, limbal_command):
    save_generator(tmp_path / "plain", plain)
    trained = limbal_command(
        "train", "encoder", "--weights", tmp_path / "plain", "-o", tmp_path / "e", "--steps", 2, "--batch-size", 2
    )
    assert trained.status == 0 and encoder_for(plain, tmp_path / "e")(torch.zeros(1, 1, 480, 640)).shape == (1, 5)
    assert encoder_for(plain, None) is None
    with pytest.raises(limbal.FileError, match="another generator"):
        encoder_for(generator_from(None), tmp_path / "e")


@pytest.mark.parametrize(
    "damage",
    [
        lambda tensors, settings: tensors.pop("latent"),
        lambda tensors, settings: tensors.pop("noise/03"),
        lambda tensors, settings: tensors["latent"].fill_(torch.nan),
        lambda tensors, settings: tensors.update(latent=torch.zeros(3)),
        lambda tensors, settings: tensors.update(a=torch.zeros(512)),
        lambda tensors, settings: settings.update(space=["w"]),
        lambda tensors, settings: settings.update(label="x"),
        lambda tensors, settings: settings.pop("fit"),
    ],
)
def test_a_damaged_latent_is_named(inversion, tmp_path, damage):
    inversion.latent.save(tmp_path / "whole")
    tensors, settings = load_weights(tmp_path / "whole", "latent")
    damage(tensors, settings)
    save_weights(tmp_path / "damaged", tensors, "latent", settings=settings)
    with pytest.raises(limbal.LimbalError, match="damaged"):
        limbal.Latent.load(tmp_path / "damaged")


def test_a_picture_with_no_eye_is_refused():
    with pytest.raises(limbal.NoIrisError):
        limbal.invert(np.full((480, 640), 90, np.uint8))
