from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import limbal
from limbal.analysis import gaze
from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_tensor
from limbal.recognition import hamming
from limbal.recognition.matchers import matcher_named


def bits(words):
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1).astype(bool)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(-16, 16))
def test_the_search_is_equation_13_at_the_best_rotation(seed, count, shift):
    references = np.random.default_rng(seed).integers(0, 2**64, (count, 2, 256), np.uint64)
    probe = np.roll(references[-1], shift, axis=1)
    probe[0, ::3] ^= np.uint64(0xFFFF)

    def plain(reference, turn):
        (code, mask), (other, other_mask) = bits(np.roll(probe, turn, axis=1)), bits(reference)
        return ((code ^ other) & mask & other_mask).sum() / (mask & other_mask).sum()

    distances, rotations = hamming.search(probe, references, plain=True)
    assert distances == pytest.approx(
        [min(plain(one, turn) for turn in range(-16, 17)) for one in references], abs=1e-6
    )
    assert rotations[-1] == pytest.approx(-shift * 360 / 256)


def test_an_elastic_search_finds_each_sector_in_its_own_variant():
    rng = np.random.default_rng(0)
    references, variants = (rng.integers(0, 2**64, (count, 2, 256), np.uint64) for count in (200, 4))
    references[:, 1] = variants[:, 1] = 2**64 - 1
    for index, slip in enumerate((-1, 0, 2, 1)):
        variants[index, :, 64 * index :][:, :64] = np.roll(references[0], 5 + slip, axis=1)[:, 64 * index :][:, :64]
    distances, rotations = hamming.elastic_search(variants, references)
    assert distances[0] < 0.1 < 0.35 < hamming.search(variants[0], references)[0][0]
    assert rotations[0] == pytest.approx(-5.5 * 360 / 256, abs=1.5)
    assert distances[1:].min() > 0.47


@pytest.mark.parametrize("count", [0, 1, 6, 150])
def test_the_compiled_loop_gives_the_same_distances_as_numpy(count, monkeypatch):
    codes = np.random.default_rng(0).integers(0, 2**64, (4 + count, 2, 256), np.uint64)
    codes[5::2, 1, 20:] = 0
    results = []
    for few in (float("inf"), -1):
        monkeypatch.setattr(hamming, "FEW_PAIRS", few)
        monkeypatch.setattr(hamming, "ELASTIC_HANDICAP", 0)  # so that the elastic distances show
        results.append([*hamming.search(codes[0], codes[4:]), *hamming.elastic_search(codes[:4], codes[4:])])
    assert np.array_equal(*results)


@pytest.mark.parametrize("matcher", ["gabor", "learned"])
def test_a_handful_of_bits_never_matches(eye, matcher):
    whole = limbal.Recogniser(matcher_named(matcher)).template(eye())
    features = whole.features.copy()
    features[1, 12:] = 0
    assert limbal.compare(whole, limbal.Template(whole.settings, features)).distance > 0.42


@pytest.mark.parametrize("matcher", ["gabor", "learned"])
def test_captures_of_one_eye_match_and_strangers_do_not(eye, matcher):
    recogniser = limbal.Recogniser(matcher_named(matcher))
    templates = {(seed, take): recogniser.template(eye(seed, take)) for seed in range(5) for take in range(2)}
    for first, second in combinations(templates, 2):
        assert recogniser.compare(templates[first], templates[second]).match == (first[0] == second[0])


@pytest.mark.parametrize("matcher", ["gabor", "learned"])
@pytest.mark.parametrize("angle", [-20, 7, 20])
def test_a_rolled_eye_matches_with_its_signed_angle(eye, matcher, angle):
    rolled = cv2.warpAffine(
        eye(), cv2.getRotationMatrix2D((320, 240), angle, 1), (640, 480), borderMode=cv2.BORDER_REFLECT
    )
    result = limbal.compare(eye(), rolled, recogniser=limbal.Recogniser(matcher_named(matcher)))
    assert result.match and result.rotation == pytest.approx(angle, abs=2)


def test_making_a_template_first_does_not_block_gradients(eye):
    gaze._candidates.cache_clear()
    limbal.template(eye())
    image = to_tensor(eye()).requires_grad_()
    limbal.Segmenter()(image).gaze.sum().backward()
    assert image.grad.any()


@pytest.mark.parametrize("matcher", ["gabor", "learned"])
def test_blur_does_not_bring_strangers_nearer(eye, matcher):
    recogniser = limbal.Recogniser(matcher_named(matcher))

    def nearest(blur):
        templates = [recogniser.template(cv2.GaussianBlur(eye(seed), (0, 0), blur)) for seed in range(8)]
        return np.mean([limbal.compare(*pair).distance for pair in combinations(templates, 2)])

    assert nearest(4) > nearest(0.3) - 0.005


def test_the_strip_starts_at_the_pupil_on_the_right_and_runs_clockwise(eye):
    image, at = eye(), limbal.measure(eye())
    cv2.circle(
        image,
        (round(at.pupil_x + 0.85 * at.iris_radius * 0.8), round(at.pupil_y + 0.85 * at.iris_radius * 0.6)),
        2,
        0,
        -1,
    )
    change = (examine(to_tensor(eye())).strip.pixels - examine(to_tensor(image)).strip.pixels)[5:].clamp(min=0)
    row, column = divmod(int(change.argmax()), 512)
    assert change.shape == (59, 512) and row > 30 and column == pytest.approx(512 * 36.9 / 360, abs=6)


def test_templates_of_other_settings_are_refused_naming_both(eye):
    gabor = limbal.Recogniser(matcher_named("gabor"))
    learned = limbal.template(eye(), recogniser=limbal.Recogniser(matcher_named("learned")))
    with pytest.raises(limbal.LimbalError, match="learned.*gabor"):
        limbal.compare(eye(), learned, recogniser=gabor)
