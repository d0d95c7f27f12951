import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

import limbal
from limbal.analysis.quality import Quality, grey_scale_use, image_sharpness
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import Ellipse, Eyelids
from limbal.eye.layer import Layer
from limbal.eye.render import regions
from limbal.eye.sampling import sample

Y, X = np.mgrid[:360, :480]
GOOD = Quality(70, 5.1, 30, 0, 6, 80, 20, 90, 80.1, 0, 4.5, 30)


def drawn(x=240, y=180, greys=(20, 100, 180), ripple=0.0, offset=0, lid=-500.0, glints=None, blur=0.0):
    """The quality of flat discs of radius 40 and 100, from their true segmentation. `lid` is the upper lid's row."""
    past_pupil = np.hypot(X - x - offset, Y - y) - 40 - ripple * np.cos(4 * np.arctan2(Y - y, X - x - offset))
    image = np.where(np.hypot(X - x, Y - y) < 100, greys[1], greys[2])
    image = image + (greys[0] - greys[1]) / (1 + np.exp(np.minimum(past_pupil / 0.5, 50)))
    image = cv2.GaussianBlur(image, (0, 0), blur) if blur else image
    image[lid > Y] = 250
    clutter = torch.zeros(2, *X.shape)
    if glints is not None:
        image[glints], clutter[1, glints] = 255, 1
    lids = Eyelids(torch.tensor(float(x)), torch.tensor([[lid, 0, 0], [900.0, 0, 0]]))
    pupil, iris = Ellipse.circle(x + offset, y, 40), Ellipse.circle(x, y, 100)
    found = Segmentation(pupil, iris, lids, Layer(clutter, 0, 0, 1), torch.zeros(2), X.shape)
    return Quality.of(to_tensor(image.round().astype(np.uint8)), found)


def test_a_drawn_eye():
    quality = drawn(offset=8)
    assert quality.usable_area == pytest.approx(100, abs=0.5)
    assert quality.iris_sclera_contrast == pytest.approx(100 * 80 / 240)
    assert quality.iris_pupil_contrast == pytest.approx(100 * 2 / 2.75)
    assert quality.pupil_circularity > 99.5
    geometry = quality.iris_radius, quality.pupil_ratio, quality.concentricity, quality.margin
    assert geometry == pytest.approx((100, 40, 92, 100))
    assert quality.failures == ("grey_scale_use",)


@pytest.mark.parametrize("hidden", [{"lid": 179.5}, {"x": -0.5}, {"glints": X >= 240}], ids=["lid", "frame", "glints"])
def test_what_is_hidden_costs_area_and_leaves_the_contrasts(hidden):
    quality = drawn(**hidden)
    assert quality.usable_area == pytest.approx(50, abs=1)
    assert (quality.iris_sclera_contrast, quality.iris_pupil_contrast) == pytest.approx((100 / 3, 800 / 11))


@pytest.mark.parametrize(
    ("x", "y", "margin"), [(129.5, 180, 50), (364.5, 180, 25), (240, 114.5, 75), (240, 257.5, 10), (60, 180, 0)]
)
def test_margin_on_each_side(x, y, margin):
    assert drawn(x, y).margin == pytest.approx(margin, abs=0.01)


@pytest.mark.parametrize("ripple", [0.5, 1.0])
def test_circularity_sees_ripples_that_no_ellipse_has(ripple):
    # A cosine of amplitude a has the variance a² / 2, and the pupil's radius is 40.
    assert 100 - drawn(ripple=ripple).pupil_circularity == pytest.approx((100 * ripple / 40) ** 2 / 2, rel=0.15)


