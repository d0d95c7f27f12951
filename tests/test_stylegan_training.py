import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch

import limbal
from limbal.editing.stylegan.files import load_generator
from limbal.editing.stylegan.synthesis import Shape
from limbal.io.weights import load_weights
from limbal.training import generator, loop, pool
from limbal.training.augmentation import augmented, warped
from limbal.training.generator import GeneratorRecipe

TINY = "--size", "16x16", "--width", 2, "--batch-size", 4


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    for name, grey in (("dark", 30), ("light", 200)):
        for number in range(3):
            image = rng.integers(grey, grey + 20, (30, 40), np.uint8)
            limbal.write_image(tmp_path / "images" / name / f"{number}.png", image, note="Synthetic")
    return tmp_path / "images"


def test_warps_move_pixels_exactly_and_have_second_derivatives():
    torch.manual_seed(0)
    images = torch.randn(1, 1, 8, 8)
    for matrix, expected in [
        ([[1, 0, 0], [0, 1, 0]], images),
        ([[-1, 0, 0], [0, 1, 0]], images.flip(3)),
        ([[0, 1, 0], [1, 0, 0]], images.mT),
    ]:
        torch.testing.assert_close(warped(images, torch.tensor([matrix]).float()), expected)
    ramp = torch.arange(32.0).expand(1, 1, 32, 32)
    moved = warped(ramp, torch.tensor([[[1.0, 0, 2.5], [0, 1, 0]]]))
    torch.testing.assert_close(moved[..., 4:24], ramp[..., 4:24] + 2.5, atol=0.05, rtol=0)

    many = images.repeat(300, 1, 1, 1).requires_grad_()
    result = augmented(many, 0.1)
    untouched = ((result - images).abs().amax((1, 2, 3)) < 1e-4).float().mean()
    assert 0.35 < untouched < 0.55  # ten transformations, some of which may draw no change
    slope = torch.autograd.grad(result.square().sum(), many, create_graph=True)[0]
    assert torch.autograd.grad(slope.square().sum(), many)[0].any()


def test_it_learns_each_class(folder, tmp_path):
    images, _ = pool.read_pool(folder, (16, 16), conditional=True)
    assert images.classes == ("dark", "light")
    loop.train(GeneratorRecipe(images, Shape.of(16, 16, 4), 80, 8), tmp_path / "g")
    learned = load_generator(tmp_path / "g")
    z = torch.cat([learned.z_of(seed) for seed in range(16)])
    dark, light = (127.5 * learned(z, torch.full((16,), label)).mean() + 127.5 for label in (0, 1))
    assert dark < 90 and light > 160


@pytest.mark.parametrize("precision", ["--no-bfloat16", "--bfloat16"])
def test_a_paused_run_resumes_exactly(folder, tmp_path, limbal_command, monkeypatch, precision):
    monkeypatch.setattr(generator, "AUGMENTATION_RAMP", 20)
    monkeypatch.setattr(generator, "OVERFITTING", -2)  # so that augmentation sets in
    monkeypatch.setattr(generator, "R1_INTERVAL", 2)
    monkeypatch.setattr(generator, "PATH_INTERVAL", 3)
    command = "train", "generator", folder, *TINY, precision, "-o"
    assert limbal_command(*command, tmp_path / "whole", "--steps", 5).status == 0
    for step in (1, 2):
        paused = limbal_command(*command, tmp_path / "pieces", "--minutes", 0)
        assert paused.status == 0 and f"paused at step {step}" in paused.err and not (tmp_path / "pieces").exists()
    assert load_weights(tmp_path / "pieces.checkpoint", "checkpoint")[0]["3.augmentation"] == pytest.approx(0.4)
    assert limbal.read_image(tmp_path / "pieces.samples" / "step-0000002.png").shape == (4 * 16, 6 * 16)
    load_generator(tmp_path / "pieces.samples" / "latest.safetensors")
    assert "began with {'seed': 0}" in limbal_command(*command, tmp_path / "pieces", "--seed", 1).err
    assert limbal_command(*command, tmp_path / "pieces", "--steps", 5).status == 0
    assert (tmp_path / "pieces").read_bytes() == (tmp_path / "whole").read_bytes()


