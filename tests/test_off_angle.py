import numpy as np
import pytest

import limbal
from limbal.recognition.unwrapping import UNWRAPPERS, unwrapper_named


@pytest.mark.parametrize(
    ("gaze", "vertical", "moved"), [(50, 0, True), (-50, 0, True), (-30, 0, False), (20, 30, True)]
)
def test_an_off_angle_probe_matches_its_own_eye_only(eye, gaze, vertical, moved):
    probe = limbal.template(eye(1, 1, gaze=gaze, gaze_vertical=vertical, moved=moved))
    assert [limbal.compare(eye(seed), probe).match for seed in range(4)] == [False, True, False, False]
    forth, back = limbal.compare(eye(1), probe), limbal.compare(probe, eye(1))
    assert (forth.distance, forth.rotation) == (back.distance, -back.rotation)


def test_ray_tracing_beats_the_flat_unwrappings(eye):
    def distance(name):
        recogniser = limbal.Recogniser(unwrap=UNWRAPPERS[name])
        return np.mean([recogniser.compare(eye(seed), eye(seed, 1, gaze=40)).distance for seed in range(3)])

    assert distance("ray-traced") + 0.05 < min(distance("elliptical"), distance("perspective"))
    assert max(distance("elliptical"), distance("perspective")) < distance("circular")


@pytest.mark.parametrize("name", [*UNWRAPPERS, "pix2pix"])
def test_a_template_of_any_unwrapping_can_be_compared_with_the_default_s(eye, name):
    recogniser = limbal.Recogniser(unwrap=unwrapper_named(name))
    made = (recogniser.template(image) for image in (eye(), eye(0, 1, gaze=40)))
    frontal, turned = (limbal.Template(one.settings, one.features) for one in made)  # with the unwrapper unknown
    assert limbal.compare(eye(), frontal).distance < 0.2
    assert not any(limbal.compare(eye(seed), template).match for seed in (1, 2) for template in (frontal, turned))


def test_variants_survive_a_file_and_are_tried_in_a_gallery(eye, tmp_path):
    probe = limbal.template(eye(1, 1, gaze=50))
    probe.save(tmp_path / "probe")
    gallery = limbal.Gallery(tmp_path / "gallery", create=True)
    for seed in range(3):
        gallery.enroll(eye(seed), str(seed))
    gallery.enroll(eye(3, gaze=30), "3")
    best = gallery.identify(limbal.Template.load(tmp_path / "probe")).candidates[0]
    assert (best.subject, best.distance) == ("1", pytest.approx(limbal.compare(eye(1), probe).distance))
    assert gallery.identify(eye(3, 1)).candidates[0].subject == "3"


def test_a_frontalised_picture_suits_a_matcher_that_knows_only_circles(eye):
    circles, turned = limbal.Recogniser(unwrap=UNWRAPPERS["circular"]), eye(1, 1, gaze=-50)
    result = limbal.frontalize(turned)
    assert result.gaze == pytest.approx(-50, abs=5) and abs(limbal.measure(result.image).gaze) < 10
    assert circles.compare(eye(1), result.image).match and not circles.compare(eye(1), turned).match
    assert not circles.compare(eye(2), result.image).match
    assert result.unseen.shape == turned.shape and result.strip.shape == result.strip_unseen.shape == (64, 512)
    assert 0.02 < result.strip_unseen.mean() / 255 < 0.6


def test_an_eye_turned_too_far_is_refused_with_its_angle(eye):
    with pytest.raises(limbal.NoIrisError, match=r"turned about (69|7\d)°"):
        limbal.template(eye(1, gaze=74))


def test_the_command_writes_four_pictures_and_overwrites_none(eye, tmp_path, limbal_command):
    limbal.write_image(tmp_path / "in.png", eye(1, 1, gaze=50), note="Synthetic")
    arguments = "frontalize", tmp_path / "in.png", "-o", tmp_path / "out.png", "--json"
    (record,) = limbal_command(*arguments).records
    assert record["gaze"] == pytest.approx(50, abs=5)
    assert [limbal.read_image(record[part]).shape for part in ("image", "unseen", "strip")] == [(480, 640)] * 2 + [
        (64, 512)
    ]
    (tmp_path / "out.png").unlink()
    assert limbal_command(*arguments).status == 1 and not (tmp_path / "out.png").exists()
