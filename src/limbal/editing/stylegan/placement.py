"""The last stage of Limbal's own generator, which puts an eye painted at rest into its place in the frame.

StyleGAN3 reads a shift and a turn from W. This also reads the size of the iris and of the pupil, so the texture
follows them by the tissue law. A network that has trained for an hour could not learn that by itself.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.editing.stylegan.layers import Dense
from limbal.eye.sensor import refocus
from limbal.eye.tissue import REST_RATIO, TISSUE

HEIGHT, WIDTH = 480, 640
REACH = 2.2, 1.65  # from the middle of a painting to its side and its top, in radii of the iris
BORDER = 1 / 64  # of each side, which the padding of convolutions spoils
# What is read from W, with the mean and the spread of each.
POSE = {
    "x": (319.5, 14.0),  # pixels
    "y": (239.5, 10.0),
    "size": (4.7, 0.06),  # the logarithm of the iris's radius
    "roll": (0.0, 0.04),  # radians
    "dilation": (-0.45, 0.25),  # the log-odds of the pupil's share of that radius
    "pupil_x": (0.0, 0.02),  # the pupil's offset, in those radii
    "pupil_y": (0.0, 0.015),
    "defocus": (0.0, 0.15),  # a variance, in pixels of the painting
}


class Placement(nn.Module):
    """From grey paintings (N, 1, h, w) and their w to images of 640×480."""

    def __init__(self, w_size: int) -> None:
        super().__init__()
        self.affine = Dense(w_size, len(POSE))

    def forward(self, paintings: Tensor, w: Tensor, shrink: int = 1) -> Tensor:
        means, spreads = torch.tensor(list(POSE.values())).to(w).T
        poses = means + spreads * self.affine(w)
        grids = torch.stack([_sources(pose[:-1], shrink) for pose in poses])
        rows, columns = (round(side * BORDER) for side in paintings.shape[2:])
        cropped = paintings[:, 0, rows:-rows, columns:-columns]
        inner = torch.stack([refocus(part, pose[-1]) for part, pose in zip(cropped, poses, strict=True)])[:, None]
        return F.grid_sample(inner, grids / (1 - 2 * BORDER), "bicubic", "reflection", align_corners=False)


def _sources(pose: Tensor, shrink: int) -> Tensor:
    """Where in the painting, from −1 to 1, each pixel (H, W, 2) of the image is found."""
    x, y, size, roll, dilation, pupil_x, pupil_y = pose
    columns, rows = (torch.arange((shrink - 1) / 2, side, shrink, device=pose.device) for side in (WIDTH, HEIGHT))
    across, down, ratio = (columns - x) / size.exp(), (rows[:, None] - y) / size.exp(), dilation.sigmoid()
    inwards = ((1 - (across.square() + down.square() + 1e-6).sqrt()) / (1 - ratio)).clamp(0, 1)
    across, down = across - inwards * pupil_x, down - inwards * pupil_y
    radius = (across.square() + down.square() + 1e-6).sqrt()
    depth = TISSUE.move(((radius - ratio) / (1 - ratio)).clamp(0, 1), 100 * ratio, REST_RATIO)
    rest = REST_RATIO / 100
    painted = rest * (radius / ratio).clamp(max=1) + (1 - rest) * depth + radius.clamp(min=1).log()
    turned = across * roll.cos() - down * roll.sin(), across * roll.sin() + down * roll.cos()
    return torch.stack([part * (painted / radius / reach) for part, reach in zip(turned, REACH, strict=True)], dim=-1)


def painted_points(height: int, width: int) -> Tensor:
    """The place (2, height, width) that each pixel of a painting shows, in radii of the iris from its centre.

    Beyond the limbus a painting is squeezed, which spends its pixels on the iris.
    """
    steps = (reach * ((2 * torch.arange(n) + 1) / n - 1) for reach, n in zip(REACH, (width, height), strict=True))
    points = torch.stack(torch.meshgrid(*steps, indexing="xy"))
    painted = points.norm(dim=0).clamp(min=1)
    return points * (painted - 1).exp() / painted
