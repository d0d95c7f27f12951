"""Filters for the identity term, learned as BSIF's are: by independent component analysis of patches of iris."""

from collections.abc import Iterable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.examination import examine
from limbal.analysis.strips import Strip
from limbal.eye.render import render
from limbal.eye.sampling import sample
from limbal.io.files import refuse_overwrite
from limbal.io.weights import save_weights

COUNT, SIZE = 5, 17  # as in HDBIF's default
ICA_ROUNDS = 200


def learn_filters(strips: Iterable[Strip], seed: int = 0) -> Tensor:
    """(COUNT, SIZE, SIZE) filters whose responses to unhidden patches are as independent as they can be."""
    patches = []
    for strip in strips:
        pixels, mask = (part.unfold(0, SIZE, 6).unfold(1, SIZE, 9).flatten(2) for part in (strip.pixels, strip.mask))
        clear = pixels[mask.amin(2) > 0.9]
        patches.append((clear - clear.mean(1, keepdim=True)) / strip.pixels.mean())
    return F.normalize(fast_ica(torch.cat(patches).double(), COUNT, seed)).float().view(COUNT, SIZE, SIZE)


def fast_ica(samples: Tensor, count: int, seed: int = 0) -> Tensor:
    """The unmixing matrix (count, d) of samples (n, d), by Hyvärinen's symmetric FastICA with the log-cosh contrast."""
    samples = samples - samples.mean(0)
    variances, axes = torch.linalg.eigh(samples.T.cov())
    whitening = (axes[:, -count:] / variances[-count:].sqrt()).T
    white = whitening @ samples.T
    rotation = torch.randn(count, count, generator=torch.Generator().manual_seed(seed)).to(white)
    for _ in range(ICA_ROUNDS):
        slopes = (rotation @ white).tanh()
        rotation = slopes @ white.T / len(samples) - (1 - slopes**2).mean(1, keepdim=True) * rotation
        left, _, right = torch.linalg.svd(rotation)
        rotation = left @ right
    return rotation @ whitening


def train_filters(output: Path, eyes: int = 200, seed: int = 0, *, force: bool = False) -> None:
    refuse_overwrite(output, force)
    strips = (examine(render(sample(seed * eyes + number))).strip for number in range(eyes))
    settings = {"eyes": eyes, "seed": seed}
    save_weights(output, {"filters": learn_filters(strips, seed)}, "filters", settings=settings, force=force)
