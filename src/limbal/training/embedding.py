"""The recipe of release 0.1's matcher, by which a checkpoint of that release is finished."""

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.network import channels_last
from limbal.recognition.embedding import Embedder, embedding_distances
from limbal.training.loop import Phase
from limbal.training.matcher import MatcherRecipe

MARGIN = 0.2


class EmbeddingRecipe(MatcherRecipe):
    def phases(self) -> list[Phase]:
        self.embedder = channels_last(Embedder())
        return [Phase(self.embedder, self.triplet_loss, rate=3e-3, weight_decay=0.05)]

    def batch(self, step: int) -> list[Tensor]:
        """The strips and masks of the mates: all the first captures, and then all the second."""
        return [part[: 2 * self.batch_size] for part in super().batch(step)[:2]]

    def triplet_loss(self, pixels: Tensor, mask: Tensor) -> Tensor:
        """Each capture should be nearer its mate than the nearest non-mated one, by the margin."""
        cells = self.embedder(pixels, mask)
        with torch.autocast(cells.device.type, enabled=False):
            distances, _ = embedding_distances(*cells.chunk(2))
        non_mated = distances + torch.eye(len(distances), device=cells.device)
        nearest = torch.minimum(non_mated.amin(0), non_mated.amin(1))
        return F.softplus(distances.diagonal() - nearest + MARGIN, beta=15).mean()
