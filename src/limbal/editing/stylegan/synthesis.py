"""StyleGAN2's synthesis network, with skip connections to the image (figures 2d and 7b of its paper)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.editing.stylegan.layers import (
    LARGEST_LAYER,
    LARGEST_SIDE,
    Dense,
    activate,
    blur,
    demodulation,
    gain,
    normal,
    scaled,
)
from limbal.errors import LimbalError


@dataclass(frozen=True)
class Shape:
    channels: Sequence[int]  # of each block; each doubles the size
    base: Sequence[int] = (4, 4)  # the first block's height and width: (3, 4) gives 4:3
    colours: int = 1
    clamp: float | None = 256.0
    placed: bool = False  # whether it paints an eye at rest, for a `Placement` to put in the frame

    def __post_init__(self) -> None:
        if not (self.channels and min(*self.channels, *self.base) > 0 and max(self.size) <= LARGEST_SIDE):
            raise LimbalError(f"expected a generator of 1 to {LARGEST_SIDE} pixels a side")
        if max(count * self.base[0] * self.base[1] << 2 * i for i, count in enumerate(self.channels)) > LARGEST_LAYER:
            raise LimbalError("the generator has too many channels for its size")
        if self.colours not in (1, 3) or not (self.clamp is None or 0 < self.clamp < 1e30):
            raise LimbalError("expected a generator of 1 or 3 colours, with a clamp above 0")
        if self.placed and (self.colours != 3 or min(self.size) < 64):
            raise LimbalError("expected a placed generator to paint 3 layers, of at least 64 pixels a side")

    @classmethod
    def of(cls, width: int, height: int, channels: int = 32) -> "Shape":
        """For images of this size. The last block has `channels`, and each before it twice as many, up to 8 times."""
        if not (16 <= min(width, height) <= max(width, height) <= LARGEST_SIDE) or width % 8 or height % 8:
            raise LimbalError(
                f"expected sides that are multiples of 8, from 16 to {LARGEST_SIDE}, got {width}x{height}"
            )
        counts = [channels]
        while width % 2 == height % 2 == 0 and min(width, height) >= 6:
            width, height, counts = width // 2, height // 2, [min(2 * counts[0], 8 * channels, 512), *counts]
        if width * height > 1024:  # the discriminator ends in a dense layer over all of these pixels
            raise LimbalError(f"this size can be halved only to {width}x{height}; take one such as 256x192 or 640x480")
        return cls(counts, [height, width])

    @property
    def size(self) -> tuple[int, int]:
        """The image's height and width."""
        height, width = (side << len(self.channels) - 1 for side in self.base)
        return height, width

    @property
    def styles(self) -> int:
        return 2 * len(self.channels)

    @property
    def noise_sizes(self) -> list[tuple[int, int]]:
        """Of each layer's noise map."""
        return [(self.base[0] << index // 2, self.base[1] << index // 2) for index in range(1, self.styles)]


class Synthesis(nn.Module):
    """From W+ (N, styles, w_size) to images. The noise is new in training mode, and otherwise the stored maps."""

    def __init__(self, shape: Shape, w_size: int) -> None:
        super().__init__()
        for index in range(len(shape.channels)):
            self.add_module(f"b{4 << index}", _Block(shape, index, w_size))

    def forward(self, styles: Tensor, noise: Sequence[Tensor] = ()) -> Tensor:
        """Tuned `noise`, a map for each layer, is added to the layer's own."""
        first, *blocks = self.children()
        w, tuned = styles.unbind(1), iter(noise)
        x, image = first(None, None, w[0], w[1], tuned)
        for index, block in enumerate(blocks):  # a block's first style also painted the image of the block before
            x, painted = block(x, *w[2 * index + 1 : 2 * index + 4], tuned)
            image = _doubled(image) + painted
        return image


def _doubled(image: Tensor) -> Tensor:
    """Upsampling by [1, 3, 3, 1] is bilinear, with zeros beyond the edge."""
    return F.interpolate(F.pad(image, (1, 1, 1, 1)), scale_factor=2, mode="bilinear")[..., 2:-2, 2:-2]


class _Block(nn.Module):
    def __init__(self, shape: Shape, index: int, w_size: int) -> None:
        super().__init__()
        channels, size = shape.channels[index], [side << index for side in shape.base]
        if index:
            self.conv0 = _Layer(shape.channels[index - 1], channels, w_size, size, shape.clamp, doubles=True)
        else:
            self.const = nn.Parameter(normal(channels, *size))
        self.conv1 = _Layer(channels, channels, w_size, size, shape.clamp, doubles=False)
        self.torgb = _Painter(channels, shape.colours, w_size, shape.clamp)

    def forward(
        self, x: Tensor | None, first: Tensor | None, second: Tensor, third: Tensor, tuned: Iterator[Tensor]
    ) -> tuple[Tensor, Tensor]:
        x = self.const[None] if x is None else self.conv0(x, first, next(tuned, 0))
        features = self.conv1(x, second, next(tuned, 0))
        return features, self.torgb(features, third)


class _Layer(nn.Module):
    noise_const: Tensor

    def __init__(
        self, inputs: int, outputs: int, w_size: int, size: list[int], clamp: float | None, doubles: bool
    ) -> None:
        super().__init__()
        self.clamp, self.doubles = clamp, doubles
        self.affine = Dense(w_size, inputs, bias=1.0)
        self.weight = nn.Parameter(normal(outputs, inputs, 3, 3))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.noise_strength = nn.Parameter(torch.zeros(()))
        self.register_buffer("noise_const", normal(*size))

    def forward(self, x: Tensor, w: Tensor, tuned: Tensor | float) -> Tensor:
        styles = self.affine(w)
        x, factors = scaled(x, styles), demodulation(self.weight, styles)
        if self.doubles:
            x = scaled(blur(F.conv_transpose2d(x, self.weight.transpose(0, 1), stride=2), 1), 4 * factors)
        else:
            x = scaled(F.conv2d(x, self.weight, padding=1), factors)
        noise = torch.randn(len(x), 1, *x.shape[2:], device=x.device) if self.training else self.noise_const
        x = x + (self.noise_strength * noise + tuned).to(x.dtype) + self.bias.to(x.dtype)[:, None, None]
        return _clamped(activate(x), self.clamp)


class _Painter(nn.Module):
    def __init__(self, inputs: int, colours: int, w_size: int, clamp: float | None) -> None:
        super().__init__()
        self.clamp = clamp
        self.affine = Dense(w_size, inputs, bias=1.0)
        self.weight = nn.Parameter(normal(colours, inputs, 1, 1))
        self.bias = nn.Parameter(torch.zeros(colours))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        image = F.conv2d(scaled(x, self.affine(w)), self.weight * gain(self.weight), self.bias)
        return _clamped(image.float(), self.clamp)


def _clamped(x: Tensor, limit: float | None) -> Tensor:
    return x if limit is None else F.hardtanh(x, -limit, limit)
