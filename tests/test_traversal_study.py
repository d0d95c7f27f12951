import csv
import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

import limbal
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.shapes import Ellipse
from limbal.editing.scene_decoder import SceneDecoder
from limbal.editing.solvers import SOLVERS
from limbal.evaluation.traversal import Plan, Sources, study
from limbal.evaluation.traversal.edges import pupil_by_edges
from limbal.evaluation.traversal.metrics import rates
from limbal.evaluation.traversal.outcomes import Attempts
from limbal.evaluation.traversal.plan import Request, requests
from limbal.evaluation.traversal.starts import choose_starts
from limbal.eye.render import outlines, render
from limbal.eye.sampling import sample

START = limbal.Measurement(40, 100, 40, 60, 150, 0, 0, 320, 240, 320, 240)


@pytest.fixture(scope="module")
def scenes():
    """An eye too small for the quality gate, and one that passes it."""
    good = sample(choose_starts(Plan(Sources.eye(), 0.01))[0][0].seed)
    return replace(good, camera=replace(good.camera, scale=0.65 * good.camera.scale)), good


def frozen(scene):
    image = render(scene)
    return limbal.Decoder(lambda latent: image, torch.zeros(1))


def rows_of(folder):
    return list(csv.DictReader((folder / "edits.csv").read_text().splitlines()))


def test_at_full_scale_the_plan_is_the_papers_and_spans_the_reach():
    plan = Plan(Sources.eye())
    asked = list(requests(plan, 0, "latent", START))
    assert plan.seeds == 10 and Counter(request.identity_loss for request in asked) == {True: 40, False: 40}
    assert len({request.image for request in asked}) == 80

    def targets(attribute, asked=asked):
        return sorted(request.asked for request in asked if request.attribute == attribute and request.identity_loss)

    assert targets("pupil_ratio") == targets("pupil_radius") == pytest.approx([20, 24, 28, 32, 36, 46, 52, 58, 64, 70])
    assert targets("iris_radius") == pytest.approx([75, 80, 85, 90, 95, 105, 110, 115, 120, 125])
    assert targets("sharpness") == pytest.approx([15, 24, 33, 42, 51, 66, 72, 78, 84, 90])
    assert max(targets("sharpness", requests(plan, 0, "latent", replace(START, sharpness=95)))) < 95
    assert (replace(plan, scale=0.16).seeds, replace(plan, scale=0.16).targets) == (4, 2)


@pytest.mark.parametrize("ratio", [22, 68])
def test_the_edge_fit_finds_the_true_pupil_whatever_radius_it_is_told(scenes, ratio):
    scene = replace(scenes[1], state=replace(scenes[1].state, pupil_ratio=ratio))
    pupil, iris = map(Ellipse.fit, outlines(scene))
    near = replace(START, pupil_x=pupil.centre[0].item() + 1, pupil_y=pupil.centre[1].item())
    radius = pupil_by_edges(to_array(render(scene)), replace(near, iris_radius=iris.radius.item()))
    assert radius == pytest.approx(pupil.mean_radius.item(), abs=1.5)


@pytest.mark.parametrize("identity_loss", [True, False])
def test_a_miss_is_judged_by_its_last_image(eye, tmp_path, monkeypatch, identity_loss):
    start, stranger = to_tensor(eye(0)), to_tensor(eye(1))
    decoder = limbal.Decoder(lambda latent: start.lerp(stranger, latent), torch.zeros(1))

    def wander(problem):
        assert problem.weights.identity == identity_loss
        yield from (problem.evaluate(torch.tensor([share])) for share in (0.0, 0.0, 1.0))

    monkeypatch.setitem(SOLVERS, "wander", wander)
    attempts = Attempts(Plan(Sources("blend", {"Z": lambda seed: decoder}), solver="wander"), tmp_path)
    outcome = attempts(Request(0, "Z", identity_loss, "pupil_ratio", "up", 1, 40, 90, "last.png"))
    assert np.array_equal(limbal.read_image(tmp_path / "last.png"), eye(1)) and outcome.steps == 2
    assert outcome.reached == pytest.approx(limbal.measure(eye(1)).pupil_ratio, abs=0.01)
    assert outcome.learned_distance == pytest.approx(limbal.compare(eye(0), eye(1)).distance, abs=0.002)
    assert not (outcome.met or outcome.solved or outcome.learned_match or outcome.gabor_match)

    good = replace(outcome, met=True, learned_match=True, pupil_after=outcome.pupil_before + 10)
    real, fooled = (replace(good, edge_after=good.edge_before + change) for change in (9, 0))
    figures = rates([real, fooled, replace(real, learned_match=False), replace(real, met=False)])
    assert (figures["met"], figures["learned_match"], figures["met_and_match"]) == (0.75, 0.75, 0.5)
    assert figures["pupil"]["agree"] == 0.75


