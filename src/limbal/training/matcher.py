"""The learned matcher's recipe: mates should stand many standard deviations clear of non-mated pairs."""

import math
from functools import cached_property, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.network import channels_last
from limbal.analysis.strips import ANGLES, ROWS
from limbal.eye.tissue import DEEPEST
from limbal.recognition.code_network import TRUSTED, CodeNetwork
from limbal.recognition.gabor import CODE_ANGLES
from limbal.training.degradations import banding, expose, gaussian, pixel_places, pixelate, sample_at
from limbal.training.dice import Dice
from limbal.training.loop import Phase, Recipe
from limbal.training.plates import KNOT_DEPTHS, numbered_plate
from limbal.training.stream import DeviceStream, scaled_uses

USES, WINDOW = 64, 50  # of each plate, in batches of 16; and the batches of plates that are held
MARGIN = 5.0  # standard deviations, beyond the tail of the non-mated scores
TWIN_ALLOWANCE, TWIN_WEIGHT, DETECTION_WEIGHT = 2.0, 0.3, 1.5
HARMLESS_BLOCK = 3.5  # pixels
FOREIGN_SHARE = 0.45  # of the local energy, from which a pattern is to be left out


class MatcherRecipe(Recipe):
    """Each batch has `batch_size` irises, each in two plates and with a twin: another iris in its first plate."""

    kind = "matcher"

    def __init__(self, steps: int = 1500, batch_size: int = 16, seed: int = 0) -> None:
        super().__init__(steps, batch_size, seed)

    @cached_property
    def plates(self) -> DeviceStream:
        uses = scaled_uses(USES, self.batch_size)
        return DeviceStream(partial(numbered_plate, self.seed), uses, 2 * WINDOW * self.batch_size, self.device)

    def phases(self) -> list[Phase]:
        self.network = channels_last(CodeNetwork())
        return [Phase(self.network, self.loss, rate=4e-3, weight_decay=0.05)]

    def batch(self, step: int) -> list[Tensor]:
        rng, count = np.random.default_rng([self.seed, step, 2]), self.batch_size
        layers, tissue, knots, textures = self.plates.draw(rng, step, 2 * count)
        irises = _new_irises(Dice(rng, 2 * count, self.device), textures.float())
        bias = 0.04 * Dice(rng, count, self.device).field((2, 5), (ROWS, ANGLES))  # of the boundaries, in both mates
        strips = []
        for side, iris in ((0, irises[0::2]), (1, irises[0::2]), (0, irises[1::2])):
            setting = Dice(np.random.default_rng([self.seed, step, side, 2]), count, self.device)
            plates = (part[side::2].float() for part in (layers, tissue, knots))
            strips.append(_strips(setting, Dice(rng, count, self.device), iris, bias, *plates))
        return list(torch.cat(strips).unbind(1))

    def loss(self, pixels: Tensor, mask: Tensor, foreign: Tensor) -> Tensor:
        """Scores are those of the matcher, in standard deviations of the batch's non-mated ones."""
        # Half of the pairs lie an odd number of angles apart, since the network's stride is two of them.
        some = len(pixels) // 6
        pixels, mask, foreign = (_rolled(part, some, ANGLES // CODE_ANGLES) for part in (pixels, mask, foreign))
        responses, logits = self.network(pixels, mask)
        responses, cells = _rolled(responses, some, -1).flatten(1), F.avg_pool2d(torch.stack([foreign, mask]), 4)
        with torch.autocast(responses.device.type, enabled=False):
            ones, zeros = (_step(sign * responses - TRUSTED) for sign in (1, -1))
            bits, seen = (ones - zeros).chunk(3), (ones + zeros).chunk(3)
            with_mates, with_twins = (bits[0] @ bits[k].T / (seen[0] @ seen[k].T + 100).sqrt() for k in (1, 2))
            others = ~torch.eye(len(with_mates), dtype=torch.bool, device=responses.device)
            non_mated = torch.cat([with_mates[others], with_twins[others]])
            deviation = (non_mated.square().mean() + 1e-3).sqrt()
            tail = ((3 * non_mated / deviation).logsumexp(0) - math.log(len(non_mated))) / 3
            shortfall = F.softplus((tail + MARGIN - with_mates.diagonal() / deviation) / 2.5)
            shared = F.softplus(with_twins.diagonal() / deviation - TWIN_ALLOWANCE)
            detection = F.binary_cross_entropy_with_logits(logits, *cells)
            return shortfall.log1p().mean() + TWIN_WEIGHT * (shared / 3).log1p().mean() + DETECTION_WEIGHT * detection


def _rolled(batch: Tensor, count: int, columns: int) -> Tensor:
    return torch.cat([batch[:count].roll(columns, -1), batch[count:]])


def _step(values: Tensor) -> Tensor:
    """Heaviside's step, with the gradient of a logistic curve: the straight-through estimator."""
    soft = (5 * values).sigmoid()
    return soft + ((values > 0).float() - soft).detach()


def _new_irises(dice: Dice, textures: Tensor) -> Tensor:
    """Each texture turned and mixed with another and with noise, so that no painter's habit can be relied on."""
    x, y = pixel_places(textures)
    first, second = (_on_ring(each, x / len(x) + dice.uniform(), y) for each in (textures, textures.roll(1, 0).flip(3)))
    angle, size = dice.uniform(0, 0.8), textures.shape[2:]
    noise = sum(dice.exponential(0.012) * dice.field(cells, size) for cells in ((4, 30), (9, 60), (7, 130), (20, 130)))
    mixed = gaussian(first * angle.cos() + second * angle.sin(), dice.exponential(0.6)) + noise
    return mixed * (dice.normal(0.35) - 0.2).exp()


def _on_ring(rings: Tensor, turn: Tensor, row: Tensor) -> Tensor:
    """Rings (B, C, rows, angles) at fractions of a turn, and rows from their middle."""
    return sample_at(torch.cat([rings, rings[..., :1]], dim=3), (turn % 1 - 0.5) * rings.shape[3], row)


def _strips(setting: Dice, moment: Dice, iris: Tensor, bias: Tensor, *plate: Tensor) -> Tensor:
    """Strips (B, 3, ROWS, ANGLES): pixels, mask, and where a foreign pattern lies.

    Twins share the `setting`: the camera, its patterns and the boundaries.
    """
    layers, tissue, knots = plate
    without, own, opening, lashes, glints, ink = layers.split(1, dim=1)
    depth, turn = tissue.split(1, dim=1)
    texture = _on_ring(_settled(moment, iris), turn, (depth / DEEPEST - 0.5) * (iris.shape[2] - 1))
    light = without + own * texture.exp()
    shrink, (x, y) = 2.1 ** (setting.uniform(-0.3, 1).clamp(min=0)), pixel_places(light)
    defocus = setting.chance(0.16) * setting.uniform(1, 4.5)
    light = sample_at(gaussian(light, (0.2 * (shrink**2 - 1) + defocus**2).sqrt()), shrink * x, shrink * y)
    clean = expose(moment, light, 0.7, burnt=0.25)

    strength = setting.chance(0.17) * (2 * setting.chance(0.35) - 1) * 0.05 * 9 ** setting.uniform()
    ink = gaussian(sample_at(ink.roll(1, 0), shrink * x, shrink * y), setting.uniform(0, 1.3))
    images = clean * (1 + strength * ink) + banding(setting, clean, 0.04)
    block = 1 + setting.chance(0.04) * setting.uniform(0.8, 9)
    images = pixelate(setting, images, block).clamp(0, 1)
    clean = torch.where((block > 1) & (block < HARMLESS_BLOCK), images, clean)

    small, size = F.avg_pool2d(opening, 4), light.shape[2:]
    lids = F.interpolate(gaussian(small, moment.uniform(0.4, 0.9)), size, mode="bilinear")
    lids = (3 * (lids + moment.field((4, 4), size) / 8) - 1).clamp(0, 1)
    clutter = torch.maximum(lashes * moment.uniform(0.3, 1.6), glints * moment.uniform(0.3, 1.6))
    clear = lids * (1.4 - 2 * gaussian(clutter, moment.uniform(0.6, 1.6))).clamp(0, 1)
    x, y = _unwrapping(setting, knots, bias).split(1, dim=1)
    pixels, unmarked = sample_at(torch.cat([images, clean], dim=1), x / shrink, y / shrink).split(1, dim=1)
    mask = sample_at(clear, x, y)
    share = _energy(pixels - unmarked, mask) / (_energy(pixels, mask) + 1e-7)
    foreign = F.interpolate((share / FOREIGN_SHARE * 2 - 1.5).clamp(0, 1), (ROWS, ANGLES), mode="bilinear")
    return torch.cat([pixels, mask, foreign], dim=1)


def _energy(strips: Tensor, mask: Tensor) -> Tensor:
    """The local energy, in the band that a matcher uses, at a quarter of the size."""
    strips, mask = F.avg_pool2d(strips, 2), F.avg_pool2d(mask, 2)
    detail = (strips - F.avg_pool2d(strips, 5, 1, 2, count_include_pad=False)) * mask
    return F.avg_pool2d(F.avg_pool2d(detail**2, 2), (3, 5), 1, (1, 2))


def _settled(dice: Dice, iris: Tensor) -> Tensor:
    """An iris at one moment: its relief is lit from some side, and a little of it has changed."""
    x, _ = pixel_places(iris)
    heading = math.tau * (x / len(x) + dice.uniform())
    down, across = torch.gradient(iris, dim=(2, 3))
    raking = dice.exponential(0.6) * (down * heading.cos() - across * heading.sin())
    change = sum(
        dice.exponential(0.007) * dice.field(cells, iris.shape[2:]) for cells in ((4, 24), (10, 80), (30, 200))
    )
    return iris + raking + change


def _unwrapping(dice: Dice, knots: Tensor, bias: Tensor) -> Tensor:
    """Where a strip is read (B, 2, ROWS, ANGLES): off the true tissue by about what an elastic match leaves over."""
    slips = dice.field((3, 10), (ROWS, ANGLES), 2) + 0.5 * dice.field((6, 32), (ROWS, ANGLES), 2)
    around, outwards = (0.9 * dice.normal(0.4).exp() * slips).split(1, dim=1)  # in pixels of the strip
    rows, columns = (torch.arange(size, device=knots.device) for size in (ROWS, ANGLES))
    depth = (rows[:, None] + 0.5 + outwards) / ROWS + bias
    row = (depth - 0.5) / float(KNOT_DEPTHS[1] - KNOT_DEPTHS[0])
    return _on_ring(knots[..., :-1], (columns + around) / ANGLES, row)
