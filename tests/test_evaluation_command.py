import csv
import json
import re
import stat
from xml.etree import ElementTree

import numpy as np
import pytest

import limbal
from limbal.evaluation import figures, samples
from limbal.evaluation.protocol import evaluate


@pytest.fixture
def data(tmp_path, eye):
    """Two eyes of two captures each, under names that need a pattern."""
    for seed, subject in enumerate(["=1+1", "<b>x"]):
        for capture in range(2):
            limbal.write_image(tmp_path / "data" / f"{subject}_{capture}.png", eye(seed, capture), note="Synthetic")
    return tmp_path / "data"


def test_report_with_a_failure(limbal_command, data, tmp_path):
    limbal.write_image(data / "<b>x_blank.png", np.zeros((240, 320), np.uint8), note="Synthetic")
    (data / "<b>x_empty.png").touch()
    result = limbal_command("evaluate", data, "--pattern", "{subject}_*", "--json", "-o", tmp_path / "out")
    assert result.status == 1
    assert f"{data / '<b>x_blank.png'}: no iris found: the image is blank" in result.err

    (record,) = result.records
    assert record.items() <= json.loads((tmp_path / "out/metrics.json").read_text()).items()
    assert (record["mated_pairs"], record["non_mated_pairs"], record["failure_to_enrol"]) == (7, 8, 2 / 6)
    assert (record["fnmr"], record["fmr"], record["rank1"]) == (5 / 7, 0, 4 / 6)
    assert record["failures"][1] == {"path": "<b>x_empty.png", "reason": "the file is empty"}
    assert record["fnmr_at_fmr_1e_3"] is None

    header, *rows = csv.reader((tmp_path / "out/scores.csv").read_text().splitlines())
    assert header == ["probe", "reference", "mated", "distance"]
    assert len(rows) == 15 and sum(float(row[3]) == 1 for row in rows) == 9
    assert rows[-1][:3] == ["'=1+1_0.png", "'=1+1_1.png", "1"]
    direct = limbal.compare(*(limbal.read_image(data / f"=1+1_{capture}.png") for capture in (1, 0)))
    assert float(rows[-1][3]) == pytest.approx(direct.distance, abs=1e-3)

    path = tmp_path / "out/report.html"
    page = path.read_text("utf-8")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and "only its owner" in page
    assert "<b>x" not in page and "&lt;b&gt;x" in page and "the image is blank" in page
    sources = re.findall(r'(?:src|href)="(.{5})', page)
    assert sources == ["data:"] * (6 + 2 * (2 + 4))  # The plots, and the measured mated and non-mated pairs.
    for name in ("det", "roc", "cmc", "open-set", "histogram", "histogram-log"):
        assert (tmp_path / f"out/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert ElementTree.parse(tmp_path / f"out/{name}.svg").getroot().tag.endswith("svg")

    again = evaluate(scores=[tmp_path / "out/scores.csv"]).metrics
    assert {**vars(again), "fmr": 0, "fnmr": 5 / 7, "failure_to_enrol": 2 / 6}.items() <= record.items()


def test_overwriting_is_refused_before_any_work(limbal_command, data, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "vector", lambda *_: b"")  # Drawing takes most of a small report's time.
    (tmp_path / "scores.csv").write_text("mine")
    result = limbal_command("evaluate", tmp_path / "missing", "-o", tmp_path)
    assert result.status == 1 and "scores.csv: already exists" in result.err
    assert (tmp_path / "scores.csv").read_text() == "mine"

    result = limbal_command("evaluate", data, "--pattern", "{subject}_*", "-o", tmp_path, "--force")
    assert result.status == 0 and re.search(r"^EER +0%$", result.out, re.MULTILINE)
    assert "needs 1,000 non-mated pairs" in result.out and "Too few subjects" in result.out


def test_a_file_on_both_sides_is_examined_once(data, tmp_path, monkeypatch):
    examined, examine = [], samples.examine
    monkeypatch.setattr(samples, "examine", lambda *arguments: examined.append(1) or examine(*arguments))
    (tmp_path / "probes.csv").write_text("path,subject,eye,gaze\ndata/<b>x_0.png,<b>x,,-40\n")
    evaluation = evaluate(str(data), tmp_path / "probes.csv", pattern="{subject}_*")
    assert len(examined) == 4
    assert [(group.label, group.mated_pairs, group.non_mated_pairs) for group in evaluation.by_gaze] == [("-40°", 1, 2)]
