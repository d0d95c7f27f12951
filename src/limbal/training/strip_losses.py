"""The off-angle paper's losses and two more. Each compares generated strips with frontal ones, (B, 1, H, W), 0 to 1."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.recognition.gabor import responses

WINDOW = 7
C1, C2 = 0.01**2, 0.03**2


def adversarial(logits: Tensor, real: bool) -> Tensor:
    """Eq. 1: −log D for what should pass as real, and −log(1 − D) for what should not."""
    return F.softplus(-logits if real else logits).mean()


def l1(generated: Tensor, frontal: Tensor) -> Tensor:
    """Eq. 2."""
    return (frontal - generated).abs().mean()


def matrix_product(generated: Tensor, frontal: Tensor) -> Tensor:
    """Eq. 3 as printed: the mean of the matrix product, for each column summed over. Black strips make it least."""
    return (frontal @ generated.mT).mean() / frontal.shape[-1]


def matrix_similarity(generated: Tensor, frontal: Tensor) -> Tensor:
    """Eq. 3 as a reward: 1 less the trace of that product, for strips of mean 0 and norm 1."""
    one, other = (F.normalize((x - x.mean((2, 3), keepdim=True)).flatten(1), eps=1e-3) for x in (generated, frontal))
    return 1 - (one * other).sum(1).mean()


def ssim(x: Tensor, y: Tensor) -> Tensor:
    """Eq. 11, averaged over every 7×7 window."""
    mean_x, mean_y, squares, product = _window_means(x), _window_means(y), *map(_window_means, (x * x + y * y, x * y))
    unbiased = WINDOW**2 / (WINDOW**2 - 1)  # eq. 5 divides by N − 1
    both, each = mean_x * mean_y, mean_x**2 + mean_y**2
    variances, covariance = unbiased * (squares - each), unbiased * (product - both)
    return ((2 * both + C1) * (2 * covariance + C2) / ((each + C1) * (variances + C2))).mean()


def dissimilarity(generated: Tensor, frontal: Tensor) -> Tensor:
    """Eq. 12 adds SSIM itself, which would reward unlike strips."""
    return 1 - ssim(generated, frontal)


def wasserstein_of_means(generated: Tensor, frontal: Tensor) -> Tensor:
    """A Wasserstein critic's loss with the pixels as its scores: the gap between the means of the two matrices."""
    return (frontal.mean((2, 3)) - generated.mean((2, 3))).abs().mean()


def wasserstein_of_pixels(generated: Tensor, frontal: Tensor) -> Tensor:
    """The same without taking the means: the earth mover's distance between the two sets of grey levels."""
    return l1(generated.flatten(1).sort().values, frontal.flatten(1).sort().values)


def code_distance(generated: Tensor, frontal: Tensor) -> Tensor:
    """A soft Hamming distance between iris codes: the Gabor responses are squashed, not cut at zero."""
    one, other = responses(generated), responses(frontal)
    one, other = (torch.tanh(x / (x.detach().std((2, 3), keepdim=True) + 1e-6)) for x in (one, other))
    return matrix_similarity(one, other) / 2


def band_distance(generated: Tensor, frontal: Tensor) -> Tensor:
    """1 − correlation in each of four octaves. The coarse ones give a gradient when the texture is far out of place."""
    pictures, total = F.avg_pool2d(torch.cat([generated, frontal]), 2), generated.new_zeros(())
    for _ in range(4):
        coarser = F.avg_pool2d(pictures, 2)
        band = pictures - F.interpolate(coarser, scale_factor=2, mode="bilinear")
        pictures, total = coarser, total + matrix_similarity(*band.chunk(2))
    return total / 4


def _window_means(x: Tensor) -> Tensor:
    """As two products with banded matrices, which is several times quicker than pooling."""
    rows, columns = (torch.ones(n - WINDOW + 1, n).to(x).triu().tril(WINDOW - 1) / WINDOW for n in x.shape[2:])
    return rows @ x @ columns.T


# Each with its weight. The adversarial loss is always added, with a weight of 1.
LOSSES: dict[str, tuple[float, Callable[[Tensor, Tensor], Tensor]]] = {
    "l1": (100, l1),
    "ssim": (1, dissimilarity),
    "matrix-product": (1, matrix_product),
    "matrix-similarity": (1, matrix_similarity),
    "wasserstein-means": (1, wasserstein_of_means),
    "wasserstein-pixels": (1, wasserstein_of_pixels),
    "code": (100, code_distance),
    "bands": (100, band_distance),
}
