"""Files as the first release wrote them. Every later one must open them whole, so never write them again.

`eye.png` and `turned.png` are two simulated eyes, the second seen from 40°. The `front` templates are of the second,
seen from the front. `*-boundaries.npz` hold what that release's segmenter found, so the stages after it are held to
their stored output whatever the segmenter becomes.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import limbal
from limbal import Recogniser, Template
from limbal.analysis.examination import Examination
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import Ellipse, Eyelids
from limbal.analysis.strips import unwrap
from limbal.eye.layer import Layer
from limbal.recognition.unwrapping import UNWRAPPERS, unwrapper_recorded

STORED = Path(__file__).parent / "stored" / "1"
PIX2PIX = "pix2pix-92d181c30f50"


@pytest.fixture(scope="module")
def image():
    return limbal.read_image(STORED / "eye.png")


@pytest.fixture
def gallery(tmp_path):
    return shutil.copy(STORED / "people.gallery", tmp_path)


def stored(name):
    return Template.load(STORED / f"{name}.template")


def examined(name):
    """An image's examination with the stored boundaries."""
    image = to_tensor(limbal.read_image(STORED / f"{name}.png"))
    with np.load(STORED / f"{name}-boundaries.npz") as arrays:
        kept = {key: torch.from_numpy(array).float() for key, array in arrays.items()}
    found = Segmentation(
        pupil=Ellipse(kept["pupil_centre"], kept["pupil_stretch"]),
        iris=Ellipse(kept["iris_centre"], kept["iris_stretch"]),
        eyelids=Eyelids(kept["lid_origin"], kept["lid_coefficients"]),
        clutter=Layer(kept["clutter"], *kept["clutter_place"].tolist()),
        gaze=kept["gaze"],
        shape=tuple(image.shape),
    )
    return Examination(found, unwrap(image, found), image)


def made_again(template, name, unwrapper):
    recogniser = Recogniser(unwrap=unwrapper_recorded(unwrapper)).matching(template.pipeline)
    with torch.inference_mode():
        features = recogniser.encode(examined(name))
    assert features.shape == template.features.shape
    return features


@pytest.mark.parametrize(
    ("template", "name", "unwrapper"),
    [
        ("gabor", "eye", "ray-traced"),
        ("turned", "turned", "ray-traced"),
        *((f"turned-{flat}", "turned", flat) for flat in ("circular", "elliptical", "perspective")),
        ("turned-pix2pix", "turned", PIX2PIX),
    ],
)
def test_unwrapping_and_the_gabor_code_have_not_drifted(template, name, unwrapper):
    """Rounding flips a few bits of a code, and boundaries that move by 0.1 pixels flip over 300.

    A mask is thinned at places drawn from its code, so one flipped bit moves hundreds, and it is held more loosely.
    """
    now, then = (
        np.unpackbits(features.view(np.uint8), axis=-1).reshape(-1, 2, 16384).astype(int)
        for features in (made_again(stored(template), name, unwrapper), stored(template).features)
    )
    assert abs(now - then)[:, 0].sum(1).max() <= 24
    assert now[:, 1].sum(1) == pytest.approx(then[:, 1].sum(1), rel=0.025)
    assert ((now & then)[:, 1].sum(1) > 0.95 * then[:, 1].sum(1)).all()


def test_the_learned_features_have_not_drifted():
    now, then = made_again(stored("learned"), "eye", "ray-traced").astype(int), stored("learned").features
    assert abs(now - then)[:, now.any(0) & then.any(0)].max() <= 2  # of 127
    assert now.any(0).sum() == pytest.approx(then.any(0).sum(), rel=0.02)


@pytest.mark.parametrize(
    ("first", "second", "distance", "rotation"),
    [
        ("front", "turned", 0.27998, -2.8125),
        ("front", "turned-elliptical", 0.43175, -2.8125),
        ("front", "gabor", 0.45765, -11.25),
        ("front-learned", "learned", 0.41158, -11.25),
    ],
)
def test_distances_have_not_drifted(first, second, distance, rotation):
    result = limbal.compare(stored(first), stored(second))
    assert (result.distance, result.rotation) == pytest.approx((distance, rotation), abs=1e-4)


@pytest.mark.parametrize("matcher", ["gabor", "learned"])
@pytest.mark.parametrize("named", [False, True])
def test_a_template_matches_its_image(matcher, named, limbal_command):
    files = STORED / f"{matcher}.template", STORED / "eye.png"
    (result,) = limbal_command("compare", *files, *["--matcher", matcher] * named, "--json").records
    assert result["match"] and result["distance"] < 0.15


def test_off_angle_images_and_templates_match(image):
    turned = limbal.read_image(STORED / "turned.png")
    assert limbal.compare(stored("front"), turned).match and limbal.compare(turned, stored("turned")).match
    assert not limbal.compare(stored("turned"), image).match


def test_a_gallery_knows_its_subject(image, gallery, limbal_command):
    for probe in (image, stored("gabor")):
        assert limbal.Gallery(gallery).identify(probe).match.subject == "007"
    assert "match: 007" in limbal_command("identify", gallery, STORED / "eye.png").out
    assert Path(gallery).read_bytes() == (STORED / "people.gallery").read_bytes()


def test_a_gallery_takes_any_unwrapper_and_more_subjects(image, gallery, limbal_command):
    assert limbal.Gallery(gallery, Recogniser(unwrap=UNWRAPPERS["circular"])).identify(image).match
    assert limbal_command("enroll", gallery, STORED / "front.template", "--subject", "008").status == 0
    assert limbal_command("enroll", gallery, STORED / "eye.png", "--subject", "009").status == 0
    opened = limbal.Gallery(gallery)
    assert opened.file.pipeline == ("gabor-1", None, None)
    assert opened.identify(limbal.read_image(STORED / "turned.png")).match.subject == "008"
    assert opened.remove("007") == 1 and opened.identify(image).match.subject == "009"


def test_a_latent_draws_its_image(image):
    """This ties the shipped generator down: a new one has to be shipped beside it."""
    latent = limbal.Latent.load(STORED / "eye.latent")
    assert abs(to_array(latent(latent.start))[::2, ::2] - image.astype(int)).max() <= 1
