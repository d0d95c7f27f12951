import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import limbal


@pytest.fixture
def picture(eye, tmp_path):
    Image.fromarray(eye()).save(tmp_path / "eye.png")
    return tmp_path / "eye.png"


def test_edit_writes_what_it_reports_and_says_that_it_is_edited(picture, limbal_command):
    out, mask = picture.with_name("out.png"), picture.with_name("mask.png")
    result = limbal_command(
        "edit", picture, "--pupil-ratio", 55, "--sharpness", 20, "-o", out, "--mask", mask, "--json"
    )
    measured = limbal.measure(limbal.read_image(out))
    assert (measured.pupil_ratio, measured.sharpness) == pytest.approx((55, 20), abs=1)
    assert result.records[0]["pupil_ratio"] == pytest.approx(measured.pupil_ratio, abs=1e-3)
    assert b"Edited by Limbal" in out.read_bytes() and limbal.read_image(mask).max() == 255
    assert limbal_command("compare", picture, out, "--json").records[0]["match"]


def test_a_jpeg_meets_its_target_as_saved(picture, limbal_command):
    out = picture.with_name("out.jpg")
    (record,) = limbal_command("edit", picture, "--sharpness", 50, "--tolerance", 0.1, "-o", out, "--json").records
    assert limbal.measure(limbal.read_image(out)).sharpness == pytest.approx(record["sharpness"], abs=1e-3)
    assert record["sharpness"] == pytest.approx(50, abs=0.1)


def test_a_seed_alone_writes_its_image(tmp_path, limbal_command):
    assert limbal_command("edit", "--seed", 2, "-o", tmp_path / "out.png").status == 0
    assert (limbal.read_image(tmp_path / "out.png") == limbal.edit(2).image).all() and b"Synthetic" in (
        tmp_path / "out.png"
    ).read_bytes()


def test_a_failed_edit_is_one_line_and_writes_nothing(picture, limbal_command):
    out = picture.with_name("out.png")
    picture.with_name("text.png").write_text("not a picture")
    Image.new("L", (640, 480), 90).save(picture.with_name("blank.png"))
    for name, cause in (
        ("eye.png", "allows"),
        ("blank.png", "no iris found"),
        ("text.png", "image"),
        ("none.png", "no such"),
    ):
        result = limbal_command("edit", picture.with_name(name), "--iris-radius", 400, "-o", out)
        assert result.status == 1 and result.err.count("\n") == 1 and name in result.err and cause in result.err
        assert not out.exists()


def test_nothing_is_overwritten_without_force(picture, limbal_command):
    (out := picture.with_name("out.png")).write_text("earlier")
    assert limbal_command("edit", picture, "--pupil-ratio", 55, "-o", out).status == 1
    assert out.read_text() == "earlier"
    assert limbal_command("edit", picture, "--pupil-ratio", 55, "-o", out, "--force").status == 0
    assert limbal.read_image(out).shape == (480, 640)


@pytest.mark.parametrize(
    "arguments",
    ["", "eye.png", "eye.png --seed 1", "--seed 1 --decoder photo", "--seed 1 --label 0", "--seed 1 --weights eye.png"],
)
def test_wrong_usage_exits_with_2(limbal_command, picture, monkeypatch, arguments):
    monkeypatch.chdir(picture.parent)
    assert limbal_command("edit", "-o", "out.png", *arguments.split()).status == 2


@pytest.mark.parametrize(
    ("option", "name", "hint"),
    [("--matcher", "gabbor", "gabor, learned"), ("--unwrap", "raytraced", "ray-traced"), ("--matcher", "", "folder")],
)
def test_a_misspelt_name_is_answered_with_the_right_ones(picture, limbal_command, option, name, hint):
    result = limbal_command("compare", picture, picture, option, name)
    assert result.status == 1 and result.err.count("\n") == 1 and name in result.err and hint in result.err


def test_not_even_force_lets_an_inversion_replace_its_photograph(picture, limbal_command):
    for outputs in ["-o", picture], ["-o", picture.with_name("latent"), "--picture", picture]:
        result = limbal_command("invert", picture, *outputs, "--force")
        assert result.status == 1 and "one of the inputs" in result.err


def test_the_demo_matches_every_edit_and_its_eye_from_the_side_but_no_stranger(tmp_path, limbal_command):
    assert limbal_command("demo", "-o", tmp_path).status == 0
    page = (tmp_path / "index.html").read_text()
    results = re.findall(r"Asked for (-?\d+), measured (-?[\d.]+)\.", page)
    assert len(results) == page.count(">Match<") == 12 and "http" not in page.replace("http-equiv", "")[:2000]
    errors = [abs(int(asked) - float(measured)) for asked, measured in results]
    assert max(errors[:10]) <= 1 and max(errors[10:]) <= 5  # A gaze is applied exactly, and then estimated.
    own, _, stranger = re.findall(r">(Accepted|Rejected)<", page)
    assert (own, stranger) == ("Accepted", "Rejected")
    assert limbal.measure(limbal.read_image(tmp_path / "sideways.png")).gaze == pytest.approx(50, abs=8)


def test_help_does_not_import_pytorch():
    program = "import sys, limbal.cli.commands; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_imports_point_one_way():
    order = [
        "io",
        "jobs",
        "eye",
        "analysis",
        "recognition",
        "editing",
        "datasets",
        "training",
        "evaluation",
        "studio",
        "cli",
    ]
    packages = {path.parent.name for path in Path(limbal.__file__).parent.glob("*/__init__.py")}
    assert packages == set(order)
    for rank, package in enumerate(order):
        for path in (Path(limbal.__file__).parent / package).rglob("*.py"):
            assert not set(re.findall(r"(?:from|import) limbal\.(\w+)", path.read_text())) & set(order[rank + 1 :]), (
                path
            )
