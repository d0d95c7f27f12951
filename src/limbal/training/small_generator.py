"""The recipe of the shipped generator, which one core can follow in under an hour.

A few directions of W are set to describe a simulated eye, and the painting learns that eye's face by regression. Its
iris is free. A discriminator of unwrapped patches teaches it texture, and a penalty on the correlation of iris codes
makes the rest of W decide the identity. Every eye has the same noise maps, so none of the identity can hide in them.
"""

import copy
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import default_collate

from limbal.analysis.network import channels_last
from limbal.analysis.shapes import headings
from limbal.analysis.strips import ANGLES, ROWS
from limbal.editing.stylegan.files import KIND, described
from limbal.editing.stylegan.generator import Latents
from limbal.editing.stylegan.layers import Dense, gain
from limbal.editing.stylegan.placement import POSE, REACH, PlacedGenerator, painted_points
from limbal.editing.stylegan.synthesis import Shape
from limbal.recognition.gabor import responses
from limbal.training.discriminator import Discriminator
from limbal.training.loop import Phase, Recipe
from limbal.training.paintings import DESCRIBING, SIZE, painting
from limbal.training.regularisers import r1_penalty
from limbal.training.stream import Stream

SHAPE = Shape([256, 128, 64, 32, 16], [12, 16], colours=3, placed=True)
PATCH = Shape([64, 64, 32, 16], [4, 4])
PATCHES = 4  # of each iris
WARM_UP = 300  # steps before the discriminator has a say
R1_INTERVAL = 16
MARGINS = 0.43, 0.93  # the radii between which the iris is free
# The weights of the losses.
FACE, PUPIL, OVERLAP, GREYS, SPECTRUM, DISTINCT, PATCH_GAN, R1 = 90.0, 15.0, 4.0, 30.0, 2.0, 100.0, 0.3, 0.3


class SmallGeneratorRecipe(Recipe):
    kind = KIND

    def __init__(self, steps: int = 9000, batch_size: int = 6, seed: int = 0) -> None:
        super().__init__(steps, batch_size, seed)
        self.paintings = Stream(lambda number: painting(np.random.default_rng([seed, number])), uses=24, window=600)
        self.weights = _weights()

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | described(Latents(), SHAPE)

    def phases(self) -> list[Phase]:
        self.generator, self.discriminator = PlacedGenerator(Latents(), SHAPE), Discriminator(PATCH)
        self.directions = _prepare(self.generator)
        self.averaged = copy.deepcopy(self.generator).requires_grad_(False)
        for network in self.generator, self.discriminator:
            channels_last(network)
        return [
            Phase(self.generator.synthesis, self.generator_loss, 0.012, (0.7, 0.99)),
            Phase(self.discriminator, self.patch_loss, 0.005, (0.0, 0.99), 0.0, self.r1_loss, R1_INTERVAL),
        ]

    def kept(self) -> list[nn.Module]:
        return [self.averaged]

    def schedule(self, step: int) -> float:
        return min(1.0, (step + 1) / 30, 0.1 + 1.2 * (1 - step / self.steps))

    def batch(self, step: int) -> list[Tensor]:
        self.step = step
        return default_collate(self.paintings.draw(np.random.default_rng([self.seed, step, 1]), step, self.batch_size))

    def generator_loss(self, reals: Tensor, descriptions: Tensor) -> Tensor:
        self.discriminator.requires_grad_(False)
        fakes = self.generator.synthesis.eval()(self.generator.broadcast(self._described_w(descriptions)))
        with torch.autocast(fakes.device.type, enabled=False):
            errors, fake, real = fakes - reals, _detail(fakes), _detail(reals)
            loss = FACE * (errors.abs() * self.weights.to(errors)).mean()
            loss = loss + GREYS * F.avg_pool2d(errors[:, :1], 8).square().mean()
            loss = loss + SPECTRUM * (_spectrum(fake) - _spectrum(real)).square().mean() + DISTINCT * _likeness(fake)
        self.details = fake.detach(), real
        return loss + (self.step >= WARM_UP) * PATCH_GAN * F.softplus(-self.discriminate(_patches(fake))).mean()

    def patch_loss(self, *batch: Tensor) -> Tensor:
        self.discriminator.requires_grad_(True)
        fake, real = (self.discriminate(_patches(details)) for details in self.details)
        return F.softplus(fake).mean() + F.softplus(-real).mean()

    def r1_loss(self, *batch: Tensor) -> Tensor:
        patches = _patches(self.details[1]).requires_grad_()
        return R1_INTERVAL * R1 / 2 * r1_penalty(self.discriminate(patches), patches)

    @torch.no_grad()
    def after_step(self, steps: int, last: bool) -> None:
        for mean, weight in zip(self.averaged.parameters(), self.generator.parameters(), strict=True):
            mean.lerp_(weight.to(mean), max(0.02, 10 / (steps + 10)))
        if steps == self.steps:
            blind_to_pose(self.averaged)

    @torch.no_grad()
    def _described_w(self, descriptions: Tensor) -> Tensor:
        """Random latents, each moved along the describing directions until it stands for its eye."""
        mapping, directions = self.averaged.mapping, self.directions.to(descriptions)
        with torch.autocast(descriptions.device.type, enabled=False):
            w = mapping(torch.randn(len(descriptions), mapping.latents.z_size, device=descriptions.device))
            return w + (descriptions - (w - mapping.w_avg) @ directions.T) @ directions / directions[0].square().sum()

    def discriminate(self, patches: Tensor) -> Tensor:
        return self.discriminator(patches, patches.new_zeros(len(patches), dtype=torch.long))


