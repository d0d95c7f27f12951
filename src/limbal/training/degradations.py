"""What real lenses and sensors do to a batch of clean views (B, 1, H, W), on any device."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.training.dice import Dice

BLUR_REACH = 10  # pixels


def expose(dice: Dice, light: Tensor, harshness: float | Tensor = 1.0, burnt: float = 0.55) -> Tensor:
    """Uneven light, blur, a tone curve, clipping and noise. The result is in 8-bit steps from 0 to 1.

    At most the share `burnt` of an image is overexposed.
    """
    size = light.shape[2:]
    image = light.clamp(min=0) * (harshness * dice.exponential(0.12) * dice.field((4, 4), size)).exp()
    blur = dice.chance(0.7) * (harshness * dice.exponential(0.55) + 0.2)
    image = gaussian(image, blur, blur * (dice.chance(0.3) * dice.normal(0.5)).exp())
    out_of_focus = dice.chance(0.2 * harshness) * dice.field((2, 2), size).clamp(0, 1)
    image = torch.lerp(image, gaussian(image, dice.uniform(1, 2.5)), out_of_focus)

    greys = image[..., ::6, ::6].flatten(1).sort().values
    unclipped = 0.99 - dice.chance(0.45) * harshness * dice.uniform(0, burnt)
    white = greys.gather(1, (unclipped.view(-1, 1) * greys.shape[1]).long()).view(-1, 1, 1, 1)
    image = (image / (white * dice.uniform(0.95, 1.5) + 1e-3)) ** (harshness * (dice.normal(0.3) - 0.1)).exp()
    image = torch.lerp(image, (dice.uniform(1, 2.5) * image).tanh(), dice.chance(0.2))  # a soft shoulder
    image = image * (1 - dice.chance(0.15 * harshness) * dice.uniform(0.4, 0.85)) + dice.chance(0.4) * dice.uniform(
        0, 0.1
    )
    grain = gaussian(dice.normal(1.0, (1, *size)), dice.uniform(0.2, 0.8))
    image = image + dice.exponential(0.012) * (0.5 + 0.5 * harshness) * grain * (0.3 + image.clamp(0, 1)).sqrt()
    image = image.clamp(max=1.3)
    image = image + dice.chance(0.2) * dice.uniform(0.3, 1.5) * (image - gaussian(image, dice.uniform(0.7, 1.5)))
    return (255 * image.clamp(0, 1)).round() / 255


def gaussian(images: Tensor, across: Tensor, down: Tensor | None = None) -> Tensor:
    """Blur each image by its own standard deviations, in pixels."""
    taps = torch.arange(-BLUR_REACH, BLUR_REACH + 1, device=images.device)
    kernels = [
        (-0.5 * (taps / (sigma + 1e-3)) ** 2).softmax(-1) for sigma in (across, across if down is None else down)
    ]
    padded = F.pad(images, (BLUR_REACH,) * 4, "replicate").transpose(0, 1)
    return F.conv2d(F.conv2d(padded, kernels[0], groups=len(images)), kernels[1].mT, groups=len(images)).transpose(0, 1)


def pixel_places(images: Tensor) -> tuple[Tensor, Tensor]:
    """x (W,) and y (H, 1) from the middle of the images."""
    y, x = (torch.arange(side, device=images.device) - (side - 1) / 2 for side in images.shape[2:])
    return x, y[:, None]


def banding(dice: Dice, images: Tensor, chance: float | Tensor) -> Tensor:
    """Greys to add: a sine or a square wave along the rows, the columns or a slant, or an offset for each row."""
    x, y = pixel_places(images)
    angle = torch.lerp(dice.chance(0.25) * math.pi / 2, dice.uniform(0, math.pi), dice.chance(0.15))
    period = 2 * 14 ** dice.uniform()
    wave = (math.tau * ((y * angle.cos() + x * angle.sin()) / period + dice.uniform())).sin()
    wave = torch.lerp(wave, (4 * wave).tanh(), dice.chance(0.5))
    wave = torch.lerp(wave, dice.normal(0.7, (1, len(y), 1)), dice.chance(0.2))
    return dice.chance(chance) * dice.uniform(1, 10) / 255 * wave


def interlace(dice: Dice, images: Tensor, chance: float | Tensor) -> Tensor:
    """The eye moved between the two fields of a frame."""
    odd = (torch.arange(images.shape[2], device=images.device) % 2)[:, None] - 0.5
    x, y = pixel_places(images)
    return sample_at(images, x + dice.chance(chance) * dice.normal(3.0) * odd, y, "nearest")


def pixelate(dice: Dice, images: Tensor, side: Tensor) -> Tensor:
    """Blocks of this many pixels a side, as when a small image is enlarged without smoothing."""
    x, y = (((place / side + dice.uniform(-0.01, 0.01)).floor() + 0.5) * side for place in pixel_places(images))
    return torch.where(side > 1, sample_at(gaussian(images, 0.3 * side * dice.chance(0.7)), x, y), images)


def sample_at(images: Tensor, x: Tensor, y: Tensor, mode: str = "bilinear") -> Tensor:
    """Images (B, C, H, W) at positions (B, 1, h, w), in pixels from their middle. Edges continue outwards."""
    grid = torch.stack(torch.broadcast_tensors(x * (2 / images.shape[3]), y * (2 / images.shape[2])), dim=-1)
    return F.grid_sample(images, grid[:, 0], mode, "border", align_corners=False)


def mask_as_iso(dice: Dice, images: Tensor, iris: Tensor, opening: Tensor, chance: float) -> Tensor:
    """Paint the sclera and the lids flat grey, as a masked ISO record has them."""
    iris, opening = (gaussian(part, dice.uniform(0.5, 1.8)) for part in (iris, opening))
    masked = opening * (iris * images + (1 - iris) * 200 / 255) + (1 - opening) * 128 / 255
    return torch.lerp(images, masked, dice.chance(chance))


def cut_frame(dice: Dice, images: Tensor, chance: Tensor, deepest: Tensor) -> tuple[Tensor, Tensor]:
    """End the picture early on some sides, as a frame's edge or a border does. Also returns what was cut."""
    (x, y), side = pixel_places(images), images.shape[3]
    kept = torch.ones_like(images)
    for outwards in (x, -x, y, -y):
        kept = kept * (side * (0.5 - dice.chance(chance) * dice.uniform() * deepest) - outwards + 0.5).clamp(0, 1)
    mean = (images * kept).sum((2, 3), keepdim=True) / kept.sum((2, 3), keepdim=True)
    fill = torch.lerp(mean, dice.chance(0.5) * dice.uniform(), dice.chance(0.25))
    return torch.lerp(fill, images, kept), 1 - kept
