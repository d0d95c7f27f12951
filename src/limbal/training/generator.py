"""The generator's recipe: StyleGAN2-ADA's."""

import copy
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.analysis.resampling import to_array
from limbal.editing.stylegan.files import KIND, described, save_generator
from limbal.editing.stylegan.generator import Generator, Latents
from limbal.editing.stylegan.synthesis import Shape
from limbal.errors import LimbalError
from limbal.io.images import write_image
from limbal.training.augmentation import augmented
from limbal.training.discriminator import Discriminator
from limbal.training.loop import Phase, Recipe
from limbal.training.pool import Pool
from limbal.training.process_group import ProcessGroup
from limbal.training.regularisers import gradient, r1_penalty

RATE, MOMENTUM = 0.0025, 0.99  # Adam's, the second for squared gradients; the first is 0
MIXING = 0.9  # the share of images made from two latents
PATH_WEIGHT, PATH_INTERVAL, PATH_DECAY = 2.0, 8, 0.01
R1_INTERVAL = 16
OVERFITTING = 0.6  # the mean sign of real images' logits that augmentation aims for
AUGMENTATION_RAMP = 500_000  # images, over which its probability can go from 0 to 1
HALF_LIFE, RAMP_UP = 312.5, 0.05  # of the average of the weights: in steps, and at most as a share of those done
SHEET = 4, 6  # rows and columns
LATEST = "latest.safetensors"


