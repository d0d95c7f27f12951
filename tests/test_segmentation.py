import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import limbal
from limbal.analysis.attributes import MEASURES, SHARPNESS_KERNEL, SharpnessFilter, eyelid_opening, sharpness
from limbal.analysis.gaze import elongation_at
from limbal.analysis.resampling import to_array, to_tensor, view
from limbal.analysis.segmentation import pixel_grid
from limbal.analysis.segmenter import default_segmenter
from limbal.analysis.shapes import Ellipse, Eyelids
from limbal.eye.render import outlines, regions, render
from limbal.eye.sampling import Greys, paint, sample
from limbal.eye.scene import Anatomy, Camera, State

quick = settings(max_examples=40, derandomize=True, deadline=None)


@quick
@given(st.floats(-500, 3000), st.floats(5, 400), st.floats(0.4, 1), st.floats(0, 3.14))
def test_an_ellipse_is_recovered_from_part_of_its_outline(x, major, ratio, angle):
    axes = torch.tensor([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).float()
    true = Ellipse(torch.tensor([x, 40.0]), axes @ torch.diag(torch.tensor([major, ratio * major])) @ axes.T)
    points, weights = true.points(48), torch.ones(48)
    points[:, :12] += 0.1 * major
    weights[:12] = 0
    fitted = Ellipse.fit(points, weights)
    assert torch.allclose(fitted.stretch, true.stretch, atol=2e-3 * major)
    assert torch.allclose(fitted.centre, true.centre, atol=2e-3 * major)
    assert ratio > 0.8 or float(fitted.radius) == pytest.approx(major, rel=2e-3)


def test_elongation_is_that_of_a_turned_limbus():
    limbus = Ellipse.fit(outlines(sample(0, gaze=35, gaze_vertical=-20))[1])
    assert torch.allclose(limbus.elongation, elongation_at(torch.tensor([35.0, -20])), atol=1e-3)


def test_lids_are_recovered_from_their_heights():
    true, x = (
        Eyelids(torch.tensor(900.0), torch.tensor([[200, 0.1, 0.002], [400, -0.05, -0.001]])),
        torch.arange(700, 1100),
    )
    fitted = Eyelids.fit(true.origin, x, torch.stack(true.at(x)), torch.ones(400))
    assert torch.allclose(fitted.coefficients, true.coefficients, rtol=1e-3)


@pytest.mark.parametrize("pitch", [0.6, 1.0, 3.7])
def test_a_view_puts_each_pixel_where_it_says(pitch):
    x, y = pixel_grid(slice(0, 200), slice(0, 300))
    seen = view(x + 2 * y, 140.3, 90.8, pitch, 20, 30)
    expected = seen.left + pitch * torch.arange(30) + 2 * (seen.top + pitch * torch.arange(20)[:, None])
    assert torch.allclose(seen.pixels, expected, atol=0.1)


@pytest.mark.parametrize(("gaze", "pupil_error", "limbus_error"), [(0, 1.6, 1.5), (30, 1.6, 3), (-50, 3, 4)])
def test_boundaries_mask_and_gaze_are_those_of_the_scene(gaze, pupil_error, limbus_error):
    """From the side a limbus fades on one side and is hidden on the other, so one eye's error there says little."""
    errors = []
    for scene in (sample(seed, gaze=gaze) for seed in range(5)):
        found = default_segmenter()(render(scene))
        pupil, limbus = map(Ellipse.fit, outlines(scene))
        errors.append(float((found.iris.points(32) - limbus.points(32)).norm(dim=0).mean()))
        assert (found.pupil.points(32) - pupil.points(32)).norm(dim=0).max() < pupil_error
        assert float(found.gaze[0]) == pytest.approx(gaze, abs=6)
        parts = regions(scene)
        true = (parts.iris - parts.pupil) * parts.below_upper_lid * parts.above_lower_lid
        assert (found.mask * true).sum() / found.mask.sum() > 0.95
        assert (found.mask * true).sum() / true.sum() > 0.65
    assert np.mean(errors) < limbus_error


@pytest.mark.parametrize("gaze", [30, -50])
def test_radii_are_those_of_the_eye_seen_frontally(eye, gaze):
    turned, frontal = ([limbal.measure(eye(seed, gaze=angle)) for seed in range(5)] for angle in (gaze, 0))
    for name, tolerance in (("pupil_radius", 0.015), ("iris_radius", 0.04)):
        assert sum(getattr(m, name) for m in turned) == pytest.approx(
            sum(getattr(m, name) for m in frontal), rel=tolerance
        )


def test_the_eyelid_opening_is_the_height_of_the_mask(eye):
    for seed in range(3):
        image = to_tensor(eye(seed))
        found = default_segmenter()(image)
        x, y = pixel_grid(slice(0, 480), slice(0, 640))
        rows = ((found.iris.distance(x, y) < 0) & (found.opening_at(x, y) > 0)).any(1).nonzero()
        assert float(eyelid_opening(image, found)) == pytest.approx(int(rows.max() - rows.min() + 1), abs=1.01)


def test_sharpness_is_equation_5(eye):
    found = default_segmenter()(to_tensor(eye()))
    response = cv2.filter2D(eye().astype(float), -1, SHARPNESS_KERNEL.numpy())
    power = np.average(response**2, weights=found.mask.numpy())
    assert float(sharpness(to_tensor(eye()), found)) == pytest.approx(100 * power**2 / (power**2 + 1.8e6**2), rel=1e-3)


def test_every_attribute_has_a_gradient_in_the_image(eye):
    image = to_tensor(eye()).requires_grad_()
    found = default_segmenter()(image)
    for attribute in MEASURES.values():
        (gradient,) = torch.autograd.grad(attribute(image, found), image, retain_graph=True)
        assert gradient.isfinite().all() and gradient.any()


@pytest.mark.parametrize(
    ("scale", "window"),
    [(0.5, np.s_[:, :]), (2.25, np.s_[:, :]), (1, np.s_[100:380, 160:480]), (0.77, np.s_[:, 150:481])],
)
def test_lengths_are_pixels_of_the_given_image(eye, scale, window):
    whole = limbal.measure(eye())
    measured = limbal.measure(cv2.resize(eye()[window], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    assert measured.iris_radius == pytest.approx(scale * whole.iris_radius, rel=0.015)
    assert measured.pupil_ratio == pytest.approx(whole.pupil_ratio, abs=1)


def test_a_small_eye_is_found_in_a_large_frame(eye):
    measured = limbal.measure(cv2.copyMakeBorder(eye(), 300, 1100, 1500, 400, cv2.BORDER_REPLICATE))
    assert measured.iris_x == pytest.approx(1500 + limbal.measure(eye()).iris_x, abs=2)


def drawn_eye(noise):
    image = np.full((480, 640), 200, np.uint8)
    for radius, grey in ((110, 110), (42, 15)):
        cv2.circle(image, (320, 240), radius, grey, -1, cv2.LINE_AA)
    return (image + np.random.default_rng(0).normal(0, noise, image.shape)).clip(0, 255).astype(np.uint8)


def closed_eye():
    rng, shut = np.random.default_rng(0), Anatomy(lids=torch.tensor([[2.0, 0, -0.01], [2.02, 0, -0.0101]]))
    return to_array(render(paint(rng, rng, shut, State(), Camera(noise=0.01), Greys(0.05, 0.4, 0.6, 0.7))))


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.full((480, 640), 128, np.uint8),
        lambda: np.random.default_rng(0).integers(0, 256, (480, 640), np.uint8),
        lambda: np.tile(np.arange(256, dtype=np.uint8), (200, 1)),
        lambda: np.zeros((3, 5000), np.uint8),
        lambda: to_array(render(sample(0)))[:110],
        lambda: drawn_eye(0),
        lambda: drawn_eye(4),
        closed_eye,
    ],
    ids=["blank", "noise", "ramp", "sliver", "brow", "flat discs", "noisy discs", "closed"],
)
def test_an_image_with_no_iris_is_refused(make):
    for job in (limbal.measure, limbal.template, lambda image: limbal.edit(image, pupil_ratio=50)):
        with pytest.raises(limbal.NoIrisError, match="no iris found: ."):
            job(make())


def test_the_sharpness_filter_has_the_gradient_of_a_convolution():
    image, weights = torch.rand(2, 20, 30, generator=torch.Generator().manual_seed(0))
    image.requires_grad_()
    plain = torch.conv2d(image[None], SHARPNESS_KERNEL[None, None], padding=4)[0]
    expected, got = (torch.autograd.grad(each, image, weights)[0] for each in (plain, SharpnessFilter.apply(image)))
    assert torch.allclose(got, expected, atol=1e-3)
