"""The one training loop. A recipe says what to learn; the loop steps, saves and resumes it."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from limbal.errors import FileError, LimbalError
from limbal.io.files import refuse_overwrite
from limbal.io.weights import load_weights, save_weights

CHECKPOINT_SECONDS = 30.0


@dataclass(frozen=True)
class Phase:
    """One optimiser's turn within a step. A GAN has two."""

    module: nn.Module
    loss: Callable[..., Tensor]  # of the tensors of a batch
    rate: float
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.0


class Recipe(ABC):
    """What to train. A batch depends only on the seed and the step, so a resumed run equals an unbroken one."""

    kind: ClassVar[str]

    def __init__(self, steps: int, batch_size: int, seed: int = 0) -> None:
        self.steps, self.batch_size, self.seed = steps, batch_size, seed

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that decides the result. It is stored with the weights."""
        return {"steps": self.steps, "batch_size": self.batch_size, "seed": self.seed}

    @abstractmethod
    def phases(self) -> list[Phase]:
        """Build the networks. The first phase's is the product."""

    @abstractmethod
    def batch(self, step: int) -> Sequence[Tensor]: ...

    def schedule(self, step: int) -> float:
        """The share of the full learning rate: a short warm-up, then half a cosine."""
        return min(1.0, (step + 1) / (0.02 * self.steps)) * (1 + math.cos(math.pi * step / self.steps)) / 2


def train(
    recipe: Recipe,
    output: Path,
    *,
    device: str = "cpu",
    bfloat16: bool = False,
    force: bool = False,
    report: Callable[[int, float], None] = lambda step, loss: None,
) -> None:
    """Train, and write the weights to `output`. A run that was stopped carries on from the checkpoint beside it."""
    refuse_overwrite(output, force)
    settings = recipe.settings | {"bfloat16": bfloat16}
    checkpoint = output.with_name(output.name + ".checkpoint")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        trainer = _Trainer(recipe.phases(), _device(device), bfloat16)
        first = trainer.restore(checkpoint, settings) if checkpoint.exists() else 0
        saved = time.monotonic()
        for step in range(first, recipe.steps):
            torch.manual_seed(recipe.seed * 1_000_003 + step)
            loss = trainer.step(recipe.batch(step), recipe.schedule(step))
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                trainer.save(checkpoint, settings, step + 1)
                saved = time.monotonic()
            report(step + 1, loss)
    save_weights(output, trainer.modules[0].state_dict(), recipe.kind, settings=settings, force=force)
    checkpoint.unlink(missing_ok=True)


def _device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError) as error:
        raise LimbalError(f"there is no device {name!r} here; use cpu, or cuda with a GPU build of PyTorch") from error


class _Trainer:
    def __init__(self, phases: list[Phase], device: torch.device, bfloat16: bool) -> None:
        self.phases, self.device, self.bfloat16 = phases, device, bfloat16
        self.modules = nn.ModuleList(phase.module for phase in phases).to(device).train()
        self.optimisers = [
            torch.optim.AdamW(phase.module.parameters(), phase.rate, phase.betas, weight_decay=phase.weight_decay)
            for phase in phases
        ]

    def step(self, batch: Sequence[Tensor], share: float) -> float:
        batch = [tensor.to(self.device) for tensor in batch]
        losses = []
        for phase, optimiser in zip(self.phases, self.optimisers, strict=True):
            optimiser.param_groups[0]["lr"] = phase.rate * share
            optimiser.zero_grad()
            with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16):
                loss = phase.loss(*batch)
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return losses[0]

    def save(self, path: Path, settings: dict[str, Any], step: int) -> None:
        tensors = self.modules.state_dict()
        for phase, optimiser in enumerate(self.optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{phase}/{parameter}/{name}": value for name, value in state.items()}
        save_weights(path, tensors, "checkpoint", settings={"step": step, "run": settings}, force=True)

    def restore(self, path: Path, settings: dict[str, Any]) -> int:
        tensors, stored = load_weights(path, "checkpoint")
        if stored.get("run") != settings:
            raise FileError(f"{path}: this run began with {stored.get('run')}, not {settings}; delete it to start anew")
        self.modules.load_state_dict({name: value for name, value in tensors.items() if "/" not in name})
        states = [optimiser.state_dict() for optimiser in self.optimisers]
        for key, value in tensors.items():
            if "/" in key:
                phase, parameter, name = key.split("/")
                states[int(phase)]["state"].setdefault(int(parameter), {})[name] = value
        for optimiser, state in zip(self.optimisers, states, strict=True):
            optimiser.load_state_dict(state)
        return int(stored["step"])
