"""The identity features of the traversal paper: φ(x) = F ⊛ ψ(x)."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.strips import Strip
from limbal.errors import FileError
from limbal.io.files import read_file
from limbal.io.weights import load_weights, shipped

LARGEST_FILTER = 63


class FilterBank:
    """OSIRIS-style Gabor filters together with ICA filters: Limbal's own, or those in the file at `path`."""

    def __init__(self, path: str | Path | None = None) -> None:
        filters = [*osiris_filters(), *read_filters(Path(path or shipped("filters")))]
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
        filters += [rows * even, rows * (torch.arange(width) - width // 2).sign()]
    return filters


def read_filters(path: Path) -> Tensor:
    """Filters (n, size, size) from `limbal train filters`, or from one of HDBIF's MATLAB files."""
    if path.suffix.lower() == ".mat":
        from scipy.io import loadmat

        data = read_file(path)
        try:
            stored = np.atleast_3d(loadmat(io.BytesIO(data), variable_names=["ICAtextureFilters"])["ICAtextureFilters"])
            filters = torch.from_numpy(stored.astype(np.float32)).movedim(2, 0)
        except Exception as error:  # SciPy raises many kinds for a damaged file
            raise FileError(f"{path}: expected a MATLAB file that holds ICAtextureFilters") from error
    else:
        filters = load_weights(path, "filters")[0].get("filters", torch.zeros(0)).float()
    if (
        filters.ndim != 3
        or not len(filters)
        or any(side % 2 == 0 or side > LARGEST_FILTER for side in filters.shape[1:])
    ):
        raise FileError(f"{path}: expected filters with odd sides up to {LARGEST_FILTER}, got {tuple(filters.shape)}")
    if not (filters.isfinite().all() and (filters.flatten(1).std(1) > 0).all()):
        raise FileError(f"{path}: a filter is flat, or has values that are not finite")
    return filters
