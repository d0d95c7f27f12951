import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import limbal
from limbal.analysis.resampling import to_array
from limbal.editing.solvers import Cost
from limbal.editing.stylegan.files import generator_from, load_generator
from limbal.editing.stylegan.placement import composed, painted_points, placed
from limbal.evaluation.traversal.edges import pupil_by_edges
from limbal.training.paintings import SIZE
from limbal.training.small_generator import blind_to_pose


def image_of(seed):
    decoder = limbal.StyleGANDecoder(seed=seed)
    return to_array(decoder(decoder.start))


def test_seeds_pass_the_gate_and_are_different_eyes_under_the_same_noise():
    images = [image_of(seed) for seed in range(10)]
    assert sum(limbal.measure(image).quality.passed for image in images) >= 8
    pairs = itertools.combinations(map(limbal.template, images), 2)
    assert not any(limbal.compare(*pair).match for pair in pairs)


@pytest.mark.parametrize("seed", range(4))
def test_a_placement_draws_the_discs_that_it_promises(seed):
    generator = generator_from(None)
    w = generator.mapping(1.5 * generator.z_of(seed))[0]
    radii, pose = painted_points(*SIZE).norm(dim=0), generator.placement.pose(w)
    for edge, name in (0.4, "pupil_radius"), (1.0, "iris_radius"):
        disc = ((edge - radii) * 58 + 0.5).clamp(0, 1)
        painting = 2 * torch.stack([disc, torch.ones(SIZE), torch.zeros(SIZE)]) - 1
        area = float((composed(placed(painting, pose), pose) + 1).sum() / 2)
        assert (area / np.pi) ** 0.5 == pytest.approx(float(generator.placement.attributes(w)[name]), abs=0.4)


def test_a_pose_does_not_touch_the_painting():
    generator = generator_from(None)
    w = generator.mapping(generator.z_of(0))
    moved = w + 3 * F.normalize(generator.placement.affine.weight.sum(0), dim=0)
    assert torch.allclose(*generator.synthesis(generator.broadcast(torch.cat([w, moved]))), atol=1e-3)


@pytest.mark.parametrize("space", ["z", "w", "w+"])
def test_the_pupil_really_moves_and_the_eye_stays(space):
    result = limbal.edit(limbal.StyleGANDecoder(seed=2, space=space), pupil_radius=62)
    assert pupil_by_edges(result.image, result.measured) == pytest.approx(62, abs=2.5)
    assert limbal.compare(result.image, image_of(2)).match


@pytest.mark.parametrize("name", ["iris_radius", "sharpness", "eyelid_opening"])
def test_the_other_attributes_are_edited(name):
    editor = limbal.Editor(limbal.StyleGANDecoder(seed=1), gate=False)
    target = 0.8 * getattr(editor.measured, name)
    result = editor.edit(**{name: target}, tolerance=0.5)
    assert getattr(limbal.measure(result.image), name) == pytest.approx(target, abs=0.5)
    assert limbal.compare(result.image, editor.image).match


def test_the_solver_needs_no_hints_from_a_generator():
    decoder = limbal.StyleGANDecoder(seed=2, space="w")
    editor = limbal.Editor(limbal.Decoder(decoder, decoder.start))
    result = editor.edit(pupil_ratio=editor.measured.pupil_ratio + 10)
    assert result.steps < 15 and limbal.compare(result.image, editor.image).match


def test_the_command_needs_no_file_and_gates_its_seed(tmp_path, limbal_command):
    common = "edit", "--seed", 2, "--decoder", "stylegan"
    assert limbal_command(*common, "-o", tmp_path / "a.png").status == 0
    assert np.array_equal(limbal.read_image(tmp_path / "a.png"), image_of(2))
    generator = generator_from(None)
    small = next(
        seed
        for seed in itertools.count()
        if generator.placement.attributes(generator.mapping(generator.z_of(seed), truncation=2.5)[0])["iris_radius"]
        < 77
    )
    poor = "edit", "--seed", small, "--decoder", "stylegan", "--truncation", 2.5, "-o", tmp_path / "b.png"
    refused = limbal_command(*poor)
    assert refused.status == 1 and f"seed {small}" in refused.err and "iris_radius" in refused.err
    assert limbal_command(*poor, "--no-gate").status == 0


def test_the_cost_learns_a_quadratic_from_conjugate_moves():
    torch.manual_seed(0)
    axes, curvatures = torch.linalg.qr(torch.randn(5, 5).double()).Q, torch.tensor([0.01, 0.3, 1, 4, 50]).double()
    hessian, cost = axes * curvatures @ axes.T, Cost(torch.zeros(5))
    for latent in axes.T.cumsum(0):
        cost.learn(latent, hessian @ latent)
    assert torch.allclose(cost.solve(torch.eye(5).double()), hessian.inverse())


def test_training_lowers_the_loss_and_gives_a_generator(tmp_path):
    from limbal.training.loop import train
    from limbal.training.small_generator import SmallGeneratorRecipe

    losses = []
    train(SmallGeneratorRecipe(12, 2), tmp_path / "g", report=lambda step, loss: losses.append(loss))
    assert min(losses[-3:]) < 0.9 * losses[0]
    generator = load_generator(tmp_path / "g")
    poses = generator.placement.affine(generator.mapping(torch.randn(2000, 512)))
    assert torch.allclose(poses.T.cov(), torch.eye(len(poses.T)), atol=0.25) and poses.mean(0).abs().max() < 0.15
    before = generator.synthesis.b4.conv1.affine.weight.clone()
    blind_to_pose(generator)
    assert torch.allclose(before, generator.synthesis.b4.conv1.affine.weight, atol=1e-4)


def test_a_gaze_is_refused_by_name():
    with pytest.raises(limbal.UnreachableError, match="no control of gaze vertical"):
        limbal.edit(limbal.StyleGANDecoder(seed=2), gaze_vertical=2)


def test_an_edit_that_needs_another_eye_is_refused_unless_the_identity_loss_is_off(eye):
    first, other = (torch.from_numpy(eye(seed)) / 255 for seed in (0, 1))
    editor = limbal.Editor(limbal.Decoder(lambda z: torch.where(z > 0.3, other, first) * (1 + 0.2 * z), torch.zeros(1)))
    brighter = {lambda image: 255 * image.mean(): 1.2 * max(eye(0).mean(), eye(1).mean())}
    assert editor.edit(custom=brighter, weights=limbal.LossWeights(identity=0)).identity_distance > 0.42
    with pytest.raises(limbal.UnreachableError, match="only with another eye"):
        editor.edit(custom=brighter, max_steps=5)