def test_a_stopped_study_of_two_spaces_carries_on(scenes, tmp_path, monkeypatch):
    spaces = {"Z": lambda seed: SceneDecoder(scenes[seed]), "<b>$W": lambda seed: frozen(scenes[seed])}
    plan, made, attempt = Plan(Sources("toy", spaces), 0.01, max_steps=5), [], Attempts.__call__

    def spy(self, request):
        made.append(request.image)
        if len(made) == 4:
            raise KeyboardInterrupt
        return attempt(self, request)

    monkeypatch.setattr(Attempts, "__call__", spy)
    with pytest.raises(KeyboardInterrupt):
        study(plan, tmp_path, workers=1)
    record = study(plan, tmp_path, workers=1)
    rows = rows_of(tmp_path)
    assert [row["image"] for row in rows] == made[:3] + made[4:] and len(set(made)) == len(rows) == 32
    assert record["starts"] == ["seed 1"] and re.match("seed 0: .*iris_radius", *record["skipped"])
    assert json.loads((tmp_path / "metrics.json").read_text()) == record

    moving, _, still, _ = record["overall"]
    assert moving["met_and_match"] >= 7 / 8 and moving["pupil"]["mean_change_by_edges"] > 15
    assert still["edits"] == 8 and still["met"] == still["met_at_start"] / 8 <= 0.25 and still["learned_match"] == 1
    for row in rows[::7]:
        reached = getattr(limbal.measure(limbal.read_image(tmp_path / row["image"])), row["attribute"])
        assert reached == pytest.approx(float(row["reached"]), abs=0.01)
        assert row["met"] == str(int(abs(reached - float(row["asked"])) < 1))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Figure 5" in page and "&lt;b&gt;$W" in page and "<b>$W" not in page and "seed 0: fails" in page
    assert sorted(path.name for path in tmp_path.glob("figure-*")) == [f"figure-{n}.png" for n in (2, 3, 4, 5)]

    (tmp_path / "report.html").write_text("annotated")
    assert study(plan, tmp_path) == record and len(made) == 33
    other = Sources("toy", dict.fromkeys(spaces, lambda seed: frozen(replace(scenes[1], camera=brighter))))
    brighter = replace(scenes[1].camera, offset=scenes[1].camera.offset + 0.004)
    for changed, setting in ((replace(plan, solver="adam"), "solver"), (replace(plan, sources=other), "starting_")):
        with pytest.raises(limbal.FileError, match=f"holds a job with {setting}"):
            study(changed, tmp_path)
    assert (tmp_path / "report.html").read_text() == "annotated"


def test_the_gate_can_be_turned_off_and_does_not_stop_photographs(scenes, tmp_path):
    small = frozen(scenes[0])
    plan = Plan(Sources("small", {"Z": lambda seed: small}), 0.01)
    with pytest.raises(limbal.LimbalError, match="none of the 20 .* seed 0: fails the quality gate"):
        choose_starts(plan)
    assert len(choose_starts(replace(plan, gate=False))[0]) == 1

    limbal.write_image(tmp_path / "small.png", to_array(render(scenes[0])), note="synthetic")
    (tmp_path / "bad.png").write_text("no image")
    (start,), (skipped,) = choose_starts(Plan(Sources.photo(tmp_path)))
    assert start.measured.iris_radius < 80 and "bad.png: not an image" in skipped


def test_bad_input_is_refused_before_any_edit(tmp_path, tmp_path_factory, limbal_command):
    (tmp_path / "report.html").write_text("mine")
    command = "study", "traversal", "-o", tmp_path, "--scale", 0.01
    assert "report.html: already exists" in limbal_command(*command, "--decoder", "eye").err
    assert (
        "report.html: the weight file is damaged" in limbal_command(*command, "--weights", tmp_path / "report.html").err
    )
    assert "no images in this folder" in limbal_command(*command, tmp_path_factory.mktemp("empty")).err
    for wrong in (["--decoder", "photo"], ["--decoder", "eye", "--label", 1], ["--scale", 0], [tmp_path]):
        assert limbal_command(*command, *wrong).status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
