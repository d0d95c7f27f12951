"""An edit changes what was asked and nothing else, and its labels say what was done."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import limbal
from limbal.analysis.lifting.filling import sensor_noise
from limbal.analysis.resampling import to_array
from limbal.eye.render import regions

Y, X = np.mgrid[:480, :640]


@pytest.fixture(scope="module")
def editor(eye):
    return limbal.Editor(eye(1))


def from_centre(measured):
    return np.hypot(X - measured.pupil_x, Y - measured.pupil_y)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("ratio", [22, 65])
def test_a_pupil_edit_leaves_the_rest_of_the_photograph_as_it_was(eye, ratio):
    image = eye(1)
    image[0] = 0  # a sensor's dead line
    start, result = limbal.measure(image), limbal.edit(image, pupil_ratio=ratio)
    far = np.hypot(X - start.iris_x, Y - start.iris_y) > 1.35 * start.iris_radius
    assert (result.image == image)[far].all()
    assert {name for name, change in result.applied.items() if change} == {"pupil_ratio", "pupil_radius"}
    assert result.applied["pupil_ratio"] == pytest.approx(ratio - start.pupil_ratio, abs=2)


def test_a_widened_pupil_has_the_grey_and_the_grain_of_the_old_one(eye):
    image = (eye(1) + np.random.default_rng(0).normal(0, 3, (480, 640))).round().clip(0, 255).astype(np.uint8)
    start, result = limbal.measure(image), limbal.edit(image, pupil_ratio=68)
    radii, is_dark = from_centre(start), cv2.dilate(result.image, np.ones((9, 9))) < 60
    old = image[is_dark & (radii < 0.8 * start.pupil_radius)]
    new = result.image[is_dark & (radii > start.pupil_radius) & (radii < 0.9 * result.measured.pupil_radius)]
    assert new.std() == pytest.approx(old.std(), rel=0.3) and new.mean() == pytest.approx(old.mean(), abs=2)


@pytest.mark.parametrize("turn", ["camera", "eye"])
@pytest.mark.parametrize("gaze", [2, 7, -25, 60])
def test_a_gaze_is_applied_and_not_chased(editor, gaze, turn):
    result = editor.edit(gaze=gaze, turn=turn)
    turned = result.decoder.scene_at(result.latent).state.gaze - result.decoder.origin.state.gaze
    assert turned == pytest.approx(gaze - editor.measured.gaze) and result.applied["gaze"] == pytest.approx(turned)


def test_a_seeds_edit_is_the_picture_of_its_label():
    scene = limbal.sample(2)
    true = replace(scene, state=replace(scene.state, gaze=7.0), camera=replace(scene.camera, face=7.0))
    assert cv2.absdiff(limbal.edit(2, gaze=7).image, to_array(limbal.render(true))).max() <= 1


@pytest.mark.parametrize(("gaze", "turn"), [(45, "camera"), (-35, "eye")])
def test_a_turn_needs_nothing_from_beyond_the_frame(editor, gaze, turn):
    result = editor.edit(gaze=gaze, turn=turn)
    assert not result.invented[result.classes == 0].mean() > 0.01 and not result.invented[:, [2, -3]].any()


def test_a_soft_image_can_be_made_softer(eye):
    image = cv2.GaussianBlur(eye(1), (0, 0), 1.6)
    start = limbal.measure(image).sharpness
    assert start < 4 and limbal.edit(image, sharpness=0.75 * start).measured.sharpness == pytest.approx(
        0.75 * start, rel=0.09
    )


def test_defocus_is_a_gaussian_and_keeps_the_sensors_noise(editor):
    result, blurred = editor.edit(defocus=3), cv2.GaussianBlur(editor.image / 255, (0, 0), 3)
    assert np.abs(cv2.blur(result.image / 255 - blurred, (9, 9))).mean() < 1 / 255
    assert sensor_noise(result.image / 255) == pytest.approx(sensor_noise(editor.image / 255), rel=0.3)
    assert result.applied["defocus"] == 3


@pytest.mark.parametrize(("angle", "kernel"), [(0, np.ones((1, 15))), (90, np.ones((15, 1))), (45, np.eye(11)[::-1])])
def test_motion_blur_is_a_streak_in_its_direction(editor, angle, kernel):
    expected = cv2.filter2D(editor.image.astype(float), -1, kernel / kernel.sum())
    errors = [np.abs(editor.edit(motion_blur=15, motion_angle=a).image - expected).mean() for a in (angle, angle + 90)]
    assert errors[0] < 2.5 and errors[0] < 0.7 * errors[1]


def test_noise_and_exposure_are_in_their_units(editor):
    mid_grey = np.abs(editor.image - 128.0) < 15
    assert (editor.edit(noise=6).image - editor.image.astype(float))[mid_grey].std() == pytest.approx(6, rel=0.05)
    assert np.abs(editor.edit(exposure=-1).image - editor.image / 2).mean() < 0.5
    assert (editor.edit(noise=6).image != editor.edit(noise=6, pattern_seed=1).image).mean() > 0.5


def test_glare_only_adds_light_and_a_lens_only_takes_it_from_the_iris(editor):
    glare, lens = (editor.edit(**{name: 0.5}).image - editor.image.astype(float) for name in ("glare", "printed_lens"))
    assert np.quantile(glare, 0.001) > -5 and glare.max() == pytest.approx(127, abs=10)
    assert (lens / editor.image.clip(min=50)).min() == pytest.approx(-0.5, abs=0.08)
    assert from_centre(editor.measured)[lens < -10].max() < 1.25 * editor.measured.iris_radius


def test_an_image_too_poor_to_segment_is_still_given_with_its_labels(editor):
    result = editor.edit(defocus=45, noise=60)
    assert result.measured.pupil_ratio == pytest.approx(editor.measured.pupil_ratio, abs=0.5)
    assert result.identity_distance > editor.recogniser.matcher.threshold()


def test_a_setting_is_refused_past_its_limits_and_by_a_decoder_without_it(eye):
    with pytest.raises(limbal.UnreachableError, match="gaze 80, where an edit allows -65 to 65"):
        limbal.edit(eye(), gaze=80)
    with pytest.raises(limbal.UnreachableError, match="no control of motion blur"):
        limbal.edit(limbal.StyleGANDecoder(seed=1), motion_blur=5, gate=False)


def true_classes(scene):
    pupil, iris, below, above = (part.numpy() > 0.5 for part in vars(regions(scene)).values())
    return below * above * np.select([pupil, iris], [3, 2], 1)


@pytest.mark.parametrize(
    "targets",
    [
        {"pupil_ratio": 62},
        {"pupil_ratio": 24},
        {"gaze": 40},
        {"gaze": -25, "turn": "eye"},
        {"eyelid_opening": 125},
        {"roll": 30, "iris_radius": 90},
    ],
    ids=str,
)
def test_labels_that_are_carried_are_those_of_the_edited_scene(targets):
    names = np.array([10, 700, -3, 42])
    result = limbal.edit(1, labels=names[true_classes(limbal.sample(1))], **targets)
    true = true_classes(result.decoder.scene_at(result.latent))
    assert set(np.unique(result.labels)) == set(names)
    for part, least in (1, 0.85), (2, 0.9), (3, 0.9):
        assert iou(result.labels == names[part], true == part) > least


@pytest.mark.parametrize("targets", [{"pupil_ratio": 62}, {"gaze": 40}, {"eyelid_opening": 140}], ids=str)
def test_a_photographs_carried_parts_are_those_found_afresh(editor, targets):
    result = editor.edit(**targets)
    afresh = limbal.segment(result.image)
    assert iou(result.classes == 3, afresh.classes == 3) > 0.9 and iou(result.segments.mask, afresh.mask) > 0.8
    assert result.segments.pupil.axes == pytest.approx(afresh.pupil.axes, abs=2)
    assert np.abs(result.segments.eyelids - afresh.eyelids)[:, round(afresh.iris.centre[0])].max() < 6


def test_a_mark_on_the_iris_moves_with_its_pixels_and_one_on_a_glint_stays(eye):
    image, start = eye(1), limbal.measure(eye(1))
    spot = np.hypot(X - start.pupil_x - 0.6 * start.iris_radius, Y - start.pupil_y - 15) < 5
    glints = (image > 240) & (from_centre(start) < 0.6 * start.iris_radius)
    image[spot] = 200
    result = limbal.edit(image, pupil_ratio=25, labels=spot + 2 * glints.astype(np.uint8))
    assert iou(result.labels == 1, spot) < 0.4 and np.median(result.image[result.labels == 1]) > 185
    assert iou(result.labels == 2, glints) > 0.8


def test_labels_of_another_shape_or_kind_are_refused(editor):
    for labels in (np.zeros((10, 10), int), np.zeros((480, 640))):
        with pytest.raises(limbal.LimbalError, match=r"expected labels as integers in the image's shape \(480, 640\)"):
            editor.edit(pupil_ratio=50, labels=labels)


def test_a_lid_that_was_clear_of_the_iris_drags_no_sclera_over_it():
    scene = limbal.sample(1)
    wide = limbal.render(replace(scene, state=replace(scene.state, lower_lid=4.0)))
    editor = limbal.Editor(wide)
    result = editor.edit(eyelid_opening=0.8 * editor.measured.eyelid_opening)
    at, row = editor.measured, round(editor.measured.iris_y + 0.7 * editor.measured.iris_radius)
    strip = np.s_[row - 5 : row + 5, round(at.iris_x) - 30 : round(at.iris_x) + 30]
    assert np.abs(result.image[strip] - editor.image[strip].astype(float)).mean() < 6
