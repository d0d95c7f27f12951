import re
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import limbal
from limbal.evaluation.notebook import evaluation_card
from limbal.io.notebook import BAD, GOOD, card
from limbal.recognition import pictures
from limbal.recognition.hamming import ELASTIC_HANDICAP


def pictures_in(html):
    return [np.array(Image.open(BytesIO(b64decode(text)))) for text in re.findall(r'base64,([^"]*)', html)]


def random_code(seed):
    bits = np.random.default_rng(seed).integers(0, 2**64, 256, np.uint64)
    return np.stack([bits, np.full(256, 2**64 - 1, np.uint64)])


def test_a_card_keeps_text_as_text_and_pictures_small():
    html = card("<i>", {'"><i>': np.zeros((3000, 4000), np.uint8)}, {"<i>": "<i>"})
    assert "<i>" not in html and pictures_in(html)[0].shape == (768, 1024)


def test_a_frontal_shows_its_image_and_strip(eye):
    frontal = limbal.frontalize(eye(0, 1, gaze=40))
    image, strip = pictures_in(frontal._repr_html_())
    assert (image == frontal.image).all() and ((strip[..., 2] > strip[..., 0]) == (frontal.strip_unseen > 0)).all()


def test_a_template_shows_its_bits():
    code = np.zeros((2, 256), np.uint64)
    code[:, 10] = 0b01, 0b11
    (picture,) = pictures_in(limbal.Template("<i>", code)._repr_html_())
    assert picture[:3, 20].tolist() == [list(pictures.WHITE), list(pictures.BLACK), list(pictures.HIDDEN)]
    (picture,) = pictures_in(limbal.Template("other", np.eye(128, dtype=np.int8))._repr_html_())
    assert picture[5].nonzero()[0].tolist() == [20, 21, 22, 23]


def test_a_comparison_and_an_assessment_mark_what_fails(eye):
    assert GOOD in limbal.Comparison(0.1, 0.0, True)._repr_html_()
    assert re.search(f"No match.*width:90%.*{BAD}", limbal.Comparison(0.45, 0.0, False)._repr_html_())
    good = limbal.measure(eye())
    poor = replace(good, quality=replace(good.quality, margin=10.0, pupil_circularity=None))._repr_html_()
    assert re.search(r"fails on [^<]*margin", poor) and "not measured" in poor
    assert poor.count(BAD) == len({"margin", "pupil_circularity", *good.quality.failures})


def test_an_evaluation_shows_its_plots_and_rates(eye, tmp_path):
    for seed, capture in np.ndindex(2, 2):
        limbal.write_image(tmp_path / str(seed) / f"{capture}.png", eye(seed, capture), note="Synthetic")
    html = evaluation_card(limbal.evaluate(tmp_path, pattern="{subject}/*"))
    assert len(pictures_in(html)) == 2 and re.search(r">EER</td><td[^>]*>0%<", html)


def test_disagreement_lies_where_the_first_code_was_changed_whatever_the_roll():
    first = random_code(0)
    second = np.roll(first, 9, -1)
    first[0, 100:110] ^= np.uint64(0b11 << 24)
    differing, both = pictures.disagreement(first, second)
    rows, columns = differing.nonzero()
    assert both.all() and set(columns) == set(range(100, 110)) and len(rows) == 20 and set(rows) == {24, 25}


@pytest.mark.parametrize("variants_first", [False, True])
def test_disagreement_follows_the_variant_and_slip_that_the_matcher_chose(variants_first):
    reference, variants = random_code(0), np.stack([random_code(1), random_code(2)])
    variants[0, :, :128], variants[1, :, 128:] = np.roll(reference, 4, -1)[:, :128], np.roll(reference, 6, -1)[:, 128:]
    codes = (variants, reference) if variants_first else (reference, variants)
    differing, both = pictures.disagreement(*codes)
    distance = limbal.compare(*(limbal.Template("gabor-1", code) for code in codes)).distance
    assert differing.sum() / both.sum() == pytest.approx(distance - ELASTIC_HANDICAP, abs=1e-5) and distance < 0.1
