"""What StyleGAN's networks are built from (Karras et al., Analyzing and Improving the Image Quality of StyleGAN)."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LARGEST_SIDE = 1024  # pixels
LARGEST_LAYER = 1 << 29  # values that one layer puts out for one image


class Dense(nn.Module):
    """A linear layer with an equalised learning rate, which learns `rate` times as fast as the rest. Always float32."""

    def __init__(self, inputs: int, outputs: int, bias: float = 0.0, rate: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(normal(outputs, inputs, scale=1 / rate))
        self.bias = nn.Parameter(torch.full((outputs,), bias / rate))
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return torch.addmm(self.bias, x.float(), self.weight.T, beta=self.rate, alpha=self.rate * gain(self.weight))


def normal(*shape: int, scale: float = 1.0) -> Tensor:
    """First weights. On the meta device, as for a network about to be loaded, a draw costs a second of imports."""
    values = torch.empty(shape)
    return values if values.is_meta else values.normal_(0, scale)


def gain(weight: Tensor) -> float:
    """The factor with which weights of unit variance keep a signal's variance."""
    return math.prod(weight.shape[1:]) ** -0.5


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2) * math.sqrt(2)


def normalised(x: Tensor) -> Tensor:
    """Each row scaled to a mean square of 1."""
    return x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt()


def scaled(x: Tensor, factors: Tensor) -> Tensor:
    """Maps (N, C, H, W) times factors (N, C), in the maps' precision."""
    return x * factors.to(x.dtype)[:, :, None, None]


def demodulation(weight: Tensor, styles: Tensor) -> Tensor:
    """Eq. 3, as a factor (N, outputs). Scaling a convolution's inputs and outputs equals scaling its weights."""
    with torch.autocast(styles.device.type, enabled=False):
        return (styles.square() @ weight.square().sum((2, 3)).T + 1e-8).rsqrt()


def blur(x: Tensor, padding: int) -> Tensor:
    """Filter by [1, 3, 3, 1]/8 along both axes."""
    return _Blur.apply(x, padding)


class _Blur(torch.autograd.Function):
    """The gradient of a blur is a blur. PyTorch's own second derivative would go through the channels one by one."""

    @staticmethod
    def forward(context: Any, x: Tensor, padding: int) -> Tensor:
        context.padding = padding
        taps = 3 - 2 * (torch.arange(4, device=x.device) - 1.5).abs().floor()
        kernel = (taps.outer(taps) / 64).to(x.dtype).repeat(x.shape[1], 1, 1, 1)
        return F.conv2d(x, kernel, padding=padding, groups=x.shape[1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return blur(gradient, 3 - context.padding), None
