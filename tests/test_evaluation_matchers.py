"""Matchers of whole images, in `evaluate` and in `sweep`."""

import csv
import json
import os
import shlex
import shutil
import stat
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import limbal
from limbal.evaluation import bootstrap, figures
from limbal.evaluation.data import read_data
from limbal.evaluation.external.matcher import ImageMatcher
from limbal.evaluation.sweep import edits
from limbal.evaluation.sweep.job import sweep
from limbal.evaluation.sweep.plan import Design
from limbal.jobs.journal import Journal

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell script")

GREYS = {"a": (10, 12, 15), "b": (50, 51), "c": (90, 94)}
MINE = """
import os, time
import numpy as np

def log(text):
    with open("calls", "a") as file:
        file.write(text + "\\n")

def unruly(probe, reference):
    greys = {int(probe[0, 0]), int(reference[0, 0])}
    print("chatter")
    probe[:] = 0
    if 15 in greys:
        time.sleep(1000)
    if 94 in greys:
        os._exit(3)
    if greys == {10, 50}:
        raise ValueError("cannot read /data/Ann Smith/model.bin today")
    return max(greys) - min(greys)

class Stored:
    def template(self, image):
        log("template")
        return image[0].astype(float), image[1]

    def similarity(self, probe, reference):
        log("pair")
        return 100 - abs(probe[0] - reference[0]).mean()

def backwards(probe, reference):
    return -abs(int(probe[0, 0]) - int(reference[0, 0]))
"""


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """Flat pictures, named after their greys."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bootstrap, "RESAMPLES", 40)
    monkeypatch.setattr(figures, "vector", lambda *_: b"")
    Path("mine.py").write_text(MINE)
    for subject, greys in GREYS.items():
        for grey in greys:
            limbal.write_image(f"data/{subject}/{grey}.png", np.full((8, 8), grey, np.uint8), note="")


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def scores(path, column="distance"):
    return {
        tuple(int(Path(row[side]).stem) for side in ("probe", "reference")): float(row[column]) for row in rows(path)
    }


def differences():
    return {(a, b): b - a for a, b in combinations(sorted(sum(GREYS.values(), ())), 2)}


def test_a_crash_a_hang_and_an_error_are_counted_and_the_rest_go_on(limbal_command):
    result = limbal_command("evaluate", "data", "--matcher", "mine:unruly", "--time-limit", 1.5, "--json", "-o", "out")
    (record,) = result.records
    assert result.status == 1 and result.out.count("\n") == 1
    assert record["failures"] == [
        {"path": "a/15.png", "reason": "no answer in 1.5 s"},
        {"path": "c/94.png", "reason": "ended with exit status 3"},
    ]
    failed = {pair: np.inf for pair in differences() if {15, 94} & {*pair} or pair == (10, 50)}
    assert scores("out/scores.csv") == differences() | failed and record["failed_pairs"] == len(failed)
    assert (record["fnmr"], record["fmr"]) == (3 / 5, 0)
    assert "1 comparisons of usable images failed: ValueError: cannot read … today" in record["notes"]
    assert limbal.evaluate(scores=["out/scores.csv"]).metrics.d_prime == record["d_prime"]


def test_templates_are_made_once_and_a_stopped_job_carries_on(limbal_command, monkeypatch):
    def add(journal, record, add=Journal.add):
        if "scores" in record and any("scores" in earlier for earlier in journal):
            raise KeyboardInterrupt
        add(journal, record)

    line = "evaluate", "data", "--matcher", "mine.py:Stored", "-o", "out"
    with monkeypatch.context() as stopping:
        stopping.setattr(Journal, "add", add)
        assert limbal_command(*line).status == 130
    assert Path("calls").read_text().count("template") == 7
    Path("calls").unlink()
    assert limbal_command(*line, "--workers", 2).status == 0
    assert Path("calls").read_text().split() == ["pair"] * (21 - 6)  # all but the first probe's
    assert scores("out/scores.csv", "similarity") == {pair: 100 - value for pair, value in differences().items()}


def test_a_command_gets_names_as_they_are_and_no_shell(limbal_command):
    script = Path("my matcher.sh")
    script.write_text('#!/bin/sh\na=${1##*/} b=${2##*/}\necho loading 2 files\necho "HD: $((${b%.png} - ${a%.png}))"\n')
    script.chmod(0o700)
    Path("data/a").rename("data/a; touch hacked $(touch hacked) {reference}")
    Path("pairs.csv").write_text("image1,image2\n10,12\n10,50\n51,90\n")
    command = f"{shlex.quote(str(script.absolute()))} {{probe}} --reference={{reference}}"
    result = limbal_command(
        "evaluate", "data", "--pairs", "pairs.csv", "--matcher-command", command, "--json", "-o", "out"
    )
    assert scores("out/scores.csv") == {(10, 12): 2, (10, 50): 40, (51, 90): 39}
    assert result.records[0]["matcher"] == "my matcher.sh" and not Path("hacked").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--matcher", "mine:missing"], "mine:missing: cannot load the matcher: AttributeError"),
        (["--matcher", "mine:backwards"], "mine:backwards: the scores run in the wrong direction"),
        (["--matcher-command", "echo 1 2 {probe} {reference}"], "every comparison failed: expected one number"),
    ],
)
def test_a_matcher_that_cannot_be_right_gives_one_line_and_no_report(options, cause, limbal_command):
    result = limbal_command("evaluate", "data", *options, "-o", "out")
    assert result.status == 1 and cause in result.err and result.err.count("\n") == 1
    assert not Path("out/metrics.json").exists()


def test_a_sweep_s_mates_are_other_photographs_of_the_same_eye():
    shutil.copy("data/b/50.png", "data/b/copy.png")
    Path("data/c/94.png").write_bytes(Path("data/c/90.png").read_bytes())
    design = Design.of(read_data("data").samples, 4, 0.5)
    assert sorted(probe.entry.subject for probe in design.probes) == ["a", "a", "b", "b"]
    for probe, reference, mated, _ in [*design.trials.tolist(), *design.non_mated.tolist()]:
        one, other = (design.samples[side].entry for side in (probe, reference))
        assert mated == (one.subject == other.subject) and one.path.read_bytes() != other.path.read_bytes()


def test_a_sweep_finds_where_a_matcher_breaks_carries_on_and_names_no_one(eye, tmp_path, monkeypatch):
    def difference(probe, reference):
        return np.abs(probe - reference.astype(float)).mean()

    lines, picture = ["path,subject,eye"], eye()[::2, ::2].clip(0, 200)
    for subject, capture in np.ndindex(5, 2):  # Subjects are 4 greys apart, and captures a pixel.
        picture[0, 0] = capture
        limbal.write_image(path := tmp_path / f"Ann Smith {subject}/{capture}.png", picture + 4 * subject, note="")
        lines.append(f"{path},P{subject},L")
    Path("sets").mkdir()
    Path("sets/eyes.csv").write_text("\n".join(lines))
    options = {"vary": {"roll": "-30,0,0.2"}, "count": 5}

    with pytest.raises(limbal.LimbalError, match="wrong direction"):
        sweep("sets/eyes.csv", "out", matchers=[ImageMatcher(difference, similarity=True)], **options)
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("out").glob(".limbal-edits/*")} == {0o600}
    monkeypatch.setattr(edits, "Editor", None)
    (result,) = sweep("sets/eyes.csv", "out", matchers=[difference], **options).matchers

    assert result.threshold == pytest.approx(4, abs=1e-3) and result.unedited.fnmr == 0
    table = [[float(row[name]) for name in ("value", "applied_mean", "fnmr")] for row in rows("out/sweep.csv")]
    assert np.allclose(table, [[-30, -30, 1], [0, 0, 0], [0.2, 0.2, 0]])
    rolled = result.series[0].points[0]
    assert rolled.mated_mean == pytest.approx(difference(limbal.edit(picture, roll=-30).image, picture), rel=0.05)
    assert rolled.mated_mean_interval[0] < rolled.mated_mean < rolled.mated_mean_interval[1]
    (series,) = json.loads(Path("out/sweep.json").read_text())["matchers"][0]["series"]
    assert (series["breaks_below"], series["breaks_above"]) == (-30, None)
    page = Path("out/report.html")
    assert "probes are edits" in page.read_text("utf-8") and stat.S_IMODE(page.stat().st_mode) == 0o600
    assert not any(b"Smith" in path.read_bytes() or path.name.startswith(".") for path in Path("out").iterdir())
    assert_fits_a_phone(page)


def assert_fits_a_phone(page):
    if chromium := shutil.which("chromium") or shutil.which("chromium-browser"):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
            view = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
            view.set_content(page.read_text("utf-8"))
            assert view.evaluate("document.documentElement.scrollWidth") == 390
