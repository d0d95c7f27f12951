import math
from dataclasses import fields, replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from limbal.analysis.shapes import Ellipse
from limbal.errors import LimbalError
from limbal.eye import optics
from limbal.eye.looks import LOOKS
from limbal.eye.render import glints, light, outlines, regions, render, view_plane, visible_iris
from limbal.eye.sampling import sample
from limbal.eye.scene import Anatomy, Camera, Scalar, State
from limbal.eye.sensor import capture, refocus
from limbal.eye.textures.canvas import Canvas
from limbal.eye.tissue import TISSUE, Annulus, TissueLaw
from limbal.recognition.recogniser import compare, template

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
    assert torch.allclose(TissueLaw(TISSUE.rings, torch.zeros(5)).move(radius, first, second), radius)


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


def test_a_capture_does_not_depend_on_what_was_sampled_before():
    first = render(sample(5, 1))
    render(sample(5, 2, gaze=30, look="ring"))
    assert torch.equal(render(sample(5, 1)), first)
    for other in range(6, 9):
        sample(other)
    assert torch.equal(render(sample(5, 1)), first)


def test_captures_match_in_every_look_and_strangers_do_not(eye):
    own, stranger = template(eye(5)), template(eye(6))
    for number, look in enumerate(LOOKS, 1):
        probe = template(eye(5, number, look=look))
        assert compare(probe, own).match and compare(probe, own).distance > 0.05
        assert not compare(probe, stranger).match


@pytest.mark.parametrize("look", LOOKS)
def test_a_look_has_its_own_lamps_and_keeps_the_eye(scene, look):
    seen = sample(3, look=look)
    assert torch.equal(seen.textures.iris, scene.textures.iris) and seen.state == scene.state
    burnt = (glints(seen, *view_plane(seen.camera)) > 1).numpy()
    assert cv2.connectedComponents(burnt.astype(np.uint8))[0] - 1 == len(LOOKS[look].lamps)
    assert render(seen).shape == (480, 640)


def test_an_unknown_look_is_refused_with_the_known_ones():
    with pytest.raises(LimbalError, match=r"no look 'sepia'.*twin"):
        sample(0, look="sepia")


@pytest.mark.parametrize(("gaze", "moved"), [(0, True), (45, True), (-40, False)])
def test_the_visible_iris_is_where_the_image_follows_the_iris_texture(gaze, moved):
    scene = sample(3, gaze=gaze, moved=moved)
    black, white = (
        light(replace(scene, textures=replace(scene.textures, iris=torch.full_like(scene.textures.iris, grey))))
        for grey in (0.0, 1.0)
    )
    mask, shown = visible_iris(scene), white - black
    assert (shown[mask] > 0.1).float().mean() > 0.995
    assert mask[shown > 0.8].float().mean() > 0.995


def test_the_sensor_darkens_corners_bends_tones_and_sharpens_edges():
    grey = torch.full((21, 21), 0.5)
    assert capture(grey, Camera(vignetting=1.0))[[10, 0], [10, 0]].tolist() == pytest.approx([0.5, 0.5 / math.e])
    assert float(capture(grey, Camera(gamma=2.0)).mean()) == pytest.approx(0.25)
    grey[:, 10:] = 0.8
    assert capture(grey, Camera(sharpening=1.0))[5, 8:12].tolist() == pytest.approx([0.5, 0.4, 0.9, 0.8])


@pytest.mark.parametrize("pitch", [0.03, 0.2])
def test_a_hair_covers_the_same_area_at_any_resolution(pitch):
    depth = Canvas.over(-1, -1, 9, 9, pitch).hairs(np.array([[[0, 0], [3, 4], [6, 8]]]), np.array([0.1]))
    assert depth.sum() * pitch**2 == pytest.approx(10 * 0.1 * (1 - 0.9 / 2.6), rel=0.02)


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


@pytest.mark.parametrize("kind", [np.float64, np.float32, lambda value: torch.tensor(value, dtype=torch.float64)])
def test_a_scene_takes_any_kind_of_number(kind):
    scene = sample(0, gaze=20.0)

    def converted(part):
        scalars = (each.name for each in fields(part) if each.type == Scalar)
        return replace(part, **{name: kind(float(getattr(part, name))) for name in scalars})

    other = replace(scene, **{name: converted(getattr(scene, name)) for name in ("anatomy", "state", "camera")})
    assert torch.allclose(render(other), render(scene), atol=2e-3)
    assert torch.allclose(outlines(other)[0], outlines(scene)[0], atol=0.01)
    assert (visible_iris(other) != visible_iris(scene)).sum() < 5
