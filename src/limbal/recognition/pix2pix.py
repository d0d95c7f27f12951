"""Pix2Pix (Isola et al. 2017) for strips: a U-Net generator and a patch discriminator."""

from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.analysis.strips import ANGLES, ROWS
from limbal.errors import LimbalError

BASES = "elliptical", "ray-traced"
WIDEST = 64  # the paper's
GREY = 0.5  # the mean of a standardised strip
CUES = 10  # the channels of `frontalizer.cues`
CELL = 8  # pixels between the knots of a displacement
REACH = 8.0  # pixels of displacement for an output of 1
RESIDUAL = 0.02  # the most that is added to a moved pixel: too little to paint an iris with


@dataclass(frozen=True)
class Architecture:
    """What a weight file must say for its generator to be rebuilt."""

    width: int = 8  # the channels of the first layer
    square: bool = False  # work on 256×256 strips, as the paper's experiments do
    displacement: bool = True  # move the pixels; the paper's generator paints them anew
    conditioned: bool = True  # take the gaze and the boundaries as input
    base: str = "elliptical"  # the strip to start from

    def __post_init__(self) -> None:
        if type(self.width) is not int or not 1 <= self.width <= WIDEST:
            raise LimbalError(f"expected a width from 1 to {WIDEST}, got {self.width!r}")
        if {type(self.square), type(self.displacement), type(self.conditioned)} != {bool}:
            raise LimbalError("expected square, displacement and conditioned to be true or false")
        if self.base not in BASES:
            raise LimbalError(f"expected the base {' or '.join(BASES)}, got {self.base!r}")

    @classmethod
    def choose(
        cls, *, paper: bool, width: int | None, square: bool, one_angle: bool, base: str = "elliptical"
    ) -> "Architecture":
        """Limbal's generator or the paper's, which is told the gaze only if it must serve more than one."""
        return cls(width or (WIDEST if paper else cls.width), square, not paper, not (paper and one_angle), base)

    @property
    def shape(self) -> tuple[int, int]:
        return (256, 256) if self.square else (ROWS, ANGLES)


class UNet(nn.Module):
    """Halves the picture `levels` times and doubles it again. Dropout is Pix2Pix's noise z, and is off at inference."""

    def __init__(self, inputs: int, outputs: int, width: int, levels: int) -> None:
        super().__init__()
        widths = [width * min(2**level, 8) for level in range(levels)]
        self.down = nn.ModuleList(
            _down(a, b, normalised=0 < level < levels - 1) for level, (a, b) in enumerate(pairwise([inputs, *widths]))
        )
        self.up = nn.ModuleList(
            _up(a * (2 if level else 1), b, dropout=0.5 if level < levels - 5 else 0.0)
            for level, (a, b) in enumerate(pairwise(widths[::-1]))
        )
        self.last = nn.ConvTranspose2d(2 * width, outputs, 4, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(x := down(x))
        for up, skip in zip(self.up, skips[-2::-1], strict=True):
            x = torch.cat([up(x), skip], dim=1)
        return self.last(x)


class Generator(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        inputs, outputs = 2 + (CUES + 1) * architecture.conditioned, 1 + 2 * architecture.displacement
        self.unet = UNet(inputs, outputs, architecture.width, levels=min(architecture.shape).bit_length() - 1)
        if architecture.displacement:
            _silence(self.unet.last)
        if architecture.displacement and architecture.conditioned:
            # Most of the displacement follows from the cues alone, and a short path learns that part quickly.
            hidden = [layer for size in (CUES + 1, 64, 64) for layer in (nn.Linear(size, 64), nn.GELU())]
            self.optics = nn.Sequential(*hidden, _silence(nn.Linear(64, 2)))

    def forward(self, strips: Tensor, cues: Tensor) -> Tensor:
        """From standardised strips with their masks (B, 2, ROWS, ANGLES), and cues (B, CUES, ANGLES), to the same."""
        shape = self.architecture.shape
        pixels, mask = resized(strips, shape).split(1, dim=1)
        inputs = [4 * (pixels - GREY) * mask, mask]
        if self.architecture.conditioned:
            inputs.append(_spread(cues, *shape))
        drawn = self.unet(torch.cat(inputs, dim=1).contiguous(memory_format=torch.channels_last)).float().contiguous()
        drawn = resized(drawn, (ROWS, ANGLES))
        if not self.architecture.displacement:
            return torch.cat([GREY + drawn.tanh() / 2, strips[:, 1:]], dim=1)
        knots = F.avg_pool2d(drawn[:, 1:], CELL) / REACH
        if self.architecture.conditioned:
            knots = knots + self.optics(_spread(cues, *knots.shape[2:]).movedim(1, 3)).movedim(3, 1)
        pixels, mask = displace(strips, REACH * resized(knots, (ROWS, ANGLES))).split(1, dim=1)
        return torch.cat([pixels + RESIDUAL * drawn[:, :1].tanh(), mask], dim=1)


class Discriminator(nn.Sequential):
    """Says of each 70×70 patch of an off-angle strip and a frontal one (B, 2, H, W) whether the second is real."""

    def __init__(self, width: int) -> None:
        super().__init__(
            _down(2, width, normalised=False),
            _down(width, 2 * width),
            _down(2 * width, 4 * width),
            _down(4 * width, 8 * width, stride=1),
            nn.Conv2d(8 * width, 1, 4, 1, 1),
        )


def displace(strips: Tensor, field: Tensor) -> Tensor:
    """Read each pixel and its mask from `field` (B, 2, ROWS, ANGLES) columns and rows away. Columns form a ring."""
    x, y = (torch.arange(ANGLES).to(field) + field[:, 0]) % ANGLES, torch.arange(ROWS).to(field)[:, None] + field[:, 1]
    grid = torch.stack([2 * x / ANGLES - 1, 2 * y / (ROWS - 1) - 1], dim=-1)
    ring = torch.cat([strips, strips[..., :1]], dim=-1)
    pixels, mask = F.grid_sample(ring, grid, padding_mode="border", align_corners=True).unbind(1)
    return torch.stack([pixels, mask * (torch.minimum(y, ROWS - 1 - y) + 1).clamp(0, 1)], dim=1)


def resized(pictures: Tensor, shape: tuple[int, int]) -> Tensor:
    return pictures if pictures.shape[2:] == shape else F.interpolate(pictures, shape, mode="bilinear")


def _spread(cues: Tensor, rows: int, columns: int) -> Tensor:
    """The cues on every row, and one more channel that says which row."""
    depth = torch.linspace(-1.5, 1.5, rows).to(cues)[:, None].expand(len(cues), 1, rows, columns)
    return torch.cat([F.adaptive_avg_pool1d(cues, columns)[:, :, None].expand(-1, -1, rows, -1), depth], dim=1)


def _down(inputs: int, outputs: int, *, normalised: bool = True, stride: int = 2) -> nn.Module:
    norm = nn.BatchNorm2d(outputs) if normalised else nn.Identity()
    return nn.Sequential(nn.Conv2d(inputs, outputs, 4, stride, 1, bias=not normalised), norm, nn.LeakyReLU(0.2))


def _up(inputs: int, outputs: int, dropout: float) -> nn.Module:
    convolution = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.Dropout(dropout), nn.ReLU())


def _silence(layer: nn.Module) -> nn.Module:
    """Training then starts from the strip as it is."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
