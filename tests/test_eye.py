import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from limbal.analysis.shapes import Ellipse
from limbal.eye import optics
from limbal.eye.render import outlines, regions, render
from limbal.eye.sampling import sample
from limbal.eye.scene import Anatomy, State
from limbal.eye.sensor import refocus
from limbal.eye.tissue import TISSUE, Annulus, TissueLaw

quick = settings(max_examples=30, derandomize=True, deadline=None)
ratios = st.floats(12, 80)


def posed(scene, **state):
    return replace(scene, state=replace(scene.state, **state))


@pytest.fixture(scope="module")
def scene():
    return sample(3)


@pytest.mark.parametrize("angle", [20, 30, 40, 50, 60])
def test_a_turned_pupil_has_the_shape_that_mathur_measured(scene, angle):
    average = replace(scene, anatomy=Anatomy(), state=State(pupil_ratio=55, gaze=angle))
    minor, major = torch.linalg.eigvalsh(Ellipse.fit(outlines(average)[0]).stretch)
    measured, plain_cosine = 0.99 * math.cos(math.radians(angle / 1.121)), math.cos(math.radians(angle))
    assert float(minor / major) == pytest.approx(measured, abs=0.025)
    assert angle < 40 or abs(minor / major - measured) < abs(plain_cosine - measured) / 2


def test_the_cornea_magnifies_the_iris_as_in_real_eyes():
    assert float(optics.true_radius(Anatomy(), 5.92)) == pytest.approx(5.55, abs=0.06)
    assert 2 / float(optics.true_radius(Anatomy(), 2.0)) == pytest.approx(1.13, abs=0.015)


@quick
@given(st.floats(-60, 60), st.floats(-30, 30), st.floats(-45, 45), st.floats(0, 16))
def test_projecting_undoes_tracing(gaze, vertical, roll, cone):
    anatomy, pose = Anatomy(iris_cone=cone), optics.pose(State(gaze=gaze, gaze_vertical=vertical, roll=roll))
    points = torch.stack(torch.meshgrid(*[torch.linspace(-2.2, 2.2, 6)] * 2, indexing="xy"))
    assert torch.allclose(pose @ pose.T, torch.eye(3), atol=1e-5)
    assert torch.allclose(optics.trace(anatomy, pose, *optics.project(anatomy, pose, points)).iris, points, atol=0.01)


def test_gaze_and_roll_have_the_stated_signs():
    out, right = torch.tensor([0.0, 0, -1]), torch.tensor([1.0, 0, 0])
    assert (optics.pose(State(gaze=30)) @ out)[0] == pytest.approx(0.5)
    assert (optics.pose(State(gaze_vertical=30)) @ out)[1] == pytest.approx(-0.5)
    assert (optics.pose(State(roll=30)) @ right)[1] == pytest.approx(-0.5)


@quick
@given(ratios, ratios, ratios)
def test_the_tissue_law_keeps_order_and_ends_and_composes(first, second, third):
    radius = torch.linspace(0, 1, 41)
    moved = TISSUE.move(radius, first, second)
    assert (moved.diff() > 0).all()
    assert moved[[0, -1]].tolist() == pytest.approx([0, 1], abs=1e-6)
    assert torch.allclose(TISSUE.move(moved, second, third), TISSUE.move(radius, first, third), atol=1e-5)
    assert torch.allclose(TissueLaw(torch.zeros(5)).move(radius, first, second), radius)


def test_a_widening_pupil_crowds_the_collarette():
    assert TISSUE.move(torch.tensor(0.3), 30, 50) < 0.28


@quick
@given(ratios)
def test_tissue_coordinates_go_there_and_back(scene, ratio):
    annulus = Annulus.of(scene.anatomy, ratio)
    depth, turn = torch.meshgrid(torch.linspace(0, 1.1, 7), torch.linspace(-0.45, 0.45, 9), indexing="ij")
    found = annulus.to_tissue(annulus.from_tissue(depth, turn))
    assert torch.allclose(found[0], depth, atol=1e-3) and torch.allclose(found[1], turn, atol=1e-4)


@pytest.mark.parametrize("gaze", [0, -35, 60])
def test_masks_outlines_and_image_agree(scene, gaze):
    scene = posed(scene, gaze=gaze)
    parts, pupil = regions(scene), Ellipse.fit(outlines(scene)[0])
    assert float(parts.pupil.sum()) == pytest.approx(math.pi * float(pupil.stretch.det()), rel=0.02)
    open_eye = parts.below_upper_lid * parts.above_lower_lid
    image = render(scene)
    assert (
        image[parts.pupil * open_eye == 1].median() < 0.4 * image[(parts.iris - parts.pupil) * open_eye == 1].median()
    )


def test_the_pupil_ratio_is_the_one_seen_from_the_front(scene):
    pupil, limbus = map(Ellipse.fit, outlines(posed(scene, pupil_ratio=62.0)))
    assert float(100 * pupil.mean_radius / limbus.mean_radius) == pytest.approx(62, abs=0.3)


def test_a_seed_gives_one_image_and_captures_share_their_iris():
    assert torch.equal(render(sample(5)), render(sample(5)))
    assert torch.equal(sample(5, 1).textures.iris, sample(5, 2).textures.iris)
    assert not torch.equal(sample(5).textures.iris, sample(6).textures.iris)


@pytest.mark.parametrize(
    ("part", "name", "value", "step"),
    [
        ("state", "pupil_ratio", 40.0, 0.3),
        ("state", "gaze", 25.0, 0.1),
        ("state", "upper_lid", -1.0, 0.02),
        ("camera", "scale", 18.0, 0.02),
        ("camera", "defocus", 1.0, 0.1),
        ("anatomy", "refractive_index", 1.33, 0.01),
    ],
)
def test_gradients_agree_with_finite_differences(scene, part, name, value, step):
    scene = replace(scene, camera=replace(scene.camera, noise=0.0))

    def image(at):
        return render(replace(scene, **{part: replace(getattr(scene, part), **{name: at})}))

    slope = (image(value + step) - image(value - step)) / (2 * step)
    at = torch.tensor(value, requires_grad=True)
    (image(at) * slope).sum().backward()
    assert float(at.grad) == pytest.approx(float(slope.square().sum()), rel=0.15)


def test_defocus_is_a_gaussian_blur_and_its_negative_sharpens(scene):
    image = render(scene)
    blurred = refocus(image, 4.0)
    expected = cv2.GaussianBlur(image.numpy(), (0, 0), 2, borderType=cv2.BORDER_REPLICATE)
    assert np.abs(blurred.numpy() - expected).max() < 0.005
    assert (refocus(blurred, -4.0) - image).abs().mean() < 0.85 * (blurred - image).abs().mean()
