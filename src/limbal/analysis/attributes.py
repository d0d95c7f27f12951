"""The traversal paper's attributes, as differentiable functions of an image and its segmentation."""

from collections.abc import Callable

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.segmentation import Segmentation, pixel_grid
from limbal.analysis.strips import unwrap

Measure = Callable[[Tensor, Segmentation], Tensor]

_HALF_KERNEL = torch.tensor(
    [
        [0, 1, 1, 2, 2, 2, 1, 1, 0],
        [1, 2, 4, 5, 5, 5, 4, 2, 1],
        [1, 4, 5, 3, 0, 3, 5, 4, 1],
        [2, 5, 3, -12, -24, -12, 3, 5, 2],
        [2, 5, 0, -24, -40, -24, 0, 5, 2],
    ]
)
SHARPNESS_KERNEL = torch.cat([_HALF_KERNEL, _HALF_KERNEL[:4].flip(0)]).float()  # ISO/IEC 29794-6
HALF_SHARP_POWER = 1_800_000.0


class SharpnessFilter(torch.autograd.Function):
    """The kernel's response, with 0 beyond the edges. OpenCV is many times quicker than `conv2d` on one channel."""

    @staticmethod
    def forward(context: object, image: Tensor) -> Tensor:
        pixels, kernel = image.detach().numpy(), SHARPNESS_KERNEL.numpy()
        return torch.from_numpy(cv2.filter2D(pixels, -1, kernel, borderType=cv2.BORDER_CONSTANT))

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> Tensor:
        return SharpnessFilter.apply(*gradients)  # the kernel is symmetric


def pupil_radius(image: Tensor, found: Segmentation) -> Tensor:
    """The pupil's radius r in pixels, as seen frontally, whose distance from a target is the loss of eq. 8."""
    return found.pupil_radius


def iris_radius(image: Tensor, found: Segmentation) -> Tensor:
    """The limbus's radius R in pixels, as seen frontally, whose distance from a target is the loss of eq. 9."""
    return found.iris.radius


def pupil_ratio(image: Tensor, found: Segmentation) -> Tensor:
    """Eq. 10: 100·r / (R + ε)."""
    return 100 * found.pupil_radius / (found.iris.radius + 1e-6)


def sharpness(image: Tensor, found: Segmentation) -> Tensor:
    """Eq. 5: 100·P² / (P² + C²), where P is the mean squared response to the kernel over the iris mask.

    As in the paper, the mask has no gradient. A solver would otherwise move it over the pupil's edge.
    """
    rows, columns = found.window()
    x, y = pixel_grid(rows, columns)
    padded = F.pad(image[None], (4, 4, 4, 4), "replicate")
    around = padded[0, rows.start : rows.stop + 8, columns.start : columns.stop + 8]
    return masked_sharpness(255 * around, found.mask_at(x, y).detach())


def masked_sharpness(greys: Tensor, mask: Tensor) -> Tensor:
    """The same from greys of 0 to 255, which reach four pixels beyond the mask on each side."""
    response = SharpnessFilter.apply(greys)[4:-4, 4:-4]
    return sharpness_score((response.square() * mask).sum() / (mask.sum() + 1e-6))


def sharpness_score(power: Tensor) -> Tensor:
    return 100 * power**2 / (power**2 + HALF_SHARP_POWER**2)


def eyelid_opening(image: Tensor, found: Segmentation) -> Tensor:
    """Eq. 6: the height of the iris between the lids. Counting rows has no gradient, so it is read off the curves."""
    x, top, bottom = found.iris.columns(129)
    upper, lower = found.eyelids.at(x)
    top, bottom = torch.maximum(top, upper).clamp(min=-0.5), torch.minimum(bottom, lower).clamp(max=len(image) - 0.5)
    shown = (bottom > top) & (x > -0.5) & (x < image.shape[1] - 0.5)
    return bottom[shown].max() - top[shown].min() if shown.any() else 0 * top.sum()


def gaze(image: Tensor, found: Segmentation) -> Tensor:
    return found.gaze[0]


def gaze_vertical(image: Tensor, found: Segmentation) -> Tensor:
    return found.gaze[1]


def roll_from(original: Tensor, original_found: Segmentation) -> Measure:
    """The attribute that tells how far an iris has rolled since this image of it: the peak of their correlation."""

    def spectrum(image: Tensor, found: Segmentation) -> Tensor:
        strip = unwrap(image, found)
        mask = strip.mask.detach()
        rings = (strip.pixels * mask).sum(1, keepdim=True) / (mask.sum(1, keepdim=True) + 1e-3)
        waves = torch.fft.rfft((strip.pixels - rings) * mask)[4:52, 8:64]
        return F.pad(waves / (waves.abs().mean(0) + 1e-6), (8, 0))

    reference = spectrum(original, original_found).detach()

    def roll(image: Tensor, found: Segmentation) -> Tensor:
        correlation = torch.fft.irfft((reference * spectrum(image, found).conj()).sum(0), 360)
        peak = int(correlation.argmax())
        before, top, after = correlation[[peak - 1, peak, (peak + 1) % 360]]
        return (peak + 180) % 360 - 180 + (before - after) / (2 * (before - 2 * top + after))

    return roll


MEASURES: dict[str, Measure] = {
    f.__name__: f for f in (pupil_radius, iris_radius, pupil_ratio, sharpness, eyelid_opening, gaze, gaze_vertical)
}
