import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import limbal
from limbal.analysis import overlay, quality
from limbal.eye.render import outlines, regions
from limbal.eye.sampling import sample
from limbal.io.outputs import picture_names


@pytest.fixture
def save(tmp_path, monkeypatch, eye):
    """save(name, seed) writes an eye into the working folder, which is a new one."""
    monkeypatch.chdir(tmp_path)
    return lambda name, seed=0: limbal.write_image(name, eye(seed), note="")


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_json_and_csv_hold_the_figures_and_the_failures(save, eye, limbal_command):
    save("=a.png")
    Path("b.png").write_text("no picture")
    limbal.write_image("c.png", np.zeros((99, 99), np.uint8), note="")
    result = limbal_command("measure", ".", "--json", "--csv", "table.csv")
    assert result.status == 1 and len(result.out.splitlines()) == 3
    assert "b.png: not an image" in result.err and "c.png: no iris found" in result.err

    measured, (good, *bad), (good_row, *bad_rows) = limbal.measure(eye()), result.records, rows_of("table.csv")
    assert good["iso_sharpness"] == float(good_row["iso_sharpness"]) == pytest.approx(measured.quality.sharpness)
    assert good["sharpness"] == pytest.approx(measured.sharpness, abs=0.01)
    assert good["passed"] is measured.quality.passed and good["error"] is None and good_row["path"] == "'=a.png"
    for record, row in zip(bad, bad_rows, strict=True):
        assert {name for name, value in record.items() if value is not None} == {"path", "passed", "error"}
        assert {name for name, cell in row.items() if cell} == {"path", "passed", "error"} and row["passed"] == "0"


def test_poor_quality_is_named_and_is_no_error(save, eye, limbal_command, monkeypatch):
    monkeypatch.setattr(quality, "LEAST_OUTLINE", 2)
    limbal.write_image("[b]small.png", eye()[::2, ::2], note="")
    result = limbal_command("measure", "[b]small.png", "--csv", "table.csv")
    line, (row,) = result.out.splitlines()[1], rows_of("table.csv")
    assert result.status == 0 and line.startswith("[b]small.png")
    assert "pupil_circularity not measured" in line and "iris_radius " in line
    assert row["iso_pupil_circularity"] == "" and {"pupil_circularity", "iris_radius"} <= set(row["failures"].split())


def test_pictures_show_the_true_eye_of_each_equal_name(save, limbal_command):
    for seed in (0, 1):
        save(f"data/{seed}/eye.bmp", seed)
    assert limbal_command("measure", "data", "--overlays", "drawn", "--masks", "masks").status == 0
    for seed in (0, 1):
        truth, mask = regions(sample(seed)), limbal.read_image(f"masks/{seed}/eye.png") == 255
        iris = (truth.iris * (1 - truth.pupil) * truth.below_upper_lid * truth.above_lower_lid > 0.5).numpy()
        assert (mask & iris).sum() / (mask | iris).sum() > 0.75

        picture = np.asarray(Image.open(f"drawn/{seed}/eye.png"), float)
        assert np.median(picture[mask][:, 1] - picture[mask][:, 0]) > 30 and np.ptp(picture[0, 0]) == 0
        for colour, outline in zip((overlay.PUPIL, overlay.LIMBUS), outlines(sample(seed), 360), strict=True):
            y, x = np.nonzero(np.abs(picture - colour).max(2) < 45)
            gaps = np.hypot(x[:, None] - outline[0].numpy(), y[:, None] - outline[1].numpy()).min(1)
            assert len(x) > 50 and np.median(gaps) < 4


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["a/eye.png"], ["eye.png"]),
        (["a/eye.png", "b"], ["a/eye.png", "b/eye.png"]),
        (["a/../../{here}/a", "a", "a/eye.png"], ["eye.png"]),
        (["c"], ["eye.bmp.png", "eye.png.png"]),
    ],
)
def test_picture_names(save, tmp_path, paths, names):
    for name in ("a/eye.png", "b/eye.bmp", "c/eye.bmp", "c/eye.png"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    found = picture_names([Path(path.format(here=tmp_path.name)) for path in paths])
    assert [name.as_posix() for name in found.values()] == names


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--csv", "old.csv", "--masks", "new"], "already exists"),
        (["--masks", "data", "--force"], "one of the inputs"),
        (["--masks", "new", "--overlays", "new"], "two outputs"),
        (["--masks", "linked", "--force"], "leads out of linked"),
    ],
)
def test_outputs_are_refused_before_any_work(save, limbal_command, options, cause):
    save("data/eye.png")
    Path("old.csv").write_text("old")
    Path("linked").mkdir()
    Path("linked/eye.png").symlink_to("../old.csv")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    result = limbal_command("measure", "data", *options)
    assert result.status == 1 and cause in result.err and not result.out
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_force(save, limbal_command):
    save("eye.png")
    save("masks/eye.png")
    Path("old.csv").write_text("old")
    assert limbal_command("measure", "eye.png", "--csv", "old.csv", "--masks", "masks", "--force").status == 0
    assert len(rows_of("old.csv")) == 1 and set(np.unique(limbal.read_image("masks/eye.png"))) == {0, 255}
