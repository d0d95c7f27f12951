"""Files as the first release wrote them. Every later one must open them whole, so never write them again."""

import shutil
from pathlib import Path

import pytest

import limbal
from limbal.analysis.resampling import to_array

STORED = Path(__file__).parent / "stored" / "1"


@pytest.fixture(scope="module")
def image():
    return limbal.read_image(STORED / "eye.png")


@pytest.mark.parametrize("matcher", ["gabor", "learned"])
def test_a_template_matches_its_image(matcher, limbal_command):
    files = STORED / f"{matcher}.template", STORED / "eye.png"
    assert limbal_command("compare", *files, "--matcher", matcher, "--json").records[0]["distance"] < 0.15


def test_a_gallery_knows_its_subject(image, tmp_path):
    found = limbal.Gallery(shutil.copy(STORED / "people.gallery", tmp_path)).identify(image)
    assert found.match and found.candidates[0].subject == "007"


def test_a_latent_draws_its_image(image):
    """This ties the shipped generator down: a new one has to be shipped beside it."""
    latent = limbal.Latent.load(STORED / "eye.latent")
    assert abs(to_array(latent(latent.start))[::2, ::2] - image.astype(int)).max() <= 1
