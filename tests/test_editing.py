import gc
import inspect
import re
import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

import limbal
from limbal.analysis.examination import examine
from limbal.analysis.lifting import lift
from limbal.analysis.resampling import to_array, to_tensor
from limbal.editing.attributes import ATTRIBUTES, Targets, held
from limbal.editing.gate import check_quality
from limbal.editing.identity import default_filters, osiris_filters
from limbal.editing.scene_decoder import SceneDecoder
from limbal.editing.solvers import gauss_newton
from limbal.errors import QualityError
from limbal.evaluation.traversal.edges import pupil_by_edges
from limbal.eye.render import glints, render, view_plane
from limbal.eye.sampling import sample


@pytest.mark.parametrize(("gaze", "whole_eye"), [(0, False), (0, True), (45, False)])
def test_a_lifted_scene_renders_its_photograph(eye, gaze, whole_eye):
    image = eye(1, gaze=gaze)
    error = np.abs(to_array(render(lift(to_tensor(image), whole_eye=whole_eye))) - image.astype(float))
    assert error.mean() < 0.15 and np.quantile(error, 0.999) < 12 and error[image == image.max()].max() < 12


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        ("pupil_ratio", 0.6),
        ("pupil_ratio", 1.6),
        ("pupil_radius", 1.3),
        ("iris_radius", 0.75),
        ("iris_radius", 1.25),
        ("sharpness", 0.25),
        ("sharpness", 1.6),
        ("eyelid_opening", 0.6),
        ("eyelid_opening", 1.08),
    ],
)
def test_a_target_is_met_the_rest_is_held_and_the_eye_is_the_same(eye, name, factor):
    start = limbal.measure(eye())
    result = limbal.edit(eye(), **{name: factor * getattr(start, name)})
    end = limbal.measure(result.image)
    assert getattr(end, name) == pytest.approx(getattr(result.measured, name), abs=1e-3)
    assert getattr(end, name) == pytest.approx(factor * getattr(start, name), abs=1)
    for other in held([name]) - {"sharpness"}:  # Squeezed tissue is sharper, and no control is moved to undo that.
        assert getattr(end, other) == pytest.approx(getattr(start, other), abs=4 if "eyelid" in other else 2)
    assert result.identity_distance == pytest.approx(limbal.compare(eye(), result.image).distance, abs=1e-3)
    assert limbal.compare(eye(0, 1), result.image).match and result.steps <= 8


@pytest.mark.parametrize("radius", [25, 65])
def test_the_pupil_really_moves(eye, radius):
    result, start = limbal.edit(eye(1), pupil_radius=radius), limbal.measure(eye(1))
    roundness = pupil_by_edges(eye(1), start) / start.pupil_radius
    assert pupil_by_edges(result.image, result.measured) == pytest.approx(roundness * radius, abs=2)


def test_a_dilated_photograph_looks_like_the_same_eye_dilated():
    scene = sample(1)
    scene = replace(scene, camera=replace(scene.camera, noise=0.0))
    wide = render(replace(scene, state=replace(scene.state, pupil_ratio=scene.state.pupil_ratio + 15)))
    lifted = lift(render(scene))
    edited = render(replace(lifted, state=replace(lifted.state, pupil_ratio=lifted.state.pupil_ratio + 15)))
    assert (edited - wide).abs().mean() < 0.15 * (render(scene) - wide).abs().mean()
    assert edited[glints(scene, *view_plane(scene.camera)) > 0.95].min() > 0.6


@pytest.mark.parametrize(
    "targets",
    [
        {"pupil_ratio": 55, "sharpness": 20},
        {"pupil_ratio": 30, "iris_radius": 90, "eyelid_opening": 120},
        {"pupil_ratio": 50, "pupil_radius": 60},
        {"gaze": 40},
        {"gaze": -30, "turn": "eye"},
        {"gaze_vertical": 28},
    ],
)
def test_targets_are_met_together(eye, targets):
    result = limbal.edit(eye(), **targets)
    for name in targets.keys() - {"turn"}:  # A gaze is applied exactly, and read with the estimator's error.
        assert getattr(limbal.measure(result.image), name) == pytest.approx(
            targets[name], abs=6 if "gaze" in name else 1
        )
    assert limbal.compare(eye(0, 1), result.image).match


def test_roll_is_counter_clockwise_from_the_start(eye):
    assert limbal.compare(eye(), limbal.edit(eye(), roll=12).image).rotation == pytest.approx(12, abs=1.8)


def test_the_eyelid_term_holds_the_opening_as_the_iris_grows(eye):
    start = limbal.measure(eye())
    free, kept = (
        limbal.edit(eye(), iris_radius=1.2 * start.iris_radius, weights=limbal.LossWeights(eyelid=weight)).measured
        for weight in (0, 1)
    )
    assert free.eyelid_opening > 1.15 * start.eyelid_opening
    assert kept.eyelid_opening == pytest.approx(start.eyelid_opening, abs=2)


