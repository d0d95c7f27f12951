"""Removing a sensor's banding, which would otherwise be texture that every eye shares."""

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.segmentation import Segmentation

# From the banded rows of benchmarks/poor_images.py:
LONGEST_PERIOD = 0.6  # iris radii; a slower wave is shading, which matchers ignore
SHORTEST_PERIOD = 2.5  # pixels; a strip does not resolve less
PROMINENCE = 5.0  # how many times a peak stands over the median of the spectrum near it
FAINTEST = 0.5 / 255  # the amplitude of a wave that is worth removing
STEEPEST = 8 / 255  # a greater step between neighbours is mostly an edge
MOST_WAVES, PADDING = 6, 16  # harmonics that are removed; how finely their frequencies are resolved


def destriped(image: Tensor, found: Segmentation) -> Tensor:
    """An image (H, W) less any periodic offset of its rows or its columns. Most come back as they are."""
    for transposed in (False, True):
        lines = (image.T if transposed else image).detach().numpy()
        if (band := _band(lines, LONGEST_PERIOD * found.iris.radius.item())) is not None:
            mask = (found.mask.T if transposed else found.mask).detach().numpy()
            offsets = torch.from_numpy(_strength(lines, mask, band) * band).float()
            image = (image - (offsets if transposed else offsets[:, None])).clamp(0, 1)
    return image


def _band(lines: np.ndarray, longest: float) -> np.ndarray | None:
    """Each line's offset, if there is any: matching pursuit of sinusoids in the mean step between lines."""
    steps = np.diff(lines[:, :: max(1, lines.shape[1] // 64)], axis=0).clip(-STEEPEST, STEEPEST).mean(1)
    steps, frequencies, band = steps - steps.mean(), np.fft.rfftfreq(PADDING * len(steps)), None
    allowed = (frequencies > 1 / longest) & (frequencies < 1 / SHORTEST_PERIOD)
    for _ in range(MOST_WAVES):
        spectrum = np.fft.rfft(steps, PADDING * len(steps)) * 2 / len(steps)
        peak = int(np.argmax(np.abs(spectrum) * allowed))
        turn = 2j * np.pi * frequencies[peak]
        floor = np.median(np.abs(spectrum[max(0, peak - 20 * PADDING) : peak + 20 * PADDING]))
        if not allowed[peak] or abs(spectrum[peak]) <= max(PROMINENCE * floor, FAINTEST * abs(np.expm1(turn))):
            break
        wave = (spectrum[peak] / np.expm1(turn) * np.exp(turn * np.arange(len(lines)))).real
        steps, band = steps - np.diff(wave), wave if band is None else band + wave
    return band


def _strength(lines: np.ndarray, mask: np.ndarray, band: np.ndarray) -> float:
    """How much of the band shows on the iris, by least squares. It may scale with the light, or be clipped."""
    both, steps = mask[1:] * mask[:-1], np.diff(band)
    return float((np.diff(lines, axis=0) * both).sum(1) @ steps / (both.sum(1) @ steps**2 + 1e-12))
