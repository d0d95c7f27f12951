from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import limbal
from limbal.analysis.network import Channel
from limbal.analysis.overlay import mask_image
from limbal.analysis.resampling import to_array, to_tensor
from limbal.eye.render import regions, render
from limbal.eye.sampling import sample
from limbal.io.weights import shipped
from limbal.training import loop
from limbal.training.fine_tuning import Example, FineTuningRecipe, mask_loss


@cache
def new_look(seed):
    """The negative of an eye, which is like no view that the segmenter has learnt, the eye itself, and its mask."""
    scene = sample(seed)
    camera = replace(scene.camera, width=320, height=240, x=150, y=125, scale=scene.camera.scale / 2, defocus=0.3)
    scene = replace(scene, camera=camera)
    image, truth = to_array(render(scene)), regions(scene)
    mask = truth.iris * (1 - truth.pupil) * truth.below_upper_lid * truth.above_lower_lid > 0.5
    return 255 - image, image, mask.byte().numpy()


@pytest.fixture
def manifest(tmp_path):
    for seed, white in enumerate([1, 255, 1, 255]):
        image, _, mask = new_look(seed)
        limbal.write_image(tmp_path / f"{seed}.png", image, note="")
        limbal.write_image(tmp_path / f"mask{seed}.png", white * mask, note="")
    (tmp_path / "masks.csv").write_text("path,mask\n" + "".join(f"{seed}.png,mask{seed}.png\n" for seed in range(4)))
    return tmp_path / "masks.csv"


def overlap(segmenter, image, mask):
    try:
        found = mask_image(segmenter(to_tensor(image))) > 0
    except limbal.NoIrisError:
        return 0.0
    return (found & mask).sum() / (found | mask).sum()


def test_a_new_look_is_learnt_and_the_old_one_kept(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr("limbal.analysis.segmenter.LEAST_CONFIDENCE", 0.7)  # So few steps leave the maps soft.
    start = shipped("segmenter-1")  # the smallest network, which is the quickest to train
    loop.train(FineTuningRecipe(manifest, steps=30, batch_size=4, start=start), tmp_path / "tuned.safetensors")
    held_out = [new_look(seed) for seed in range(16, 21)]
    (new_before, old_before), (new_after, old_after) = (
        np.mean([[overlap(segmenter, image, mask) for image in images] for *images, mask in held_out], axis=0)
        for segmenter in (limbal.Segmenter(start), limbal.Segmenter(tmp_path / "tuned.safetensors"))
    )
    assert new_before < 0.2 and new_after > 0.7 and old_after > 0.9 * old_before


def test_the_mask_loss_is_the_cross_entropy_of_the_product():
    generator = torch.Generator().manual_seed(0)
    logits, masks = torch.randn(2, 6, 5, 5, generator=generator), torch.rand(2, 5, 5, generator=generator)
    pupil, iris, below, above, lash, glint = logits.sigmoid().unbind(1)
    product = iris * (1 - pupil) * below * above * (1 - lash) * (1 - glint)
    assert torch.isclose(mask_loss(logits, masks), F.binary_cross_entropy(product, masks))
    assert mask_loss(1000 * torch.tensor([-1.0, 1, 1, 1, -1, -1]).view(1, 6, 1, 1), masks).isfinite()


def test_where_the_segmenter_fails_the_mask_gives_the_crop(manifest, tmp_path):
    def failing(image):
        raise limbal.NoIrisError

    _, _, mask = new_look(0)
    specked = mask.copy()
    specked[5:8, 5:8] = 1
    limbal.write_image(tmp_path / "specked.png", specked, note="")
    example, scene = Example.of(tmp_path / "0.png", tmp_path / "specked.png", failing), sample(0)
    radius = scene.camera.scale / 2 * scene.anatomy.limbus_radius
    assert [*example.iris.centre, example.iris.radius] == pytest.approx([150, 125, radius], abs=2)
    assert example.hole.radius == pytest.approx(radius * scene.state.pupil_ratio / 100, abs=2)

    rng = np.random.default_rng(0)
    shares = []
    for image, seen, ones, zeros in (example.draw(rng) for _ in range(12)):
        assert image[0, ones[Channel.PUPIL]].median() > image[0, seen > 0.5].median()
        assert seen[ones[Channel.PUPIL]].max() < 0.5 and not (ones & zeros).any()
        shares.append(float(seen.mean()))
    assert min(shares) < 0.1 and max(shares) > 0.25  # whole frames and crops


def test_masks_of_classes_teach_the_same_as_masks_of_the_iris(manifest, tmp_path):
    manifest.write_text("path,mask\n0.png,mask0.png\n")
    (plain,) = FineTuningRecipe(manifest).examples
    mask, (y, x) = new_look(0)[2], np.ogrid[-125:115, -150:170]
    classes = np.where(mask, 2, np.where(np.hypot(x, y) < 0.8 * float(plain.iris.radius), 3, abs(y) < 30))
    classes[np.hypot(x, y) > 1.3 * float(plain.hole.radius)] %= 3
    limbal.write_image(tmp_path / "mask0.png", classes.astype(np.uint8), note="", force=True)
    (example,) = FineTuningRecipe(manifest).examples
    assert classes.max() == 3 and example.digest == plain.digest
    assert all(map(torch.equal, *(each.draw(np.random.default_rng(0)) for each in (example, plain))))


def test_a_run_resumes_exactly_but_not_on_changed_data(manifest, tmp_path, monkeypatch):
    def run(name, report=lambda step, loss: None):
        loop.train(FineTuningRecipe(manifest, steps=2, batch_size=2), tmp_path / name, report=report)
        return (tmp_path / name).read_bytes()

    def stop(step, loss):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run("resumed", stop)
    _, _, mask = new_look(0)
    limbal.write_image(tmp_path / "mask0.png", np.roll(mask, 1), note="", force=True)
    with pytest.raises(limbal.FileError, match="this run began with"):
        run("resumed")
    limbal.write_image(tmp_path / "mask0.png", mask, note="", force=True)
    assert run("resumed") == run("unbroken")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda mask: mask[::2, ::2], "160×120 pixels"), (lambda mask: 0 * mask, "empty"), (lambda m: 1 - m, "white in")],
)
def test_a_wrong_mask_is_named(manifest, tmp_path, spoil, cause):
    limbal.write_image(tmp_path / "mask0.png", spoil(new_look(0)[2]), note="", force=True)
    with pytest.raises(limbal.FileError, match=f"mask0.png: the mask is {cause}"):
        loop.train(FineTuningRecipe(manifest, steps=1), tmp_path / "tuned.safetensors")