def test_simulated_eyes_are_rendered_once(tmp_path, eye, monkeypatch):
    monkeypatch.setattr(pool, "SHARD", 2)
    first = pool.simulated_pool(2, (24, 32), tmp_path)
    assert np.abs(first.images[1].numpy() - eye(1).reshape(24, 20, 32, 20).mean((1, 3))).mean() < 3
    monkeypatch.setattr(pool, "_render", lambda size, seed: np.full(size, seed, np.uint8))
    more = pool.simulated_pool(5, (24, 32), tmp_path).images
    assert torch.equal(more[:2], first.images) and more[2:, 0, 0].tolist() == [2, 3, 4]


def test_a_bad_image_is_reported_and_the_rest_are_learned(folder, tmp_path, limbal_command):
    (folder / "bad.png").write_text("no picture")
    command = "train", "generator", folder, *TINY, "--steps", 1, "-o"
    result = limbal_command(*command, tmp_path / "g")
    assert result.status == 1 and "bad.png" in result.err and result.err.count("\n") == 1
    assert load_weights(tmp_path / "g", "generator")[1]["images"].startswith("6 images")
    assert "already exists" in limbal_command(*command, tmp_path / "g").err
    assert "subfolder" in limbal_command(*command, tmp_path / "h", "--conditional").err
    for wrong in (
        ["--size", "big"],
        ["--size", "100x75"],
        ["--size", "1000x1000"],
        ["--eyes", 5],
        ["-o", folder / "g"],
    ):
        assert limbal_command(*command, tmp_path / "h", *wrong).status == 2


def test_a_missing_extra_gives_the_command_that_installs_it(folder, tmp_path, limbal_command, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setitem(sys.modules, "accelerate", None)
    result = limbal_command("train", "generator", folder, "-o", tmp_path / "g")
    assert result.status == 1 and "pip install accelerate" in result.err and result.err.count("\n") == 1


# The command, which also leaves each process's last batch and final state to be compared.
WORKER = """
import sys, torch
from limbal.cli.main import main
from limbal.training.generator import GeneratorRecipe as Recipe
after_step = Recipe.after_step
def spy(self, steps, last):
    state = torch.nn.ModuleList([self.generator, self.discriminator, self.running]).state_dict()
    torch.save([state, self.batch(steps)[0], torch.rand(1)], f"rank{self.group.rank}.pt")
    after_step(self, steps, last)
Recipe.after_step = spy
main(sys.argv[1:])
"""


def test_two_processes_share_a_batch_and_keep_the_same_weights(folder, tmp_path):
    listener = socket.create_server(("127.0.0.1", 0))  # the store's own socket would listen on every interface
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore("127.0.0.1", port, None, True, master_listen_fd=listener.detach())
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True"}
    shared |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    shared |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    command = [sys.executable, "-c", WORKER, "train", "generator", folder, *TINY, "--steps", 3, "-o", "g"]
    workers = [
        subprocess.Popen(
            list(map(str, command)),
            cwd=tmp_path,
            env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    try:
        printed = [worker.communicate(timeout=300)[0].splitlines() for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0] and [b"g" in lines for lines in printed] == [True, False]
    (first, batch, chance), (second, other_batch, other_chance) = (torch.load(tmp_path / f"rank{r}.pt") for r in "01")
    assert all(torch.equal(first[name], second[name]) for name in first) and first["2.path_length"] > 0
    assert len(batch) == 2 and not torch.equal(batch, other_batch) and chance != other_chance
    assert load_weights(tmp_path / "g", "generator")[1]["processes"] == 2
