"""The default matcher: a network's iris code, matched elastically.

It shares no filter with the Gabor code or the editor's identity term, so it can judge an edit independently of both.
"""

import math
from pathlib import Path

import numpy as np
import torch.nn.functional as F

from limbal.analysis.network import fold_batch_norm
from limbal.analysis.strips import Strip
from limbal.errors import NoIrisError
from limbal.io.digests import short_digest
from limbal.io.files import read_file
from limbal.io.weights import load_network, shipped
from limbal.jobs.devices import run_network
from limbal.recognition import elastic
from limbal.recognition.code_network import CODE_BITS, FOREIGN, TRUSTED, CodeNetwork
from limbal.recognition.gabor import CODE_ANGLES, packed
from limbal.recognition.thinning import thinned
from limbal.recognition.thresholds import stricter

# From benchmarks/recognition.py and benchmarks/poor_images.py:
THRESHOLD, SPREAD = 0.408, 0.017  # for one pair, and the Gaussian that fits the tail beyond it
NON_MATED = 0.457  # the mean distance of non-mated pairs
MOST_FOREIGN = 0.65  # the share of the visible iris that a pattern may cover
SUSPICION = 1.5  # logits for each share of it that is covered: a pattern that shows in places lies faintly elsewhere
CLIPPED = 0.985  # the grey from which the sensor is saturated: the edges of such patches are alike in all eyes
FOCUSED = 0.35, 0.13  # in a focused image, the most that a bit correlates with the next row and the next angle but one


class LearnedMatcher:
    """The shipped network, or `weights` from `limbal train matcher`."""

    shape: tuple[int, ...] = 2, CODE_ANGLES
    dtype: np.dtype = np.dtype("<u8")

    def __init__(self, weights: str | Path | None = None) -> None:
        path = Path(weights or shipped("matcher"))
        self.network = CodeNetwork()
        load_network(self.network, path, "matcher")
        fold_batch_norm(self.network)
        self.settings = f"learned-2-{short_digest(read_file(path))}"

    def encode(self, strip: Strip) -> np.ndarray:
        """The code and its mask, or a `NoIrisError` if the texture is mostly not the eye's own."""
        pixels, mask = strip.pixels.detach()[None], strip.mask.detach()[None]
        mask = mask * (F.avg_pool2d((pixels > CLIPPED).float(), 5, 1, 2) < 0.5)
        responses, foreign = run_network(self.network, pixels, mask)
        visible = F.avg_pool2d(mask, 4)
        if (share := float((visible * (foreign > FOREIGN)).sum() / (visible.sum() + 1e-6))) > MOST_FOREIGN:
            raise NoIrisError(
                f"{share:.0%} of the iris lies under a pattern that is not its own, "
                "such as a printed contact lens, a watermark or blocky enlargement"
            )
        is_own = (foreign[0] < FOREIGN - SUSPICION * share).repeat_interleave(2, dim=1)
        values = (responses[0] * is_own[:, None]).flatten(0, 1).numpy()
        code, trusted = values > 0, np.abs(values) > TRUSTED
        return packed(code, thinned(trusted, code, _variety(np.sign(values) * trusted)))

    def distances(self, probe: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return elastic.search(probe.reshape(-1, *self.shape), references)

    def fused(self, first: float, second: float, between: float) -> float:
        """One distance for a probe's two to captures of one eye, which lie `between` from each other.

        The two z-scores are added, and scaled by the captures' correlation so that non-mated pairs come no nearer.
        """
        correlation = min(max(1 - between / NON_MATED, 0), 1)
        return NON_MATED - (2 * NON_MATED - first - second) / math.sqrt(2 + 2 * correlation)

    def threshold(self, gallery_size: int = 1) -> float:
        return stricter(THRESHOLD, gallery_size, SPREAD)


def _variety(bits: np.ndarray) -> float:
    """How much neighbouring bits (64, angles) of ±1 differ, against the least that they do in a focused image."""
    products = bits[CODE_BITS:] * bits[:-CODE_BITS], bits[:, 2:] * bits[:, :-2]
    correlations = np.array([each.sum() for each in products]) / (np.count_nonzero(bits) + 1)
    return float(np.prod((1 - correlations) / (1 - np.array(FOCUSED))))
