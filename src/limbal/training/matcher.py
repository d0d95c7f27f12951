"""The learned matcher's recipe."""

from itertools import count

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from limbal.analysis.examination import examine
from limbal.analysis.network import channels_last
from limbal.analysis.strips import ANGLES, ROWS
from limbal.errors import NoIrisError
from limbal.eye.layer import look_up
from limbal.recognition.learned import Embedder, embedding_distances
from limbal.training.captures import capture
from limbal.training.loop import Phase, Recipe
from limbal.training.stream import Stream

MARGIN = 0.2


class MatcherRecipe(Recipe):
    """Each batch has two captures each of `batch_size` simulated eyes, segmented as a real image would be."""

    kind = "matcher"

    def __init__(self, steps: int = 1500, batch_size: int = 16, seed: int = 0) -> None:
        super().__init__(steps, batch_size, seed)
        self.pairs = Stream(self._pair, uses=16, window=1500)

    def phases(self) -> list[Phase]:
        self.network = channels_last(Embedder())
        return [Phase(self.network, self.loss, rate=3e-3, weight_decay=0.05)]

    def batch(self, step: int) -> list[Tensor]:
        rng = np.random.default_rng([self.seed, step, 2])
        pairs = self.pairs.draw(rng, step, self.batch_size)
        strips = [
            _disturb(rng, strip) for pair in pairs for strip in pair.float().flip([-1] if rng.random() < 0.5 else [])
        ]
        return list(torch.stack(strips, dim=1))

    def loss(self, pixels: Tensor, mask: Tensor) -> Tensor:
        """A soft triplet loss: each capture should be nearer its mate than the nearest stranger, by the margin."""
        cells = self.network(pixels, mask)
        with torch.autocast(cells.device.type, enabled=False):
            distances, _ = embedding_distances(cells[0::2], cells[1::2])
        strangers = distances + torch.eye(len(distances), device=cells.device)
        nearest = torch.minimum(strangers.amin(0), strangers.amin(1))
        return F.softplus(distances.diagonal() - nearest + MARGIN, beta=15).mean()

    def _pair(self, number: int) -> Tensor:
        """Two strips with their masks, (2, 2, ROWS, ANGLES)."""
        for attempt in count():
            try:
                strips = [examine(capture((self.seed, number, attempt), take)).strip for take in range(2)]
                break
            except NoIrisError:
                continue
        return torch.stack([torch.stack([strip.pixels, strip.mask]) for strip in strips]).half()


def _disturb(rng: Generator, strip: Tensor) -> Tensor:
    """Real tissue slips more between captures than simulated tissue does, and real light is less even."""
    coarse = torch.from_numpy(rng.standard_normal((1, 3, 4, 10), dtype=np.float32))
    across, down, light = F.interpolate(coarse, (ROWS, ANGLES), mode="bilinear")[0]
    x, y = torch.arange(ANGLES) + 1.2 * across, torch.arange(ROWS)[:, None] + 1.2 * down
    pixels, mask = look_up(strip, x, y, "bilinear")
    return torch.stack([pixels * (1 + rng.uniform(0, 0.08) * light), mask])