@pytest.mark.parametrize(
    ("scene", "unknown"),
    [
        ({"glints": np.hypot(X - 240, Y - 180) > 102}, {"iris_sclera_contrast"}),
        ({"glints": np.hypot(X - 240, Y - 180) < 33}, {"iris_sclera_contrast", "iris_pupil_contrast"}),
        ({"lid": 195.0}, {"pupil_circularity"}),
        ({"greys": (140, 100, 180)}, {"iris_sclera_contrast"}),
    ],
    ids=["no sclera", "no pupil", "little outline", "bright pupil"],
)
def test_what_cannot_be_measured_is_none_and_no_pass(scene, unknown):
    quality = drawn(**scene)
    assert {name for name, value in vars(quality).items() if value is None} == unknown
    assert unknown <= set(quality.failures)


@pytest.mark.parametrize("blur", [2, 4, 6])
def test_defocus_is_the_blur_of_the_pupils_edge_against_the_iris_radius(blur):
    assert drawn(blur=blur).defocus == pytest.approx(blur, abs=0.6)


def test_grey_scale_use_is_the_entropy():
    assert grey_scale_use(np.arange(0, 256, 4, np.uint8).reshape(8, 8)) == pytest.approx(6)
    assert grey_scale_use(np.array([[0, 0], [9, 255]], np.uint8)) == pytest.approx(1.5)


def test_sharpness_of_stripes():
    # The kernel's columns sum to 10, 29, 26, -28, -74, -28, 26, 29, 10, so one bright column in four gives -54.
    stripes = (100 + 20 * (X % 4 == 0)).astype(np.uint8)
    power = (54 * 20) ** 2
    assert image_sharpness(stripes) == pytest.approx(100 * power**2 / (power**2 + 1.8e6**2), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("usable_area", 69.9),
        ("iris_sclera_contrast", 5),
        ("iris_pupil_contrast", 29.9),
        ("grey_scale_use", 5.9),
        ("iris_radius", 79.9),
        ("pupil_ratio", 19.9),
        ("pupil_ratio", 70.1),
        ("concentricity", 89.9),
        ("margin", 80),
        ("score", 29.9),
    ],
)
def test_recommended_values(name, value):
    poor = replace(GOOD, **{name: value})
    assert GOOD.passed and not poor.passed and poor.failures == (name,)


def test_a_simulated_eye(eye):
    scene, measured = sample(1), limbal.measure(eye(1))
    truth = regions(scene)
    annulus = truth.iris * (1 - truth.pupil)
    between_lids = float(100 * (annulus * truth.below_upper_lid * truth.above_lower_lid).sum() / annulus.sum())
    assert between_lids - 15 < measured.quality.usable_area < between_lids + 3
    assert measured.quality.pupil_ratio == pytest.approx(scene.state.pupil_ratio, abs=3)
    assert measured.quality.iris_radius == pytest.approx(scene.camera.scale * scene.anatomy.limbus_radius, rel=0.04)
    assert pickle.loads(pickle.dumps(measured)) == measured and len(pickle.dumps(measured)) < 1000


def test_the_score_falls_with_blur_and_fails_before_matching_does(eye):
    images = [eye(1), *(cv2.GaussianBlur(eye(1), (0, 0), sigma) for sigma in (3, 7.5))]
    sharp, soft, blurred = (limbal.measure(image).quality for image in images)
    assert sharp.score > soft.score > 30 > blurred.score and "score" in blurred.failures
    assert soft.passed and limbal.compare(images[1], eye(1, 1)).match
    with pytest.raises(limbal.QualityError, match="quality score is"):
        limbal.template(images[1], recogniser=limbal.Recogniser(min_quality=soft.score + 1))


def test_a_user_sets_the_limits(eye, tmp_path, limbal_command):
    limbal.write_image(path := tmp_path / "eye.png", eye(1), note="Synthetic")
    assert limbal.measure(path, limits={"score": 99.9, "pupil_ratio": (5, 10)}).quality.failures == (
        "pupil_ratio",
        "score",
    )
    run = limbal_command("measure", path, "--limit", "iris-radius=:50", "--limit", "score=99.9")
    assert "fail: iris_radius" in run.out and ", score " in run.out
    assert {limbal_command("measure", path, "--limit", text).status for text in ("score", "x=1", "score=9:1")} == {2}
