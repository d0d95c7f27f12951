"""Every path that takes a device: on a GPU if there is one, and otherwise on a stand-in that refuses mixed tensors."""

from dataclasses import replace

import numpy as np
import pytest
import stand_in
import torch

import limbal
from limbal.analysis.network import SegmenterNetwork
from limbal.editing.stylegan.generator import Generator
from limbal.evaluation.traversal import report
from limbal.eye import optics
from limbal.eye.hard.eyewear import printed_lens, spectacle_glare
from limbal.jobs.devices import chosen_device, moved, run_network


@pytest.fixture
def used(monkeypatch):
    """The kinds of device that the segmenter, a generator and the ray tracer have run on."""
    kinds = {}

    def watch(name, owner, attribute, index):
        def watched(*arguments):
            kinds.setdefault(name, set()).add(arguments[index].device.type)
            return function(*arguments)

        function = getattr(owner, attribute)
        monkeypatch.setattr(owner, attribute, watched)

    watch("segmenter", SegmenterNetwork, "forward", 1)
    watch("generator", Generator, "draw", 1)
    watch("renderer", optics, "trace_sclera", 2)
    if torch.cuda.is_available():
        yield kinds
    else:
        monkeypatch.setattr(torch, "Generator", stand_in.Generator)
        with stand_in.StandIn():
            yield kinds


def test_mixed_devices_fail(used):
    there = torch.ones(3, device="cuda")
    assert (there * torch.tensor(2.0)).device.type == "cuda" and there.cpu().numpy().sum() == 3
    for mistake in lambda: there + torch.ones(3), there.numpy, lambda: torch.ones(3)[there.long()]:
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


def test_a_scene_renders_alike_on_its_own_device_and_on_the_chosen_one(used):
    scene = limbal.sample(3, gaze=20, look="dim")
    textures = replace(scene.textures, glare=spectacle_glare(0, 0.06, 0.5), contact_lens=printed_lens(0, 0.06, 0.5))
    scene = replace(scene, textures=textures, camera=replace(scene.camera, smear=5.0))
    here, there = limbal.render(scene), limbal.render(moved(scene, "cuda"))
    with limbal.on_device("cuda"):
        back = limbal.render(scene)
    assert (there.device.type, back.device.type) == ("cuda", "cpu")
    assert max((there.cpu() - here).abs().max(), (back - here).abs().max()) < 1 / 255


@pytest.mark.parametrize("unwrap", ["adaptive", "pix2pix"])
def test_templates_agree_between_devices(used, eye, unwrap):
    recogniser = limbal.Recogniser(unwrap=limbal.unwrapper_named(unwrap))
    (there,) = limbal.Runner(1, device="cuda").each(recogniser.template, [eye(0, gaze=35)])
    assert used["segmenter"] == {"cuda"} and recogniser.compare(there, eye(0, gaze=35)).distance < 0.02


def test_gradients_come_back_to_the_latent(used, eye):
    with limbal.on_device("cuda"):
        result = limbal.edit(eye(), custom={lambda image: 255 * image.mean(): eye().mean() + 8}, gaze=10)
    assert result.image.mean() == pytest.approx(eye().mean() + 8, abs=1) and "cuda" in used["renderer"]


@pytest.mark.parametrize(
    ("command", "parts"),
    [
        ("edit --seed 2 --decoder stylegan --space w --pupil-ratio 50 -o out.png", "segmenter generator"),
        ("edit eye.png --pupil-ratio 50 --sharpness 10 --eyelid-opening 150 -o out.png", "segmenter renderer"),
        ("invert eye.png --steps 1 -o out.latent", "segmenter generator"),
        ("generate -o out --identities 1 --samples 1 --workers 1", "segmenter renderer"),
        ("augment eye.png -o out --per-image 1 --masks --workers 1", "segmenter renderer"),
        ("train segmenter -o out --steps 1 --batch-size 2", "segmenter"),
        ("train matcher -o out --steps 1 --batch-size 2", ""),
        ("train frontalizer -o out --steps 1 --batch-size 2 --width 4", ""),
        ("train generator -o out --steps 1 --batch-size 2 --eyes 2 --size 16x16 --width 4 --workers 1", "generator"),
        ("train small-generator -o out --steps 1 --batch-size 2", ""),
        ("train encoder -o out --steps 1 --batch-size 2", ""),
    ],
)
def test_each_command_runs_on_a_device(used, eye, command, parts, limbal_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    limbal.write_image("eye.png", eye(), note="Synthetic")
    run = limbal_command(*command.split(), "--device", "cuda")
    assert run.status == 0 and any(tmp_path.glob("out*")), run.err
    assert all("cuda" in used[part] for part in parts.split())


def test_the_traversal_study_and_its_jobs_take_the_chosen_device(used, limbal_command, tmp_path, monkeypatch):
    def study(plan, folder, workers, force):
        raise limbal.LimbalError(*limbal.Runner(1).each(lambda _: chosen_device().type, [0]))

    monkeypatch.setattr(report, "study", study)
    assert limbal_command("study", "traversal", "-o", tmp_path, "--device", "cuda").err == "limbal: cuda\n"


def test_a_pass_that_runs_out_of_memory_gives_one_line():
    class Greedy(torch.nn.Module):
        def forward(self, x):
            raise torch.OutOfMemoryError("many\nlines")

    with pytest.raises(limbal.LimbalError, match="^cpu is out of memory; try fewer --workers$"):
        list(limbal.Runner(1).each(lambda number: run_network(Greedy(), torch.from_numpy(np.ones(1))), range(2)))
