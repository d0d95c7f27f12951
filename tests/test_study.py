import json
from dataclasses import replace

import pytest

from limbal.analysis.resampling import to_array
from limbal.errors import FileError
from limbal.evaluation.off_angle import report, study
from limbal.evaluation.off_angle.plan import Plan, select_sittings
from limbal.evaluation.off_angle.shots import Sitting
from limbal.io.images import write_image
from limbal.recognition.pix2pix import Architecture
from limbal.training.captures import capture

SUBJECTS = ["<b>ann</b>", *"bcdefghij"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Ten subjects at 0° and −30°, and one file that is no image."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "bad.png").write_text("no image")
    rows = ["path,subject,eye,gaze", f"bad.png,{SUBJECTS[0]},L,-30"]
    for number, subject in enumerate(SUBJECTS):
        for take, gaze in enumerate((0.0, -30.0)):
            write_image(folder / f"{number}-{take}.png", to_array(capture((number, 78), take, gaze)), note="synthetic")
            rows.append(f"{number}-{take}.png,{subject},L,{gaze}")
    (folder / "data.csv").write_text("\n".join(rows))
    return folder / "data.csv"


def test_at_full_scale_the_plan_is_the_papers():
    plan = Plan(select_sittings(None, 1), True, 1, 1)
    assert len(plan.sittings) == 100 * 11 and {len(entries) for entries in plan.sittings.values()} == {10}
    assert [subject for split in plan.folds for subject in split.test] == plan.subjects
    sizes = [(len(split.train), len(split.test)) for split in [*plan.folds, plan.ablation]]
    assert sizes == [(80, 20)] * 5 + [(85, 15)] and plan.focus == -50
    assert not any(set(split.train) & set(split.test) for split in [*plan.folds, plan.ablation])
    assert sum(map(len, select_sittings(None, 0.04).values())) == 20 * 11 * 2


def test_simulated_captures_of_a_subject_differ_and_show_the_gaze(tmp_path):
    entries = select_sittings(None, 0.04)["1", -50]
    one, other = Sitting(entries, tmp_path / "file", "elliptical", 0).shots()
    assert (one.codes["elliptical"] != other.codes["elliptical"]).any()
    assert one.view.cues[0, 0] < -1  # twice the sine of the gaze, at the image's right


def test_a_stopped_study_carries_on_and_no_model_sees_its_test_subjects(data, tmp_path, monkeypatch, limbal_command):
    plan = Plan(select_sittings(data, 1), False, 1.0, 1, Architecture(width=1))
    trained, train = {}, study.train

    def spy(recipe, path, **options):
        assert path.stem not in trained
        if len(trained) == 2 and not (tmp_path / "stopped").exists():
            (tmp_path / "stopped").touch()
            raise KeyboardInterrupt
        trained[path.stem] = {view.codes.tobytes() for pair in recipe.pairs.pairs for view in pair[:2]}
        train(recipe, path, **options)

    monkeypatch.setattr(study, "train", spy)
    with pytest.raises(KeyboardInterrupt):
        report.study(plan, tmp_path)
    command = "study", "off-angle", "-o", tmp_path, "--data", data, "--steps", 1, "--width", 1, "--json"
    result = limbal_command(*command)
    assert result.status == 1 and "bad.png" in result.err and len(trained) == 5 + 6

    sittings, _ = study.unwrap_all(plan, next(tmp_path.glob("cache/*/strips")), 1)
    owners = {shot.view.codes.tobytes(): shot.entry.subject for s in sittings.values() for shot in s.shots()}
    (record,) = result.records
    for name, codes in trained.items():
        tested = record["folds"][int(name[4]) - 1] if name.startswith("fold") else record["ablation"]["test_subjects"]
        assert codes and not {owners[code] for code in codes} & set(tested)
    (row,) = record["by_angle"]
    assert {(m["mated_pairs"], m["non_mated_pairs"]) for m in row["methods"].values()} == {(11, 11)}  # two in a fold
    assert row["methods"]["ray-traced"]["mean_mated"] < row["methods"]["elliptical"]["mean_mated"] < 0.44
    assert [entry["subject"] for entry in record["by_subject"][0]["subjects"]] == SUBJECTS
    assert json.loads((tmp_path / "results.json").read_text()) == record
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;ann" in page and "<b>ann" not in page and "simulated" not in page

    (tmp_path / "report.html").write_text("annotated")
    assert limbal_command(*command).records == [record]
    with pytest.raises(FileError, match="with seed 0, not 1"):
        report.study(replace(plan, seed=1), tmp_path)
    assert (tmp_path / "report.html").read_text() == "annotated"


def test_bad_input_is_refused_before_any_work(data, tmp_path, limbal_command):
    (tmp_path / "report.html").write_text("mine")
    command = "study", "off-angle", "-o", tmp_path
    assert "already exists" in limbal_command(*command).err
    assert limbal_command(*command, "--scale", 0).status == 2
    few = data.with_name("few.csv")
    few.write_text("\n".join(data.read_text().splitlines()[:8]))
    assert "at least 10 subjects, got 3" in limbal_command(*command, "--data", few).err
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
