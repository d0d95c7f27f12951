"""Generated sets that are shaped like real ones: people, sessions, cameras and hard captures."""

import csv
from collections import Counter

import numpy as np
import pytest

import limbal
from limbal.eye.render import regions, visible_iris
from limbal.eye.sampling import person_of
from limbal.eye.sessions import HARDSHIPS

SHAPE = {"people": 1, "sessions": 2, "look": ["twin", "dim"], "samples": 1, "hard": 0.25}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    with limbal.generate(folder, **SHAPE).manifest.open(newline="") as lines:
        return folder, list(csv.DictReader(lines))


def test_each_eye_is_captured_in_each_session_by_each_camera_with_its_share_of_hard_captures(made):
    _, rows = made
    conditions = Counter((row["subject"], row["eye"], row["session"], row["camera"]) for row in rows)
    assert conditions == {("0", eye, day, look): 1 for eye in "LR" for day in "12" for look in ("twin", "dim")}
    assert sorted(row["eye"] for row in rows if row["hard"] in HARDSHIPS) == ["L", "R"]


def test_an_eye_matches_itself_across_sessions_and_cameras_and_not_its_fellow(made):
    folder, rows = made
    (side, first), *others = [(row["eye"], limbal.template(folder / row["path"])) for row in rows if not row["hard"]]
    assert [limbal.compare(first, other).match for _, other in others] == [eye == side for eye, _ in others]


def test_a_lost_picture_of_the_other_eye_is_made_again_as_it_was(made):
    folder, rows = made
    before = (path := folder / rows[-1]["path"]).read_bytes()
    path.unlink()
    assert limbal.generate(folder, **SHAPE).images == 8 and path.read_bytes() == before


def test_a_left_eye_has_its_inner_corner_on_the_images_left(made):
    _, rows = made
    own, other = (person_of(0, is_other).face for is_other in (False, True))
    corners = [(face.caruncle * face.near.x).sum() / face.caruncle.sum() for face in (own, other)]
    assert corners[0] == pytest.approx(-corners[1], abs=0.5)
    assert (rows[0]["eye"] == "L") == (corners[0] < 0)


@pytest.mark.parametrize(("name", "hides"), [("squint", True), ("glare", True), ("defocus", False), ("dim", False)])
def test_a_hard_captures_mask_leaves_out_just_what_is_hidden(name, hides):
    plain = limbal.sample(3)
    hard = HARDSHIPS[name](np.random.default_rng(1), plain)
    assert (visible_iris(hard).sum() < 0.97 * visible_iris(plain).sum()) == hides
    assert (regions(hard).pupil == regions(plain).pupil).all()
    assert (limbal.render(hard) - limbal.render(plain)).abs().max() > 0.2


@pytest.mark.parametrize(
    "options", [{"people": 1, "identities": 2}, {"hard": 1.5}, {"sessions": 0}, {"look": "twin,x"}]
)
def test_impossible_shapes_are_refused_before_anything_is_written(tmp_path, options):
    with pytest.raises(limbal.LimbalError):
        limbal.generate(tmp_path / "set", **options)
    assert not (tmp_path / "set").exists()
