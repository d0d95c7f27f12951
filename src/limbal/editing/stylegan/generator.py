"""A generator: a mapping from Z to W, and a synthesis network from W+ to images."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.editing.stylegan.alias_free import AliasFreeShape, AliasFreeSynthesis
from limbal.editing.stylegan.layers import Dense, activate, normalised
from limbal.editing.stylegan.synthesis import Shape, Synthesis
from limbal.errors import LimbalError

MAPPING_RATE = 0.01  # of the other layers' learning rate, as in the StyleGAN paper


@dataclass(frozen=True)
class Latents:
    z_size: int = 512
    w_size: int = 512
    labels: int = 0  # the classes of a conditional generator
    layers: int = 2

    def __post_init__(self) -> None:
        if not (min(self.z_size, self.w_size) > 0 and self.labels >= 0 and 0 < self.layers <= 32):
            raise LimbalError("expected latents of size 1 or more, and 1 to 32 mapping layers")


class Mapping(nn.Module):
    w_avg: Tensor

    def __init__(self, latents: Latents) -> None:
        super().__init__()
        self.latents, size = latents, latents.w_size
        self.embed = Dense(latents.labels, size) if latents.labels else None
        for index in range(latents.layers):
            inputs = size if index else latents.z_size + size * bool(latents.labels)
            self.add_module(f"fc{index}", Dense(inputs, size, rate=MAPPING_RATE))
        self.register_buffer("w_avg", torch.zeros(size))

    def forward(self, z: Tensor, labels: Tensor | None = None, truncation: float = 1.0) -> Tensor:
        """From z (N, z_size) and class numbers (N,) to w (N, w_size), drawn towards the mean by `truncation`."""
        x = normalised(z)
        if self.embed is not None:
            if labels is None:
                raise LimbalError("a conditional generator needs labels")
            x = torch.cat([x, normalised(self.embed(F.one_hot(labels, self.latents.labels)))], dim=1)
        for index in range(self.latents.layers):
            x = activate(self.get_submodule(f"fc{index}")(x))
        return self.w_avg.lerp(x, truncation)


class Generator(nn.Module):
    """StyleGAN2 for a `Shape`, and StyleGAN3 for an `AliasFreeShape`. Images are (N, colours, H, W), about −1 to 1."""

    def __init__(self, latents: Latents, shape: Shape | AliasFreeShape) -> None:
        super().__init__()
        self.latents, self.shape = latents, shape
        self.mapping = Mapping(latents)
        size = latents.w_size
        self.synthesis = Synthesis(shape, size) if isinstance(shape, Shape) else AliasFreeSynthesis(shape, size)

    def forward(self, z: Tensor, labels: Tensor | None = None, truncation: float = 1.0) -> Tensor:
        return self.draw(self.broadcast(self.mapping(z, labels, truncation)))

    def draw(self, styles: Tensor, noise: Sequence[Tensor] = ()) -> Tensor:
        """From W+ and any tuned noise to images."""
        return self.synthesis(styles, noise)

    def expected(self, styles: Tensor) -> dict[str, Tensor]:
        """What the image of one W+ (styles, w_size) should measure. A standard generator cannot tell."""
        return {}

    def digest(self) -> str:
        """The same for the same weights. Latents and encoders name their generator by it."""
        digest = hashlib.sha256()
        for _, tensor in sorted(self.state_dict().items()):
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def broadcast(self, w: Tensor) -> Tensor:
        """From W (N, w_size) to W+ (N, styles, w_size): the same style for every layer."""
        return w[:, None].expand(-1, self.shape.styles, -1)

    def z_of(self, seed: int) -> Tensor:
        """The z (1, z_size) of a seed. Below 2³², it is the one that NVIDIA's tools draw."""
        if seed < 0:
            raise LimbalError(f"expected a seed of 0 or more, got {seed}")
        source = np.random.RandomState(seed) if seed < 2**32 else np.random.default_rng(seed)
        return torch.from_numpy(source.standard_normal((1, self.latents.z_size))).to(self.mapping.w_avg)
