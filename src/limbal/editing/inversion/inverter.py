"""`invert`: the paper's three ways into a latent space, and one more that keeps the texture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.examination import Eye, examine
from limbal.analysis.resampling import to_array
from limbal.analysis.segmenter import SegmenterLike, default_segmenter
from limbal.editing.choices import Fit, Method, Space
from limbal.editing.inversion.encoder import encoder_for
from limbal.editing.inversion.latent import Latent
from limbal.editing.inversion.target import Target
from limbal.editing.stylegan.files import generator_from
from limbal.editing.stylegan.generator import Generator
from limbal.errors import LimbalError, NoIrisError
from limbal.io.notebook import card
from limbal.jobs.devices import run_network
from limbal.recognition.recogniser import Recogniser

# From benchmarks/inversion.py:
STEPS = 50  # of each optimisation
LATENT_RATE, NOISE_RATE = 0.04, 0.1


@dataclass(frozen=True, eq=False)
class Inversion:
    """The latent that shows an eye, and how well it does."""

    image: np.ndarray  # what the latent shows, 640×480
    identity_distance: float  # to the photograph, as `compare` gives it; 1 if the image shows no iris
    match: bool
    latent: Latent = field(repr=False)

    def _repr_html_(self) -> str:
        figures = {"identity_distance": self.identity_distance, "match": self.match}
        return card("Inversion", {"From the latent": self.image}, figures)


@torch.enable_grad()
def invert(
    image: Eye,
    generator: Generator | str | Path | None = None,
    *,
    method: Method = "texture",
    space: Space = "w",
    steps: int = STEPS,
    encoder: str | Path | None = None,
    label: int | None = None,
    fit: Fit = "stretch",
    segmenter: SegmenterLike | None = None,
) -> Inversion:
    """Find the latent with which a generator, by default the shipped one, shows this eye.

    Args:
        image: A path, a uint8 array (H, W), a Pillow image, a tensor or an `Examination`.
        generator: One that is loaded, or the path of its weights.
        method: "optimise" descends from the mean, "encoder" guesses in one pass, and "hybrid" descends from that
            guess. These find a likeness. "texture" goes on to tune the noise, which holds the identity.
        space: "z", "w" or "w+".
        steps: Of each optimisation.
        encoder: Weights from `limbal train encoder`. The shipped generator has its own.
        label, fit: As for `StyleGANDecoder`.
        segmenter: Another than the shipped one.
    """
    if method not in get_args(Method) or steps < 1:
        raise LimbalError(f"expected one of the methods {', '.join(get_args(Method))} and at least one step")
    if encoder and (method == "optimise" or space == "z"):
        raise LimbalError("an encoder is of no use to the optimise method, or in z")
    generator, segmenter = generator_from(generator), segmenter or default_segmenter()
    latent = Latent(generator, space=space, label=label, fit=fit)
    network = None if method == "optimise" or space == "z" else encoder_for(generator, encoder)
    if method in ("encoder", "hybrid") and network is None:
        raise LimbalError(f"the {method} method works in w or w+, with this generator's encoder: limbal train encoder")

    seen = examine(image, segmenter)
    target = Target.of(seen.original, seen.found, latent, segmenter)
    if network:
        w = generator.mapping.w_avg + run_network(network, target.pixels[None, None])[0]
        latent.start = w.repeat(len(latent.start) // len(w))
    if method != "encoder":
        start = latent.start.clone()
        _descend(lambda: target.loss(latent, start), [start], LATENT_RATE, steps)
        latent.start = start
    if method == "texture":
        target = target.completed(latent)
        latent.noise = [torch.zeros(size) for size in generator.shape.noise_sizes]
        _descend(lambda: target.loss(latent, latent.start), latent.noise, NOISE_RATE, steps)

    shown = to_array(latent(latent.start))
    try:
        comparison = Recogniser(segmenter=segmenter).compare(seen, shown)
    except NoIrisError:
        return Inversion(shown, 1.0, False, latent)
    return Inversion(shown, comparison.distance, comparison.match, latent)


def _descend(loss: Callable[[], Tensor], values: Sequence[Tensor], rate: float, steps: int) -> None:
    """Adam, in place, with a rate that falls along half a cosine."""
    optimiser = torch.optim.Adam([value.requires_grad_() for value in values], betas=(0.8, 0.99), eps=1e-12)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * step / steps)) / 2
        for value, gradient in zip(values, torch.autograd.grad(loss(), values), strict=True):
            value.grad = gradient
        optimiser.step()
    for value in values:
        value.requires_grad_(False)