class GeneratorRecipe(Recipe):
    """`batch_size` is that of the whole `group`, which must also be the `device` that `train` is given.

    The folder `samples` gets a sheet and the generator so far, every `sheet_every` steps and at each pause.
    """

    kind = KIND

    def __init__(
        self,
        pool: Pool,
        shape: Shape,
        steps: int = 20_000,
        batch_size: int = 32,
        seed: int = 0,
        *,
        gamma: float | None = None,
        samples: Path | None = None,
        sheet_every: int = 500,
        group: ProcessGroup | None = None,
    ) -> None:
        super().__init__(steps, batch_size, seed)
        self.pool, self.shape, self.samples, self.sheet_every = pool, shape, samples, sheet_every
        self.group = group or ProcessGroup()
        self.share = share_of(batch_size, self.group)
        self.latents = Latents(labels=len(pool.classes))
        self.gamma = 0.0002 * math.prod(shape.size) / batch_size if gamma is None else gamma  # the ADA paper's guess

    @property
    def settings(self) -> dict[str, Any]:
        """The steps are not among them: the rate is constant, so a run can be made longer or shorter as it resumes."""
        own = {"images": self.pool.name, "classes": list(self.pool.classes), "gamma": self.gamma}
        run = {"batch_size": self.batch_size, "seed": self.seed, "processes": self.group.size}
        return run | own | described(self.latents, self.shape)

    def phases(self) -> list[Phase]:
        self.generator = Generator(self.latents, self.shape)
        self.discriminator = Discriminator(self.shape, self.latents.labels)
        self.averaged, self.running = copy.deepcopy(self.generator).eval().requires_grad_(False), _Running()
        return [
            _lazy(self.generator, self.generator_loss, self.path_length_loss, PATH_INTERVAL),
            _lazy(self.discriminator, self.discriminator_loss, self.r1_loss, R1_INTERVAL),
        ]

    def kept(self) -> list[nn.Module]:
        return [self.averaged, self.running]

    def schedule(self, step: int) -> float:
        return 1.0

    def batch(self, step: int) -> list[Tensor]:
        drawn = np.random.default_rng([self.seed, step]).integers(len(self.pool.images), size=self.batch_size)
        own = torch.from_numpy(drawn).split(self.share)[self.group.rank]
        return [self.pool.images[own], self.pool.labels[own]]

    def generator_loss(self, reals: Tensor, labels: Tensor) -> Tensor:
        """The non-saturating logistic loss."""
        self.discriminator.requires_grad_(False)
        return F.softplus(-self.discriminate(self.generator.synthesis(self._styles(labels)), labels)).mean()

    def path_length_loss(self, reals: Tensor, labels: Tensor) -> Tensor:
        """Eq. 4 of StyleGAN2, on half a batch: a step in W should change every image about as much."""
        styles = self._styles(labels[: len(labels) // 2])
        images = self.generator.synthesis(styles)
        change = (images * torch.randn_like(images)).sum() / math.sqrt(math.prod(self.shape.size))
        lengths = gradient(change, styles).square().sum(2).mean(1).sqrt()
        self.running.path_length.lerp_(self._mean(lengths), PATH_DECAY)
        return PATH_WEIGHT * (lengths - self.running.path_length).square().mean()

    def discriminator_loss(self, reals: Tensor, labels: Tensor) -> Tensor:
        self.discriminator.requires_grad_(True)
        with torch.no_grad():
            fakes = self.generator.synthesis(self._styles(labels))
        fake, real = self.discriminate(fakes, labels), self.discriminate(_signed(reals), labels)
        nudge = (self._mean(real.sign()) - OVERFITTING).sign() * self.batch_size / AUGMENTATION_RAMP
        self.running.augmentation.add_(nudge).clamp_(0, 1)
        return F.softplus(fake).mean() + F.softplus(-real).mean()

    def r1_loss(self, reals: Tensor, labels: Tensor) -> Tensor:
        images = _signed(reals).requires_grad_()
        return self.gamma / 2 * r1_penalty(self.discriminate(images, labels), images)

    @torch.no_grad()
    def after_step(self, steps: int, last: bool) -> None:
        share = 1 - 0.5 ** (1 / min(HALF_LIFE, RAMP_UP * steps))
        for mean, weight in zip(self.averaged.parameters(), self.generator.parameters(), strict=True):
            mean.lerp_(weight, share)
        mapping, device = self.averaged.mapping, self.running.path_length.device
        labels = self.pool.labels[torch.randint(len(self.pool.labels), (256,))].to(device)
        w = mapping(torch.randn(len(labels), self.latents.z_size, device=device), labels)
        mapping.w_avg.lerp_(w.mean(0), share)
        if not mapping.w_avg.isfinite().all():
            raise LimbalError(f"training diverged at step {steps}; begin anew with a higher --gamma")
        if self.samples and self.group.is_main and (last or steps % self.sheet_every == 0):
            note = f"Synthetic: generated by Limbal after {steps} steps of training"
            write_image(self.samples / f"step-{steps:07}.png", sheet(self.averaged), note=note, force=True)
            save_generator(self.samples / LATEST, self.averaged, force=True)

    def _styles(self, labels: Tensor) -> Tensor:
        """Random latents in W+, most of which cross over from one w to another at some layer."""
        count, layers, device = len(labels), self.shape.styles, labels.device
        z = torch.randn(2 * count, self.latents.z_size, device=device)
        first, second = self.generator.broadcast(self.generator.mapping(z, labels.repeat(2))).chunk(2)
        crossing = torch.where(torch.rand(count, 1) < MIXING, torch.randint(1, layers, (count, 1)), layers)
        return torch.where((torch.arange(layers) < crossing)[..., None].to(device), first, second)

    def discriminate(self, images: Tensor, labels: Tensor) -> Tensor:
        return self.discriminator(augmented(images, self.running.augmentation.item()), labels)

    def _mean(self, values: Tensor) -> Tensor:
        mean = values.detach().mean()
        self.group.average([mean])
        return mean


class _Running(nn.Module):
    augmentation: Tensor  # its probability
    path_length: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("augmentation", torch.zeros(()))
        self.register_buffer("path_length", torch.zeros(()))


def share_of(batch_size: int, group: ProcessGroup) -> int:
    """The images of a batch that each process takes."""
    if batch_size % group.size or batch_size < 2 * group.size:
        raise LimbalError(f"a batch of {batch_size} does not give {group.size} processes equal shares of 2 or more")
    return batch_size // group.size


@torch.no_grad()
def sheet(generator: Generator) -> np.ndarray:
    """The images of seeds 0, 1, 2... in rows. A conditional generator's take the classes in turn."""
    seeds = torch.arange(math.prod(SHEET)).view(SHEET)
    rows = []
    for row in seeds:
        z = torch.cat([generator.z_of(seed) for seed in row.tolist()])
        rows.append(torch.cat(generator(z, row.to(z.device) % max(generator.latents.labels, 1))[:, 0].unbind(), dim=1))
    return to_array((torch.cat(rows).cpu() + 1) / 2)


def _lazy(module: nn.Module, loss: Callable[..., Tensor], regulariser: Callable[..., Tensor], interval: int) -> Phase:
    """Lazy regularisation: rare, and as much stronger, with Adam slowed for the extra turns (StyleGAN2, appendix B)."""
    slowing = interval / (interval + 1)
    return Phase(
        module,
        loss,
        RATE * slowing,
        (0.0, MOMENTUM**slowing),
        regulariser=lambda *batch: interval * regulariser(*batch),
        interval=interval,
    )


def _signed(images: Tensor) -> Tensor:
    return images[:, None] / 127.5 - 1