@torch.no_grad()
def _prepare(generator: PlacedGenerator) -> Tensor:
    """Set the mapping and the placement, which do not learn. Returns the describing directions of W.

    Orthogonal layers spread W evenly, so any directions at right angles read independent normal values from it.
    """
    mapping, size = generator.mapping, generator.latents.w_size
    for layer in mapping.children():
        nn.init.orthogonal_(layer.weight, size**0.5 / layer.rate)  # type: ignore[arg-type]
    w = mapping(torch.randn(20_000, generator.latents.z_size))
    mapping.w_avg.copy_(w.mean(0))
    directions = nn.init.orthogonal_(torch.empty(len(POSE) + DESCRIBING, size))
    directions /= (w @ directions.T).std(0).mean()
    posing, describing = directions.split([len(POSE), DESCRIBING])
    generator.placement.affine.weight.copy_(posing / gain(posing))
    generator.placement.affine.bias.copy_(-posing @ mapping.w_avg)
    for name, part in generator.synthesis.named_modules():
        _prepare_part(name, part, describing)
    return describing


@torch.no_grad()
def blind_to_pose(generator: PlacedGenerator) -> None:
    """Take the directions that the placement reads out of every style, so that a pose does not touch the painting."""
    posing = torch.linalg.qr(generator.placement.affine.weight.T).Q
    for affine in generator.synthesis.modules():
        if isinstance(affine, Dense):
            removed = affine.weight @ posing @ posing.T
            affine.weight.sub_(removed)
            affine.bias.add_(gain(removed) * removed @ generator.mapping.w_avg)


def _prepare_part(name: str, part: Any, describing: Tensor) -> None:
    """The noise maps learn too. They hold what is fine and the same in every eye: lashes, glints, the pupil's edge."""
    if hasattr(part, "noise_const"):
        part.noise_const = nn.Parameter(0.4 * part.noise_const)
        part.noise_strength.fill_(0.5).requires_grad_(False)
    if name.endswith("torgb"):
        part.weight.mul_(0.1)
    if name.endswith("affine"):
        part.weight.mul_(0.3).add_(1.5 * torch.randn(len(part.weight), DESCRIBING) @ describing)


def _weights() -> Tensor:
    """How much each pixel (3, h, w) counts in the regression: most in the pupil and over the iris, none in the iris."""
    radii = painted_points(*SIZE).norm(dim=0)
    near = 1 / radii.clamp(min=1)
    eyeball = torch.where(radii < MARGINS[0], PUPIL, near.square() * (radii > MARGINS[1]))
    face = near + OVERLAP * (radii < 1.15)
    return torch.stack([eyeball, face, face])


def _detail(paintings: Tensor) -> Tensor:
    """The irises unwrapped at about a sample to a pixel, less the mean along each ring nearby, and amplified."""
    radii = torch.linspace(*MARGINS, ROWS // 2)
    grid = (radii[:, None, None] * headings(ANGLES // 2).T / torch.tensor(REACH)).to(paintings.device)
    strips = F.grid_sample(paintings[:, :1], grid.expand(len(paintings), -1, -1, -1), align_corners=False)
    return 20 * (strips - F.avg_pool2d(F.pad(strips, (16, 16, 0, 0), "circular"), (1, 33), 1))


def _spectrum(details: Tensor) -> Tensor:
    """The logarithm of a batch's power in bands of frequency, and in bands of depth."""
    power = torch.view_as_real(torch.fft.rfft2(details)).square().sum(-1).mean(0)[..., 1:]
    bands, depths = F.avg_pool2d(power, (2, 8)), F.avg_pool1d(details.square().mean((0, 3)), 2)
    return torch.cat([(bands + 20).flatten(), (depths + 0.01).flatten().repeat(8)]).log()


def _likeness(details: Tensor) -> Tensor:
    """The mean squared correlation between the iris codes of a batch."""
    values = responses(F.interpolate(details, scale_factor=2, mode="bilinear")[:, 0])
    codes = F.normalize(torch.tanh(values * (values.square().mean(2, keepdim=True) + 1e-3).rsqrt()).flatten(1))
    return (codes @ codes.T).triu(1).square().sum() / (len(codes) * (len(codes) - 1) / 2)


def _patches(details: Tensor) -> Tensor:
    side = PATCH.size[1]
    spaced = details.roll(int(torch.randint(ANGLES, ())), 3).unfold(3, side, details.shape[3] // PATCHES)
    return spaced.movedim(3, 1).flatten(0, 1).contiguous(memory_format=torch.channels_last)
