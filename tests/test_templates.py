import json
import stat
from zlib import crc32

import numpy as np
import pytest

import limbal
from limbal import LimbalError, Template
from limbal.recognition.matchers import GaborMatcher
from limbal.recognition.templates import MAGIC, read_source

SETTINGS = GaborMatcher.settings
CODE = np.random.default_rng(0).integers(0, 2**64, GaborMatcher.shape, np.uint64)


def write_by_hand(path, data, **changes):
    header = {"version": 1, "settings": SETTINGS, "dtype": "<u8", "shape": CODE.shape, "crc32": crc32(data)}
    path.write_bytes(b"Limbal template\n" + json.dumps(header | changes).encode() + b"\n" + data)
    return path


@pytest.mark.parametrize("features", [CODE, CODE.T, np.float16([0.5, -1]), np.int8([[[1], [-2]]])])
def test_a_template_comes_back_equal_and_private(tmp_path, features):
    Template("any-1", features).save(str(tmp_path / "t"))
    loaded = Template.load(str(tmp_path / "t"))
    assert loaded.settings == "any-1"
    np.testing.assert_array_equal(loaded.features, features, strict=True)
    assert stat.S_IMODE((tmp_path / "t").stat().st_mode) == 0o600


def test_the_documented_layout_is_read(tmp_path):
    assert Template.load(write_by_hand(tmp_path / "t", CODE.tobytes())) == Template(SETTINGS, CODE)
    path = write_by_hand(tmp_path / "t", CODE.tobytes(), version=2, segmenter="0123456789ab", unwrapper="circular")
    assert Template.load(path).pipeline == (SETTINGS, "0123456789ab", "circular")


def test_templates_are_equal_by_value():
    template = Template("a", CODE)
    assert {template} == {Template("a", CODE.copy())}
    others = Template("b", CODE), Template("a", ~CODE), Template("a", CODE.ravel()), Template("a", CODE.view("<i8"))
    assert template not in (*others, Template("a", CODE, unwrapper="circular"), "a")


def test_the_content_tells_an_image_from_a_template(tmp_path, eye):
    limbal.write_image(tmp_path / "eye.png", eye(), note="")
    Template(SETTINGS, CODE).save(tmp_path / "code.png")
    np.testing.assert_array_equal(read_source(tmp_path / "eye.png"), eye())
    assert read_source(tmp_path / "code.png") == Template(SETTINGS, CODE)
    with pytest.raises(LimbalError, match="eye.png: not a Limbal template"):
        Template.load(tmp_path / "eye.png")


def test_every_cut_and_a_flipped_bit_are_refused(tmp_path):
    path = tmp_path / "t"
    Template("any-1", np.arange(4)).save(path)
    whole = path.read_bytes()
    for damaged in [whole[:end] for end in range(len(MAGIC), len(whole))] + [whole[:-1] + b"\1", whole + b"\0"]:
        path.write_bytes(damaged)
        with pytest.raises(LimbalError, match="t: the template is damaged"):
            Template.load(path)


@pytest.mark.parametrize(
    ("data", "changes", "cause"),
    [
        (CODE.tobytes(), {"version": 3}, "format 3 is newer than 2"),
        (CODE.tobytes(), {"version": 2}, "damaged"),
        (CODE.tobytes(), {"version": 2, "segmenter": 7, "unwrapper": None}, "damaged"),
        (CODE.tobytes(), {"version": 2, "segmenter": None, "unwrapper": "two\nlines"}, "damaged"),
        (CODE.tobytes(), {"settings": "other-7"}, f"other-7 cannot be compared with one made with {SETTINGS}"),
        (CODE.tobytes(), {"settings": "two\nlines"}, "damaged"),
        (CODE.tobytes(), {"settings": 7}, "damaged"),
        (CODE.tobytes(), {"shape": [1, CODE.size]}, "damaged"),
        (CODE.tobytes(), {"shape": [2, 10**30]}, "damaged"),
        (CODE.tobytes(), {"dtype": ">u8"}, "damaged"),
        (CODE.tobytes(), {"dtype": "O"}, "damaged"),
        (CODE.tobytes(), {"dtype": "S8"}, "damaged"),
        (CODE[:, :8].tobytes(), {"shape": [2, 8]}, "damaged"),
        (np.float32("nan").tobytes(), {"settings": "floats-1", "dtype": "<f4", "shape": [1]}, "damaged"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_a_template_that_does_not_fit_gives_one_line_and_no_score(tmp_path, limbal_command, data, changes, cause):
    good, bad = write_by_hand(tmp_path / "good", CODE.tobytes()), write_by_hand(tmp_path / "bad", data, **changes)
    result = limbal_command("compare", good, bad)
    assert (result.status, result.out) == (1, "")
    (line,) = result.err.splitlines()
    assert line.startswith(f"limbal: {bad}: ") and cause in line


def test_a_saved_template_stands_for_its_image(tmp_path, eye, limbal_command):
    first, second, saved = tmp_path / "a.png", tmp_path / "b.png", tmp_path / "a.template"
    limbal.write_image(first, eye(0, 0), note="")
    limbal.write_image(second, eye(0, 1), note="")
    assert limbal_command("template", first, "-o", saved).status == 0
    (images,), (mixed,) = (limbal_command("compare", path, second, "--json").records for path in (first, saved))
    assert mixed == images | {"first": str(saved)} and mixed["match"]


def test_overwriting_needs_force_and_is_checked_first(tmp_path, eye, limbal_command):
    image, output = tmp_path / "a.png", tmp_path / "t"
    output.write_text("kept")
    assert "already exists" in limbal_command("template", image, "-o", output).err
    assert "a.png: cannot read" in limbal_command("template", image, "-o", output, "--force").err
    assert output.read_text() == "kept"
    limbal.write_image(image, eye(), note="")
    assert limbal_command("template", image, "-o", output, "--force").status == 0
    assert Template.load(output) == limbal.template(eye())
