"""StyleGAN3's synthesis network (Karras et al., Alias-Free Generative Adversarial Networks), to run but not to train.

Its filters are stored with the weights, so that one network serves both StyleGAN3-T and StyleGAN3-R.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from limbal.editing.stylegan.layers import (
    LARGEST_LAYER,
    LARGEST_SIDE,
    Dense,
    activate,
    demodulation,
    gain,
    scaled,
)
from limbal.errors import LimbalError

CHUNK = 1 << 22  # upsampled values that are held at once
MARGIN = 64  # the most pixels by which filters, padding and maps reach beyond the image


@dataclass(frozen=True)
class Stage:
    """One layer: a convolution, then an activation between resampling `up` and `down`."""

    size: int
    channels: int
    kernel: int
    up: int
    down: int
    up_filter: Sequence[int]  # its shape: empty for none, one number if separable
    down_filter: Sequence[int]
    padding: Sequence[int]  # left, right, top and bottom, once upsampled
    clamp: float

    def size_from(self, size: int) -> set[int]:
        """The width and the height that come of an input of this size."""
        lost = sum(max(taps, default=1) - 1 for taps in (self.up_filter, self.down_filter))
        left, right, top, bottom = self.padding
        wide = (size + self.kernel - 1) * self.up - lost
        return {math.ceil((wide + padding) / self.down) for padding in (left + right, top + bottom)}


@dataclass(frozen=True)
class AliasFreeShape:
    features: int
    sampling_rate: float  # of the Fourier features, in samples across the image
    bandwidth: float
    stages: Sequence[Stage]  # the last paints the image
    output_scale: float = 0.25

    def __post_init__(self) -> None:
        if not 0 < len(self.stages) <= 64:
            raise LimbalError("expected a generator of 1 to 64 layers")
        size = self.stages[0].size
        for stage in self.stages:
            lengths = [stage.kernel, *stage.padding, *stage.up_filter, *stage.down_filter]
            has_clamp = isinstance(stage.clamp, int | float) and (0 < stage.clamp < 1e30 or stage.clamp == math.inf)
            if not has_clamp or set(map(type, [stage.up, stage.down, *lengths])) != {int}:
                raise LimbalError("expected a generator whose lengths are whole numbers, with clamps above 0")
            reach = max(map(abs, lengths))
            if {stage.up, stage.down} - {1, 2, 4, 8} or reach > MARGIN or stage.size_from(size) != {stage.size}:
                raise LimbalError("the generator's layers do not fit one another")
            if any(len(taps) > 2 or len(set(taps)) > 1 or 0 in taps for taps in (stage.up_filter, stage.down_filter)):
                raise LimbalError("expected a generator whose filters are rows or squares")
            size = stage.size
            if not 0 < size <= LARGEST_SIDE + MARGIN or max(stage.channels * size**2, self._input) > LARGEST_LAYER:
                raise LimbalError(f"expected a generator of 1 to {LARGEST_SIDE} pixels a side, or fewer channels")
        numbers = self.bandwidth, self.sampling_rate / 2 - self.bandwidth, self.output_scale
        if self.stages[-1].channels not in (1, 3) or not all(0 < number < math.inf for number in numbers):
            raise LimbalError("expected a generator of 1 or 3 colours, with a bandwidth below half its sampling rate")

    @property
    def _input(self) -> int:
        return self.features * self.stages[0].size ** 2

    @property
    def styles(self) -> int:
        return len(self.stages) + 1

    @property
    def size(self) -> tuple[int, int]:
        return self.stages[-1].size, self.stages[-1].size

    @property
    def noise_sizes(self) -> list[tuple[int, int]]:
        """StyleGAN3 has no noise of its own. An inversion may add some to each layer but the last."""
        return [(stage.size, stage.size) for stage in self.stages[:-1]]


class AliasFreeSynthesis(nn.Module):
    def __init__(self, shape: AliasFreeShape, w_size: int) -> None:
        super().__init__()
        self.output_scale = shape.output_scale
        self.input = _FourierFeatures(shape, w_size)
        inputs = shape.features
        for index, stage in enumerate(shape.stages):
            layer = _Layer(stage, inputs, w_size, paints=index == len(shape.stages) - 1)
            self.add_module(f"L{index}_{stage.size}_{stage.channels}", layer)
            inputs = stage.channels

    def forward(self, styles: Tensor, noise: Sequence[Tensor] = ()) -> Tensor:
        x, tuned = self.input(styles[:, 0]), iter(noise)
        for layer, w in zip(list(self.children())[1:], styles.unbind(1)[1:], strict=True):
            x = layer(x, w) + next(tuned, 0)
        return x * self.output_scale


class _FourierFeatures(nn.Module):
    """Plane waves, turned and moved by the style and then by the stored `transform` (appendix F)."""

    transform: Tensor
    freqs: Tensor
    phases: Tensor

    def __init__(self, shape: AliasFreeShape, w_size: int) -> None:
        super().__init__()
        self.shape = shape
        self.affine = Dense(w_size, 4)
        self.weight = nn.Parameter(torch.randn(shape.features, shape.features))
        self.register_buffer("transform", torch.eye(3))
        self.register_buffer("freqs", torch.randn(shape.features, 2))
        self.register_buffer("phases", torch.rand(shape.features))

    def forward(self, w: Tensor) -> Tensor:
        pose = self.affine(w)
        cos, sin, right, down = (pose / pose[:, :2].norm(dim=1, keepdim=True)).T
        turned = self.freqs @ torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)
        shift = self.transform[:2, 2] - torch.stack([right, down], dim=1)
        phases, freqs = self.phases + (turned * shift[:, None]).sum(2), turned @ self.transform[:2, :2]

        size, rate, bandwidth = self.shape.stages[0].size, self.shape.sampling_rate, self.shape.bandwidth
        amplitudes = ((rate / 2 - freqs.norm(dim=2)) / (rate / 2 - bandwidth)).clamp(0, 1)
        places = (torch.arange(size, device=w.device) - (size - 1) / 2) / rate
        cycles = freqs[..., 0, None, None] * places + freqs[..., 1, None, None] * places[:, None]
        waves = scaled(torch.sin(math.tau * (cycles + phases[..., None, None])), amplitudes)
        return F.conv2d(waves, self.weight[..., None, None] * gain(self.weight))


class _Layer(nn.Module):
    magnitude_ema: Tensor
    up_filter: Tensor | None
    down_filter: Tensor | None

    def __init__(self, stage: Stage, inputs: int, w_size: int, paints: bool) -> None:
        super().__init__()
        self.stage, self.paints = stage, paints
        self.affine = Dense(w_size, inputs, bias=1.0)
        self.weight = nn.Parameter(torch.randn(stage.channels, inputs, stage.kernel, stage.kernel))
        self.bias = nn.Parameter(torch.zeros(stage.channels))
        self.register_buffer("magnitude_ema", torch.ones(()))
        for name, taps in (("up_filter", stage.up_filter), ("down_filter", stage.down_filter)):
            self.register_buffer(name, torch.ones(tuple(taps)) / math.prod(taps) if taps else None)

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        styles = self.affine(w)
        x = F.conv2d(scaled(x, styles * self.magnitude_ema.rsqrt()), self.weight, padding=self.stage.kernel - 1)
        x = x * gain(self.weight) if self.paints else scaled(x, demodulation(self.weight, styles))
        # The upsampled maps are up to 16 times the size, so they are made a few at a time, and again for a gradient.
        count = max(1, CHUNK // (x[:, 0].numel() * self.stage.up**2))
        parts = (x + self.bias[:, None, None]).split(count, dim=1)
        return torch.cat([checkpoint(self._activate, part, use_reentrant=False) for part in parts], dim=1)

    def _activate(self, x: Tensor) -> Tensor:
        up, (batch, channels, height, width) = self.stage.up, x.shape
        spaced = F.pad(x[:, :, :, None, :, None] * up**2, (0, up - 1, 0, 0, 0, up - 1))
        x = F.pad(spaced.reshape(batch, channels, height * up, width * up), tuple(self.stage.padding))
        x = _filtered(x, self.up_filter, 1)
        x = (x if self.paints else activate(x)).clamp(-self.stage.clamp, self.stage.clamp)
        return _filtered(x, self.down_filter, self.stage.down)


def _filtered(x: Tensor, taps: Tensor | None, stride: int) -> Tensor:
    """Convolve each channel, and keep every `stride`-th pixel."""
    if taps is None:
        return x[..., ::stride, ::stride]
    channels = x.shape[1]
    if taps.ndim == 2:
        return F.conv2d(x, taps.flip(0, 1).repeat(channels, 1, 1, 1), stride=stride, groups=channels)
    row = taps.flip(0).repeat(channels, 1, 1, 1)
    return F.conv2d(F.conv2d(x, row, stride=(1, stride), groups=channels), row.mT, stride=(stride, 1), groups=channels)
