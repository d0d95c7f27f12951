"""The segmenter's network: a small U-Net, which also regresses gaze."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.io.weights import check_tensors, load_weights

CROP_SIZE = 160
CROP_REACH = 1.35  # a crop's half-width, in iris radii
GAZE_UNIT = 30.0  # degrees
# The channels at each of five levels, and whether the coarser three have a residual block.
DESIGNS = {
    "small": ((16, 32, 48, 64, 96), False),
    "medium": ((16, 32, 48, 64, 96), True),
    "large": ((32, 56, 96, 112, 144), True),
}


class Channel(IntEnum):
    """The maps that the network draws. The two discs include their hidden parts."""

    PUPIL = 0
    IRIS = 1
    BELOW_UPPER_LID = 2
    ABOVE_LOWER_LID = 3
    LASH = 4
    GLINT = 5


def block(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, activation: type[nn.Module] = nn.ReLU
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation(inplace=True))


def fold_batch_norm(network: nn.Module) -> None:
    """Freeze a trained network of `block`s, and merge each normalisation into its convolution for speed."""
    network.eval().requires_grad_(False)
    for module in list(network.modules()):
        if isinstance(module, nn.Sequential) and len(module) == 3 and isinstance(module[1], nn.BatchNorm2d):
            module[0] = nn.utils.fuse_conv_bn_eval(module[0], module[1])  # type: ignore[type-var]
            del module[1]
    channels_last(network.requires_grad_(False))


def channels_last(network: nn.Module) -> nn.Module:
    """The same network, with its weights in the order in which convolutions are quickest."""
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(block(width, width), block(width, width, activation=nn.Identity))
        nn.init.zeros_(self.get_parameter("1.1.weight"))  # so that it starts by changing nothing

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class SegmenterNetwork(nn.Module):
    def __init__(self, widths: tuple[int, ...], deep: bool) -> None:
        super().__init__()
        self.stem = block(1, widths[0], kernel=6, stride=2)
        self.down = nn.ModuleList(
            nn.Sequential(block(a, b, stride=2), block(b, b), *([Residual(b)] if deep and a > widths[0] else []))
            for a, b in pairwise(widths)
        )
        self.middle = block(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(block(width, width) for width in widths[:-1])
        self.maps = nn.Conv2d(widths[0], 4 * len(Channel), 1)
        self.gaze = nn.Sequential(block(widths[-1], 32), nn.Identity(), nn.Flatten(), nn.Linear(32 * 25, 2))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """From images (B, 1, H, W), with sides that 32 divides, to logits (B, 6, H, W) and a crop's gaze (B, 2)."""
        images = images - images.mean((2, 3), keepdim=True)
        spread = (images.square().mean((2, 3), keepdim=True) + 1e-12).sqrt()
        x = self.stem(images / (spread + 0.01)).contiguous(memory_format=torch.channels_last)
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        x = x + self.middle(x)
        is_crop = images.shape[2:] == (CROP_SIZE, CROP_SIZE)
        gaze = GAZE_UNIT * self.gaze(x).float() / 10 if is_crop else images.new_zeros(len(images), 2)
        for narrow, up, skip in zip(self.narrow[::-1], self.up[::-1], skips[::-1], strict=True):
            x = up(skip + F.interpolate(narrow(x), scale_factor=2, mode="bilinear"))
        blocks = self.maps(x).unflatten(1, (len(Channel), 2, 2))  # each cell draws two by two pixels
        return blocks.permute(0, 1, 4, 2, 5, 3).reshape(len(x), len(Channel), *images.shape[2:]).float(), gaze


def cascade(designs: Sequence[str]) -> nn.ModuleDict:
    """Networks by their `DESIGNS`. The first sees every image, and the last those that the first is unsure of."""
    return nn.ModuleDict({name: SegmenterNetwork(*DESIGNS[name]) for name in DESIGNS if name in designs})


def load_cascade(path: Path) -> nn.ModuleDict:
    """The networks of a segmenter's weight file."""
    tensors = named_small(load_weights(path, "segmenter")[0])
    networks = cascade([name for name in DESIGNS if f"{name}.maps.bias" in tensors] or ["small"])
    check_tensors(path, tensors, networks.state_dict())
    networks.load_state_dict(tensors)
    return networks


def named_small(tensors: dict[str, Tensor], prefix: str = "") -> dict[str, Tensor]:
    """Tensors by today's names. A file of release 0.1 holds the small network under `prefix`, and does not name it."""
    if f"{prefix}maps.bias" not in tensors:
        return tensors
    return {re.sub(f"^{re.escape(prefix)}", f"{prefix}small.", name): tensor for name, tensor in tensors.items()}
