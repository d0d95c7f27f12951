"""The traversal paper's encoder E, from an image to the w of one generator."""

from itertools import pairwise
from pathlib import Path

import torch.nn.functional as F
from torch import Tensor, nn

from limbal.editing.stylegan.generator import Generator
from limbal.errors import FileError
from limbal.io.weights import load_network, load_weights, shipped

KIND = "encoder"
SIZE = 96, 128
CHANNELS = 16, 32, 48, 64, 64


class Encoder(nn.Module):
    """From images (N, 1, H, W) of 0 to 1 to the offsets of their w from the generator's mean."""

    def __init__(self, w_size: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((1, *CHANNELS)):
            layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.GroupNorm(1, outputs), nn.GELU()]
        cells = (SIZE[0] >> len(CHANNELS)) * (SIZE[1] >> len(CHANNELS))
        head = nn.Flatten(), nn.Linear(cells * CHANNELS[-1], 192), nn.GELU(), nn.Linear(192, w_size)
        self.layers = nn.Sequential(*layers, *head)

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(4 * F.adaptive_avg_pool2d(images, SIZE) - 2).float()


def encoder_for(generator: Generator, path: str | Path | None) -> Encoder | None:
    """The encoder in a file, which must be this generator's. With no file: the shipped one, if that is."""
    file = path or shipped(KIND)
    if load_weights(file, KIND)[1].get("generator") != generator.digest():
        if path:
            raise FileError(f"{path}: this encoder was trained for another generator")
        return None
    encoder = Encoder(generator.latents.w_size)
    load_network(encoder, file, KIND)
    return encoder.eval().requires_grad_(False)
