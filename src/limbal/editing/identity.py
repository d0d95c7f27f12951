"""The identity features of the traversal paper: φ(x) = F ⊛ ψ(x)."""

from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.strips import Strip
from limbal.io.filters import read_filters
from limbal.io.weights import shipped


class FilterBank:
    """OSIRIS-style Gabor filters together with ICA filters: Limbal's own, or the banks in these files."""

    def __init__(self, path: str | Path | None = None, *more: str | Path) -> None:
        banks = (read_filters(Path(each)) for each in (path or shipped("filters"), *more))
        filters = [*osiris_filters(), *(kernel for bank in banks for kernel in bank)]
        self.rows, self.columns = (max(f.shape[axis] for f in filters) // 2 for axis in (0, 1))
        self.filters = torch.stack([self._centred((f - f.mean()) / (f - f.mean()).norm()) for f in filters])

    def __call__(self, strip: Strip) -> Tensor:
        """The responses (filters, rows, angles) to a strip whose visible part is scaled to unit contrast."""
        weight = strip.mask.detach() / (strip.mask.detach().sum() + 1e-6)
        grey = (strip.pixels * weight).sum()
        pixels = (
            (strip.pixels - grey) * strip.mask.detach() / (((strip.pixels - grey) ** 2 * weight).sum() + 1e-6).sqrt()
        )
        padded = F.pad(pixels[None], (0, 0, self.rows, self.rows), "replicate")
        spectrum = torch.fft.rfft2(padded) * torch.fft.rfft2(self.filters, padded.shape[1:])
        return torch.fft.irfft2(spectrum, padded.shape[1:])[:, 2 * self.rows :].roll(-self.columns, -1)

    def _centred(self, kernel: Tensor) -> Tensor:
        rows, columns = self.rows - kernel.shape[0] // 2, self.columns - kernel.shape[1] // 2
        return F.pad(kernel, (columns, columns, rows, rows))


@cache
def default_filters() -> FilterBank:
    return FilterBank()


def osiris_filters() -> list[Tensor]:
    """Even and odd step approximations of Gabor wavelets, of 9×15, 9×27 and 9×51."""
    rows = torch.tensor([0.5, 1, 0.5]).repeat_interleave(3)[:, None]
    filters = []
    for width in (15, 27, 51):
        even = torch.tensor([-0.5, 1, -0.5]).repeat_interleave(width // 3)
        bands = torch.tensor([width // 3, width // 6, 1, width // 6, width // 3])
        filters += [rows * even, rows * torch.tensor([0.5, -1, 0, 1, -0.5]).repeat_interleave(bands)]
    return filters