def test_a_user_s_function_is_an_attribute(eye):
    result = limbal.edit(eye(), custom={lambda image: 255 * image.mean(): eye().mean() + 25})
    assert result.image.mean() == pytest.approx(eye().mean() + 25, abs=1)
    assert result.measured.pupil_ratio == pytest.approx(limbal.measure(eye()).pupil_ratio, abs=1)


def test_a_seed_is_edited_by_its_own_scene(eye):
    assert cv2.absdiff(limbal.edit(0).image, eye(0)).max() <= 1
    result = limbal.edit(0, pupil_ratio=60)
    assert float(result.decoder.scene_at(result.latent).state.pupil_ratio) == pytest.approx(60, abs=1.5)
    assert 128 not in result.mask


def test_what_an_edit_uncovers_is_marked(eye):
    start = limbal.measure(eye())
    rows, _ = np.nonzero(limbal.edit(eye(), eyelid_opening=1.08 * start.eyelid_opening).mask == 128)
    assert len(rows) > 300 and np.quantile(np.abs(rows - start.iris_y), 0.1) > 0.35 * start.iris_radius
    assert (limbal.edit(eye(), sharpness=start.sharpness / 2).mask == 128).mean() < 1e-4


@pytest.mark.parametrize("targets", [{"iris_radius": 80}, {"roll": 25}, {"gaze": 40, "roll": -10, "iris_radius": 90}])
def test_the_face_fills_the_frame_with_nothing_from_beyond_it(eye, targets):
    border = np.pad(np.zeros((440, 600), np.uint8), 20, constant_values=1)
    result = limbal.edit(eye(), **targets, labels=border)
    assert result.invented[result.classes == 0].mean() < 0.005
    assert all(side.any() for side in (*result.labels[[0, -1]], *result.labels.T[[0, -1]]))


@pytest.mark.parametrize("size", [(320, 240), (641, 479), (1440, 1080)])
def test_an_edit_keeps_the_size(eye, size):
    result = limbal.edit(cv2.resize(eye(), size, interpolation=cv2.INTER_AREA), pupil_ratio=55)
    assert result.image.shape == size[::-1] and result.measured.pupil_ratio == pytest.approx(55, abs=1)


def test_a_target_out_of_reach_gives_a_range_that_can_be_reached(eye):
    with pytest.raises(limbal.UnreachableError, match="pupil ratio 97") as refusal:
        limbal.edit(eye(), pupil_ratio=97)
    low, high = map(float, re.search(r"allows ([\d.]+) to ([\d.]+)", str(refusal.value)).groups())
    assert low < 20 and 70 < high < 97
    for end in (low, high):
        assert limbal.edit(eye(), pupil_ratio=end).measured.pupil_ratio == pytest.approx(end, abs=1)


@pytest.mark.parametrize(
    "arguments", [{"pupil_ratio": float("nan")}, {"sharpness": 9, "solver": "none"}, {"sharpness": 9, "tolerance": 0}]
)
def test_senseless_arguments_are_refused(eye, arguments):
    with pytest.raises(limbal.LimbalError):
        limbal.edit(eye(), **arguments)


@pytest.mark.parametrize("identity", [1.0, 0.0])
def test_the_paper_s_solver_reaches_the_target_in_more_steps(eye, identity):
    image = cv2.resize(eye(), (320, 240), interpolation=cv2.INTER_AREA)
    target = limbal.measure(image).pupil_ratio + 6
    result = limbal.edit(image, pupil_ratio=target, solver="adam", weights=limbal.LossWeights(identity=identity))
    assert result.measured.pupil_ratio == pytest.approx(target, abs=1)
    assert result.steps > 5 * limbal.edit(image, pupil_ratio=target).steps


@pytest.fixture
def entangled(eye):
    """A decoder with two ways to brighten an image. The second also swaps the iris for a stranger's."""
    image = to_tensor(cv2.resize(eye(), (320, 240), interpolation=cv2.INTER_AREA))
    swap = examine(image).found.mask * (image.flip(0, 1).roll(3, 1) - image).clamp(-0.1, 0.1)
    return limbal.Decoder(
        lambda z: image * (1 + 0.2 * (z[0] + z[1]) ** 2 + 0.02 * (z[0] + z[1])) + z[1] * swap, torch.zeros(2)
    )


@pytest.mark.parametrize("solver", ["gauss-newton", "adam"])
def test_the_identity_term_steers_either_solver(entangled, solver):
    target = {lambda image: 255 * image.mean(): 1.15 * 255 * float(entangled(entangled.start).mean())}
    kept, lost = (
        limbal.edit(
            entangled, custom=target, solver=solver, weights=limbal.LossWeights(identity=weight)
        ).identity_distance
        for weight in (100.0, 0.0)
    )
    assert kept < 0.6 * lost


