"""Eyes as real cameras give them, and pictures that only look like eyes."""

import runpy
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data

import limbal
from limbal.analysis.resampling import to_array
from limbal.eye.looks import LOOKS
from limbal.eye.render import outlines, render
from limbal.eye.sampling import Greys, person_of, photograph

PATTERNS = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/patterns.py"))["PATTERNS"]


def scene_of(seed, greys=None, **state):
    person = person_of(seed)
    scene = photograph(replace(person, greys=greys or person.greys), np.random.default_rng(seed), LOOKS["twin"])
    return replace(scene, state=replace(scene.state, **state))


def rolled(image, angle):
    turn = cv2.getRotationMatrix2D((320, 240), angle, 1)
    return cv2.warpAffine(image, turn, (640, 480), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("pupil", "iris"), [(0.05, 0.11), (0.85, 0.4), (0.55, 0.35)], ids=["dark", "bright", "grey"])
def test_the_pupil_is_found_in_a_dark_iris_and_when_it_is_bright(seed, pupil, iris):
    scene = scene_of(seed, Greys(pupil, iris, 0.6, 0.65))
    found = limbal.segment(to_array(render(scene)))
    for boundary, points in zip((found.pupil, found.iris), outlines(scene), strict=True):
        assert boundary.radius == pytest.approx(float((points.T - points.mean(1)).norm(dim=1).mean()), abs=3)


@pytest.mark.parametrize("ratio", [15, 85])
def test_an_extreme_pupil_ratio_is_measured(ratio):
    measured = [limbal.measure(to_array(render(scene_of(seed, pupil_ratio=ratio)))).pupil_ratio for seed in range(3)]
    assert measured == pytest.approx([ratio] * 3, abs=2)


@pytest.mark.parametrize("stack", [np.hstack, np.vstack])
def test_two_eyes_are_each_found_and_never_chosen_between(eye, stack):
    both = stack([eye(0), eye(1)])
    offsets = [(0, 0), (640, 0) if stack is np.hstack else (0, 480)]
    expected = sorted((limbal.segment(eye(seed)).pupil.centre + offsets[seed]).tolist() for seed in range(2))
    assert np.allclose([found.pupil.centre for found in limbal.segment_eyes(both)], expected, atol=1)
    for job in (limbal.measure, limbal.template, limbal.segment, lambda image: limbal.edit(image, pupil_ratio=50)):
        with pytest.raises(limbal.NoIrisError, match=r"two eyes, at \(\d+, \d+\) and \(\d+, \d+\)"):
            job(both)


def test_the_command_measures_each_of_two_eyes(eye, tmp_path, limbal_command):
    limbal.write_image(tmp_path / "both.png", np.hstack([eye(0), eye(1)]), note="Synthetic")
    left, right = limbal_command("measure", tmp_path / "both.png", "--json").records
    assert left["place"] != right["place"]
    assert right["pupil_ratio"] == pytest.approx(limbal.measure(eye(1)).pupil_ratio, abs=1)


@pytest.mark.parametrize("angle", [-45, -30, 30, 45])
def test_an_eye_that_is_rolled_far_matches(eye, angle):
    result = limbal.compare(eye(2), rolled(eye(2), angle))
    assert result.match and result.rotation == pytest.approx(angle, abs=1.5)


@pytest.mark.parametrize("angle", [-0.7, 0.4, 0.7, 3.3])
def test_a_rotation_is_resolved_between_the_shifts_of_the_code(eye, angle):
    assert limbal.compare(eye(), rolled(eye(), angle)).rotation == pytest.approx(angle, abs=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_a_frame_on_its_side_is_refused_and_one_upside_down_is_measured(eye, seed):
    for turns in (1, 3):
        with pytest.raises(limbal.NoIrisError, match="on its side"):
            limbal.measure(np.rot90(eye(seed), turns))
    upright, inverted = (limbal.measure(np.rot90(eye(seed), turns)) for turns in (0, 2))
    assert inverted.iris_radius == pytest.approx(upright.iris_radius, rel=0.03)
    assert inverted.pupil_radius == pytest.approx(upright.pupil_radius, abs=1)


@pytest.mark.parametrize(("across", "down"), [(1.1, 1), (1, 1.1)])
def test_pixels_out_of_square_match_and_are_not_taken_for_gaze(eye, across, down):
    for seed in range(4):
        stretched = cv2.resize(eye(seed), None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)
        measured = limbal.measure(stretched)
        assert limbal.compare(eye(seed), stretched).match
        assert np.hypot(measured.gaze, measured.gaze_vertical) < 5


@pytest.fixture(scope="module")
def strangers(eye):
    return [(eye(seed), limbal.measure(eye(seed))) for seed in range(6)]


@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern.__name__)
def test_strangers_who_share_a_pattern_do_not_match(eye, strangers, pattern):
    templates = {}
    for seed, (image, measured) in enumerate(strangers):
        try:
            templates[seed] = limbal.template(pattern(image, measured, None))
        except limbal.NoIrisError as error:
            assert "pattern that is not its own" in str(error) and "banding" not in pattern.__name__
    assert not any(limbal.compare(*pair).match for pair in combinations(templates.values(), 2))
    if "banding" in pattern.__name__:
        assert all(limbal.compare(template, eye(seed, 1)).match for seed, template in templates.items())


def ring():
    return cv2.circle(np.full((480, 640), 170, np.uint8), (320, 240), 80, 40, 50, cv2.LINE_AA)


def textured_discs():
    image = cv2.circle(cv2.circle(np.full((480, 640), 200.0), (320, 240), 110, 110, -1), (320, 240), 42, 15, -1)
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 50, image.shape), (0, 0), 1.5)
    return (image + grain).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    "make",
    [ring, textured_discs, *(getattr(skimage.data, name) for name in ("coffee", "logo", "coins", "clock", "moon"))],
    ids=lambda make: make.__name__,
)
def test_what_only_looks_like_an_eye_has_no_iris(make):
    image = make()
    with pytest.raises(limbal.NoIrisError, match="no iris found: ."):
        limbal.template(image if image.ndim == 2 else cv2.cvtColor(image[..., :3], cv2.COLOR_RGB2GRAY))


def test_an_image_too_blurred_to_match_fails_on_quality(eye):
    assert limbal.measure(eye()).quality.passed
    assert "score" in limbal.measure(cv2.GaussianBlur(eye(), (0, 0), 6)).quality.failures


def test_doubtful_boundaries_in_a_very_blurred_image_are_refused(eye):
    found, blurred = limbal.examine(eye(1)).found, cv2.GaussianBlur(eye(1), (0, 0), 12)
    with pytest.raises(limbal.NoIrisError, match="too blurred"):
        limbal.examine(blurred, replace(found, confidence=0.85))
    assert limbal.examine(eye(1), replace(found, confidence=0.85))


def test_saturated_iris_gives_no_bits(eye):
    strip, matcher = limbal.examine(eye(1)).strip, limbal.matcher_named("learned")
    strip.pixels[:, :256] = 1
    assert not matcher.encode(strip)[1, 4:124].any() and matcher.encode(strip)[1, 132:].any()
