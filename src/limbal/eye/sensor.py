"""The lens and the sensor: focus, exposure, tone curve, sharpening and noise."""

import math

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.eye.scene import Camera, Scalar, as_tensor, is_nought
from limbal.jobs.devices import offloaded


@offloaded
def capture(light: Tensor, camera: Camera) -> Tensor:
    """The image that a camera makes of the light (H, W) that reaches it."""
    image = refocus(light, camera.defocus, camera.smear, camera.smear_angle) * camera.gain
    if camera.vignetting:
        down, across = (torch.exp(-camera.vignetting / 2 * torch.linspace(-1, 1, size) ** 2) for size in image.shape)
        image = image * down[:, None] * across
    if camera.gamma != 1:
        image = (camera.gamma * image.clamp(min=1e-3).log()).exp()
    if camera.sharpening:
        image = image.clamp(max=1.5)
        image = torch.lerp(image, _soften(image), -camera.sharpening)
    image = image + camera.offset
    if not is_nought(camera.noise):
        generator = torch.Generator().manual_seed(camera.noise_seed)
        grain = torch.randn(image.shape, generator=generator, device="cpu").to(image)  # the same on every device
        if camera.clumping:
            grain = torch.lerp(grain, 3 * _soften(grain), camera.clumping)
        image = image + camera.noise * grain * (0.2 + 0.8 * image.clamp(min=0)).sqrt()
    return (image if camera.stuck is None else torch.where(camera.stuck.isnan(), image, camera.stuck)).clamp(0, 1)


@offloaded
def refocus(image: Tensor, variance: Scalar, smear: float = 0.0, angle: float = 0.0) -> Tensor:
    """Blur by a Gaussian of this variance, or undo one if it is negative, and along a streak of `smear` pixels.

    Sharpening levels off at high frequencies, which hold only noise.
    """
    if is_nought(variance) and not smear:
        return image
    variance, (height, width) = as_tensor(variance), image.shape
    margin = 4 + math.ceil(3 * abs(variance.item()) ** 0.5 + smear / 2)
    rows, columns = (cv2.getOptimalDFTSize(size + 2 * margin) for size in image.shape)
    padded = F.pad(image[None], (margin, columns - width - margin, margin, rows - height - margin), "replicate")[0]
    down, across = torch.fft.fftfreq(rows)[:, None], torch.fft.rfftfreq(columns)
    frequency = math.tau**2 * (down**2 + across**2)
    if variance < 0:
        frequency = frequency / (1 + frequency**2 / 2)
    spectrum = torch.fft.rfft2(padded) * torch.exp((-variance / 2 * frequency).clamp(min=-30))
    if smear:
        spectrum = (
            spectrum * (smear * (across * math.cos(math.radians(angle)) - down * math.sin(math.radians(angle)))).sinc()
        )
    return torch.fft.irfft2(spectrum, padded.shape)[margin : margin + height, margin : margin + width]


def _soften(image: Tensor) -> Tensor:
    """The mean of each pixel and the eight round it."""
    padded = F.pad(image[None], (1, 1, 1, 1), "replicate")[0]
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
