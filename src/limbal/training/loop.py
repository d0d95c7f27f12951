"""The one training loop. A recipe says what to learn; the loop steps, saves and resumes it."""

import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from limbal.errors import FileError
from limbal.io.files import file_errors, refuse_overwrite
from limbal.io.weights import check_tensors, load_weights, save_weights
from limbal.jobs.threads import stop_spinning
from limbal.training.process_group import ProcessGroup

CHECKPOINT_SECONDS = 30.0


@dataclass(frozen=True)
class Phase:
    """One optimiser's turn within a step. A GAN has two."""

    module: nn.Module
    loss: Callable[..., Tensor]  # of the tensors of a batch
    rate: float
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.0
    regulariser: Callable[..., Tensor] | None = None  # a loss that gets a turn of its own, every `interval` steps
    interval: int = 1

    def losses(self, step: int) -> list[Callable[..., Tensor]]:
        return [self.loss, self.regulariser] if self.regulariser and step % self.interval == 0 else [self.loss]


class Recipe(ABC):
    """What to train. A batch depends only on the seed and the step, so a resumed run equals an unbroken one."""

    kind: ClassVar[str]
    device = torch.device("cpu")  # where `train` runs it, and so where batches are best made

    def __init__(self, steps: int, batch_size: int, seed: int = 0) -> None:
        self.steps, self.batch_size, self.seed = steps, batch_size, seed

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that decides the result. It is stored with the weights."""
        return {"steps": self.steps, "batch_size": self.batch_size, "seed": self.seed}

    @abstractmethod
    def phases(self) -> list[Phase]:
        """Build the networks. The first phase's is the product, unless `kept` gives one."""

    def kept(self) -> list[nn.Module]:
        """Modules that are saved and resumed but have no optimiser. The first, if there is one, is the product."""
        return []

    def after_step(self, steps: int, last: bool) -> None:  # noqa: B027
        """Called with the number of steps done, and whether the run now ends or pauses."""

    def migrated(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """A checkpoint's tensors by today's names, if an earlier release wrote it."""
        return tensors

    @abstractmethod
    def batch(self, step: int) -> Sequence[Tensor]: ...

    def schedule(self, step: int) -> float:
        """The share of the full learning rate: a short warm-up, then half a cosine."""
        return min(1.0, (step + 1) / (0.02 * self.steps)) * (1 + math.cos(math.pi * step / self.steps)) / 2


def train(
    recipe: Recipe,
    output: Path,
    *,
    device: str | ProcessGroup = "cpu",
    bfloat16: bool = False,
    force: bool = False,
    deadline: float = math.inf,
    report: Callable[[int, float], None] = lambda step, loss: None,
) -> int:
    """Train, and write the weights to `output`. A run that was stopped carries on from the checkpoint beside it.

    Once `time.monotonic()` passes the `deadline`, the run saves its checkpoint and pauses. Returns the steps done.
    """
    refuse_overwrite(output, force)
    settings = json.loads(json.dumps(recipe.settings | {"bfloat16": bfloat16}))  # as a checkpoint gives them back
    checkpoint, group = checkpoint_of(output), ProcessGroup(device) if isinstance(device, str) else device
    recipe.device = group.device
    stop_spinning()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        trainer = _Trainer(recipe.phases(), recipe.kept(), group, bfloat16)
        done = trainer.restore(checkpoint, settings, recipe) if checkpoint.exists() else 0
        if group.any(done > 0) and group.any(done == 0):
            raise FileError(f"{checkpoint}: only some machines have this checkpoint; write to a folder that all share")
        saved = time.monotonic()
        while done < recipe.steps:
            torch.manual_seed(recipe.seed * 1_000_003 + done + group.rank * 0x9E3779B1)
            loss = trainer.step(recipe.batch(done), done, recipe.schedule(done))
            done += 1
            pauses = group.any(time.monotonic() >= deadline) and done < recipe.steps
            recipe.after_step(done, pauses or done == recipe.steps)
            if group.is_main and (pauses or time.monotonic() - saved >= CHECKPOINT_SECONDS):
                trainer.save(checkpoint, settings, done)
                saved = time.monotonic()
            report(done, loss)
            if pauses:
                return done
    if group.is_main:
        save_weights(
            output, trainer.product.state_dict(), recipe.kind, settings=settings | {"steps": done}, force=force
        )
        checkpoint.unlink(missing_ok=True)
    return done


def checkpoint_of(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def begun(output: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the settings of the unfinished run that writes to `output`. Both are empty if there is none."""
    with file_errors(output, "write"):
        tensors, stored = load_weights(path, "checkpoint") if (path := checkpoint_of(output)).exists() else ({}, {})
    return tensors, run if isinstance(run := stored.get("run"), dict) else {}


class _Trainer:
    def __init__(self, phases: list[Phase], kept: list[nn.Module], group: ProcessGroup, bfloat16: bool) -> None:
        self.phases, self.group, self.device, self.bfloat16 = phases, group, group.device, bfloat16
        self.modules = nn.ModuleList(phase.module for phase in phases).train().extend(kept).to(self.device)
        self.product = kept[0] if kept else phases[0].module
        self.optimisers = [
            torch.optim.AdamW(phase.module.parameters(), phase.rate, phase.betas, weight_decay=phase.weight_decay)
            for phase in phases
        ]

    def step(self, batch: Sequence[Tensor], step: int, share: float) -> float:
        batch = [tensor.to(self.device) for tensor in batch]
        losses = []
        for phase, optimiser in zip(self.phases, self.optimisers, strict=True):
            optimiser.param_groups[0]["lr"] = phase.rate * share
            for function in phase.losses(step):
                optimiser.zero_grad()
                with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16):
                    loss = function(*batch)
                loss.backward()
                self.group.average([weight.grad for weight in phase.module.parameters() if weight.grad is not None])
                optimiser.step()
                losses.append(loss.detach())
        return losses[0].item()

    def save(self, path: Path, settings: dict[str, Any], step: int) -> None:
        tensors = self.modules.state_dict()
        for phase, optimiser in enumerate(self.optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{phase}/{parameter}/{name}": value for name, value in state.items()}
        save_weights(path, tensors, "checkpoint", settings={"step": step, "run": settings}, force=True)

    def restore(self, path: Path, settings: dict[str, Any], recipe: Recipe) -> int:
        tensors, stored = load_weights(path, "checkpoint")
        tensors = recipe.migrated(tensors)
        began, step = stored.get("run"), stored.get("step")
        squares_and_counts = [value for key, value in tensors.items() if key.endswith(("/step", "/exp_avg_sq"))]
        has_negatives = any((value < 0).any() for value in squares_and_counts)
        if not isinstance(began, dict) or type(step) is not int or step < 1 or has_negatives:
            raise FileError(f"{path}: the checkpoint is damaged; delete it to start anew")
        if changed := [name for name in began | settings if began.get(name) != settings.get(name)]:
            before, now = ({name: run.get(name) for name in changed} for run in (began, settings))
            raise FileError(f"{path}: this run began with {before}, not {now}; delete it to start anew")
        expected = self.modules.state_dict()
        for number, trained in enumerate(self.phases):
            for index, weight in enumerate(trained.module.parameters()):
                if f"{number}/{index}/step" in tensors:  # A weight that has had no gradient has no state.
                    like = {"step": torch.zeros(()), "exp_avg": weight, "exp_avg_sq": weight}
                    expected |= {f"{number}/{index}/{name}": value for name, value in like.items()}
        check_tensors(path, tensors, expected)
        self.modules.load_state_dict({name: value for name, value in tensors.items() if "/" not in name})
        states = [optimiser.state_dict() for optimiser in self.optimisers]
        for key, value in tensors.items():
            if "/" in key:
                phase, parameter, name = key.split("/")
                states[int(phase)]["state"].setdefault(int(parameter), {})[name] = value.float()
        for optimiser, state in zip(self.optimisers, states, strict=True):
            optimiser.load_state_dict(state)
        return step