def test_a_refusal_names_what_could_not_be_held(eye):
    def blurring(problem):
        yield from gauss_newton(replace(problem, saved=lambda image: cv2.GaussianBlur(image, (0, 0), 4)))

    image = cv2.resize(eye(), (320, 240), interpolation=cv2.INTER_AREA)
    scene = SceneDecoder(lift(image))
    with pytest.raises(limbal.UnreachableError, match="hold sharpness"):
        limbal.edit(
            limbal.Decoder(scene, scene.start),
            pupil_ratio=45,
            solver=blurring,
            max_steps=2,
            explain=False,
        )


def test_a_strong_pull_holds_the_latent_at_its_start(entangled):
    target = {lambda image: 255 * image.mean(): 1.15 * 255 * float(entangled(entangled.start).mean())}
    with pytest.raises(limbal.UnreachableError, match="cannot reach <lambda>"):
        limbal.edit(
            entangled, custom=target, solver="adam", max_steps=40, explain=False, weights=limbal.LossWeights(pull=1e4)
        )


def test_the_filter_bank_convolves_round_the_strip(eye):
    strip = examine(to_tensor(eye())).strip
    strip = replace(strip, mask=torch.ones(64, 512))
    features, kernel = default_filters()(strip), osiris_filters()[3]
    pixels = np.pad(((strip.pixels - strip.pixels.mean()) / strip.pixels.std()).numpy(), ((0, 0), (30, 30)), "wrap")
    expected = cv2.filter2D(pixels, -1, (kernel / kernel.norm()).flip(0, 1).numpy(), borderType=cv2.BORDER_REPLICATE)
    assert features.shape == (11, 64, 512) and np.allclose(features[3], expected[:, 30:-30], atol=0.01)


def test_a_scene_frees_only_the_controls_that_are_asked_for():
    low, high = SceneDecoder(sample(0)).bounds(["pupil_ratio", "sharpness"], [])
    assert (low < high).nonzero().ravel().tolist() == [0, 3]


def test_an_editor_gives_what_edit_does_whatever_it_did_before(eye):
    editor = limbal.Editor(eye())
    assert editor.edit(roll=10).reached == {"roll": pytest.approx(10, abs=1)}
    result = editor.edit(pupil_ratio=55)
    assert (result.image == limbal.edit(eye(), pupil_ratio=55).image).all()
    assert "identity distance" in result._repr_html_()
    assert (editor.edit(gaze=20, turn="eye").image == limbal.edit(eye(), gaze=20, turn="eye").image).all()


def test_edit_and_an_editor_have_every_option_in_their_signatures():
    whole, own = (inspect.signature(each).parameters.keys() for each in (limbal.edit, limbal.Editor.edit))
    assert whole - own == {"source", "segmenter", "gate"} and own - whole == {"self"}
    assert Targets.__annotations__.keys() == ATTRIBUTES.keys() < own
    with pytest.raises(TypeError, match="pupil_size"):
        limbal.edit(0, pupil_size=3)


def test_a_scene_guesses_its_latent_from_the_targets(eye):
    editor = limbal.Editor(eye())
    targets = {"pupil_ratio": 55, "pupil_radius": 0.6 * editor.measured.iris_radius}
    changes = {name: value - getattr(editor.measured, name) for name, value in targets.items()}
    guess = limbal.measure(editor.decoder(editor.decoder.towards(changes, editor.decoder.bounds(targets, []))))
    assert [guess.pupil_ratio, guess.pupil_radius] == pytest.approx(list(targets.values()), abs=2)


def test_the_gate_refuses_a_poor_seed_but_never_a_photograph(eye, monkeypatch):
    scene = sample(0)
    far = replace(scene, camera=replace(scene.camera, scale=10.0))
    drawn = SceneDecoder(far)
    photograph = limbal.edit(drawn).image
    limbal.edit(photograph)
    drawn.seeded = True
    monkeypatch.setattr("limbal.editing.editor.sample", lambda seed: far)
    for source in (drawn, 5):
        with pytest.raises(QualityError, match=r"iris_radius is \d\d\.\d+, and 80 or more is recommended"):
            limbal.edit(source)
        assert (limbal.edit(source, gate=False).image == photograph).all()


def test_the_gate_does_not_blame_a_turned_eye_for_its_lids(eye):
    image = to_tensor(eye())
    found = examine(image).found
    lowered = found.eyelids.coefficients.clone()
    lowered[0, 0] = found.iris.centre[1] - 10
    found = replace(found, eyelids=replace(found.eyelids, coefficients=lowered))
    with pytest.raises(QualityError, match="usable_area"):
        check_quality(image, found)
    check_quality(image, found, partly_hidden=True)
    with pytest.raises(QualityError, match="grey_scale_use"):
        check_quality(image / 8, found, partly_hidden=True)


def test_an_editor_s_textures_are_freed_with_it(eye):
    gc.disable()
    try:
        editor = limbal.Editor(eye())
        editor.edit(pupil_ratio=55)
        decoder = weakref.ref(editor.decoder)
        del editor
        assert decoder() is None
    finally:
        gc.enable()
