"""The learned matcher of release 0.1, which the templates and weights of that release need.

In the manner of TripletNN, a network embeds each cell of the strip as a unit vector.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.analysis.network import block, fold_batch_norm
from limbal.analysis.strips import ANGLES, ROWS, Strip
from limbal.io.digests import short_digest
from limbal.io.files import read_file
from limbal.io.weights import load_network
from limbal.jobs.devices import run_network
from limbal.recognition.thinning import thinned
from limbal.recognition.thresholds import stricter

CHANNELS, CELL_ROWS, CELL_ANGLES = 8, 8, 4  # a cell of the strip, in its pixels, becomes one unit vector
SHIFTS = 8  # each way, of 2.8° each
# From benchmarks/recognition.py and benchmarks/poor_images.py:
NOMINAL_CELLS, FEWEST_CELLS = 600, 70
USUAL_CHANGE = 0.13  # the least distance between neighbouring cells in a focused image
VARIANT_HANDICAP = 0.012  # more variants give a non-mated pair more chances
WRAP = 24  # columns; as far as the network sees to each side


class Embedder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            block(2, 16, kernel=6, stride=2),
            block(16, 32, stride=2),
            block(32, 32),
            block(32, 32),
            nn.Conv2d(32, CHANNELS, (4, 3), stride=(2, 1), padding=1),
        )

    def forward(self, pixels: Tensor, mask: Tensor) -> Tensor:
        """From strips and masks (B, ROWS, ANGLES) to unit vectors (B, CHANNELS, 8, 128), which are 0 where hidden."""
        share = mask / (mask.sum(2, keepdim=True) + 1e-3)
        texture = (pixels - (pixels * share).sum(2, keepdim=True)) * mask
        contrast = texture.abs().sum((1, 2), keepdim=True) / (mask.sum((1, 2), keepdim=True) + 1)
        inputs = torch.stack([(texture / (contrast + 1e-4)).asinh(), mask], dim=1)
        inputs = F.pad(inputs, (WRAP, WRAP, 0, 0), "circular").contiguous(memory_format=torch.channels_last)
        cells = self.layers(inputs)[..., WRAP // CELL_ANGLES : -WRAP // CELL_ANGLES].float()
        return F.normalize(cells, dim=1) * (F.avg_pool2d(mask[:, None], (CELL_ROWS, CELL_ANGLES)) > 0.7)


def is_embedder(names: Iterable[str]) -> bool:
    """Whether the tensors of a weight file or a checkpoint are this network's."""
    return any(name.endswith("layers.0.0.weight") for name in names)


def embedding_distances(probes: Tensor, references: Tensor) -> tuple[Tensor, Tensor]:
    """The distances (P, R) between embeddings at their best shifts, and those shifts.

    A distance is a quarter of the mean squared difference of the cells that both show, drawn to 0.5 if they are few.
    """
    shifted = torch.stack([probes.roll(shift, -1) for shift in range(-SHIFTS, SHIFTS + 1)], dim=1)
    agreement = shifted.flatten(2) @ references.flatten(1).T
    cells = shifted.square().sum(2).flatten(2).detach() @ references.square().sum(1).flatten(1).T.detach()
    score = (cells >= FEWEST_CELLS) * agreement / (cells * cells.clamp(min=NOMINAL_CELLS) + 1e-6).sqrt()
    best, index = score.max(1)
    return ((1 - best) / 2).clamp(0, 1), index - SHIFTS


class EmbeddingMatcher:
    shape: tuple[int, ...] = CHANNELS, ROWS // CELL_ROWS, ANGLES // CELL_ANGLES
    dtype: np.dtype = np.dtype(np.int8)

    def __init__(self, path: Path) -> None:
        self.network = Embedder()
        load_network(self.network, path, "matcher")
        fold_batch_norm(self.network)
        self.settings = f"learned-1-{short_digest(read_file(path))}"

    def encode(self, strip: Strip) -> np.ndarray:
        cells = run_network(self.network, strip.pixels.detach()[None], strip.mask.detach()[None])[0]
        features, seen = (127 * cells).round().to(torch.int8).contiguous().numpy(), cells.any(0)
        both = seen[:, 1:] & seen[:, :-1]
        change = float((cells.diff().square().sum(0) * both).sum() / (4 * both.sum() + 1))
        return features * thinned(seen.numpy(), features, change / USUAL_CHANGE)

    def distances(self, probe: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, shifts = np.empty((2, len(references)), np.float32)
        variants = probe.reshape(-1, *self.shape)
        for first in range(0, len(references), 512):
            part = np.s_[first : first + 512]
            cells = (torch.from_numpy(features * np.float32(1 / 127)) for features in (variants, references[part]))
            each, each_shift = embedding_distances(*cells)
            each[1:] += VARIANT_HANDICAP
            distances[part], best = each.min(0)
            shifts[part] = each_shift.gather(0, best[None])[0]
        return distances, shifts * np.float32(360 * CELL_ANGLES / ANGLES)

    def threshold(self, gallery_size: int = 1) -> float:
        return stricter(0.33, gallery_size, spread=0.035)
