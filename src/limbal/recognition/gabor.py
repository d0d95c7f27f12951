"""The iris code: the signs of a strip's responses to Gabor filters."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.strips import ANGLES, ROWS, Strip
from limbal.recognition.thinning import thinned

CODE_ANGLES = 256
# From benchmarks/recognition.py and benchmarks/poor_images.py:
FRAGILE = 0.15  # the share of bits whose responses are too weak to trust (Hollingsworth, Bowyer and Flynn 2009)
USUAL_CHANGES = 0.345  # the least share of bits that differ from the next but one, in a focused image
SUPPORT = 0.75  # the share of a filter's footprint that must be visible


@dataclass(frozen=True)
class Band:
    """Filters at several depths: log-Gabor round the iris, and Gabor across it. Lengths are pixels of the strip."""

    depths: int
    wavelength: float
    bandwidth: float
    height: float
    radial_wavelength: float = math.inf


# One band of radial features and two of diagonal ones. Their 32 depths of two phases fill one word at each angle.
BANDS = (Band(12, 16, 0.55, 2.2), Band(10, 36, 0.5, 3, 12), Band(10, 36, 0.5, 3, -12))


def encode(strip: Strip) -> np.ndarray:
    """The code and its mask, as 64-bit words (2, CODE_ANGLES). A rotation of the eye shifts whole words."""
    values, seen = responses(detail(strip)).numpy(), supported(strip.mask)
    strength = np.abs(values)
    first = 0
    for band in BANDS:
        rows = np.s_[first : first + 2 * band.depths]
        if seen[rows].any():
            seen[rows] &= strength[rows] > np.quantile(strength[rows][seen[rows]][::3], FRAGILE)
        first = rows.stop
    code, both = values > 0, seen[:, 2:] & seen[:, :-2]
    changes = np.count_nonzero((code[:, 2:] != code[:, :-2]) & both) / (np.count_nonzero(both) + 1)
    return packed(code, thinned(seen, code, float(changes) / USUAL_CHANGES))


def packed(code: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Booleans (64, CODE_ANGLES) as words (2, CODE_ANGLES). The first row is the lowest bit."""
    bits = np.ascontiguousarray(np.stack([code, mask]).transpose(0, 2, 1))
    return np.packbits(bits, axis=2, bitorder="little").view("<u8")[..., 0]


def detail(strip: Strip) -> Tensor:
    """The logarithm of the visible texture, less its local mean, so that lighting and lids do not count."""
    pixels, mask = (strip.pixels.detach() + 0.05).log().numpy(), strip.mask.detach().numpy()
    wrapped = cv2.copyMakeBorder(cv2.merge([pixels * mask, mask]), 0, 0, 16, 16, cv2.BORDER_WRAP)
    total, weight = cv2.split(cv2.GaussianBlur(wrapped, (31, 19), 5, None, 3, cv2.BORDER_CONSTANT)[:, 16:-16])
    return torch.from_numpy((pixels - total / (weight + 1e-3)) * mask)


def responses(pixels: Tensor) -> Tensor:
    """The even and odd responses (..., 64, CODE_ANGLES) to strips (..., ROWS, ANGLES)."""
    across, around, _ = (each.to(pixels.device) for each in _filters())
    spectrum = across @ torch.fft.rfft(pixels)[..., :CODE_ANGLES]
    return torch.view_as_real(torch.fft.ifft(spectrum * around)).movedim(-1, -2).flatten(-3, -2)


def supported(mask: Tensor) -> np.ndarray:
    """Which responses (64, CODE_ANGLES) have enough visible iris under their filters."""
    across, _, footprint = _filters()
    share = torch.fft.irfft(torch.fft.rfft(across.abs() @ mask.detach().cpu()) * footprint)[:, :: ANGLES // CODE_ANGLES]
    return (share > SUPPORT).numpy().repeat(2, axis=0)


@cache
@torch.inference_mode(False)  # whoever asks first, gradients must be able to pass through these later
def _filters() -> tuple[Tensor, Tensor, Tensor]:
    """For each depth of each band: its weights over the rows, its spectrum round the iris, and its envelope's."""
    across, around, footprint = [], [], []
    frequency = torch.fft.rfftfreq(ANGLES)
    for band in BANDS:
        offset = torch.arange(ROWS) + 0.5 - ROWS * torch.linspace(0.03, 0.9, band.depths)[:, None]
        across.append(
            (-((offset / band.height) ** 2) / 2).softmax(1) * torch.exp(2j * math.pi * offset / band.radial_wavelength)
        )
        octaves = (frequency[:CODE_ANGLES] * band.wavelength).log() / math.log(band.bandwidth)
        around.append(torch.exp(-(octaves**2) / 2).expand(band.depths, -1))
        footprint.append(torch.exp(-2 * (math.pi * frequency * band.wavelength / 7) ** 2).expand(band.depths, -1))
    return torch.cat(across), torch.cat(around), torch.cat(footprint)
