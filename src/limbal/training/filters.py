"""Filters for the identity term, learned as BSIF's are: by independent component analysis of patches of iris."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import FastICA

from limbal.analysis.examination import examine
from limbal.analysis.strips import Strip
from limbal.eye.render import render
from limbal.eye.sampling import sample
from limbal.io.files import refuse_overwrite
from limbal.io.weights import save_weights

COUNT, SIZE = 5, 17  # as in HDBIF's default


def learn_filters(strips: Iterable[Strip], seed: int = 0) -> torch.Tensor:
    """(COUNT, SIZE, SIZE) filters whose responses to unhidden patches are as independent as they can be."""
    patches = []
    for strip in strips:
        pixels, mask = (part.unfold(0, SIZE, 6).unfold(1, SIZE, 9).flatten(2) for part in (strip.pixels, strip.mask))
        clear = pixels[mask.amin(2) > 0.9]
        patches.append((clear - clear.mean(1, keepdim=True)) / strip.pixels.mean())
    analysis = FastICA(COUNT, whiten_solver="eigh", random_state=seed, max_iter=1000)
    filters = analysis.fit(torch.cat(patches).double().numpy()).components_
    return torch.from_numpy(filters / np.linalg.norm(filters, axis=1, keepdims=True)).float().view(COUNT, SIZE, SIZE)


def train_filters(output: Path, eyes: int = 200, seed: int = 0, *, force: bool = False) -> None:
    refuse_overwrite(output, force)
    strips = (examine(render(sample(seed * eyes + number))).strip for number in range(eyes))
    settings = {"eyes": eyes, "seed": seed}
    save_weights(output, {"filters": learn_filters(strips, seed)}, "filters", settings=settings, force=force)
