"""The last stage of the shipped generator, which puts an eye painted at rest into its place in the frame.

StyleGAN3 reads a shift and a turn from W. This also reads the sizes of the iris, the pupil and the lids' opening, so
the texture follows the pupil by the tissue law. A network that trains for an hour cannot learn that by itself.
"""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.editing.stylegan.alias_free import AliasFreeShape
from limbal.editing.stylegan.generator import Generator, Latents
from limbal.editing.stylegan.layers import Dense
from limbal.editing.stylegan.synthesis import Shape
from limbal.eye.lids import smoothstep
from limbal.eye.sensor import refocus
from limbal.eye.tissue import REST_RATIO, STRIP_LAW

HEIGHT, WIDTH = 480, 640
PITCH = 1.6  # pixels between the points at which a painting is read, since it has no finer detail
REACH = 2.2, 1.65  # from the middle of a painting to its side and its top, in radii of the iris
BORDER = 1 / 64  # of each side, which the padding of convolutions spoils
CORNERS = 0.3  # how far below the iris's centre the lids meet, in its radii
LIDS = -1.1, 0.65  # how far below that their margins pass the iris
# What is read from W, with the mean and the spread of each.
POSE = {
    "x": (319.5, 14.0),  # pixels
    "y": (239.5, 10.0),
    "size": (4.7, 0.06),  # the logarithm of the iris's radius
    "roll": (0.0, 0.04),  # radians
    "dilation": (-0.45, 0.25),  # the log-odds of the pupil's share of that radius
    "pupil_x": (0.0, 0.02),  # the pupil's offset, in those radii
    "pupil_y": (0.0, 0.015),
    "face_x": (0.0, 0.15),  # the face's offset from the eyeball
    "face_y": (0.0, 0.04),
    "width": (0.0, 0.07),  # the logarithms of the face's stretch
    "opening": (0.0, 0.06),
    "defocus": (-0.6, 0.5),  # the variance of a blur, in pixels²
}


class Placement(nn.Module):
    """From paintings (N, 3, h, w) and their w to grey images of 640×480.

    A painting's three channels are the eyeball, the share of its light that passes the lids, and the skin's own light.
    """

    def __init__(self, w_size: int) -> None:
        super().__init__()
        self.affine = Dense(w_size, len(POSE))

    def forward(self, paintings: Tensor, w: Tensor) -> Tensor:
        poses = [self.pose(one) for one in w]
        return torch.stack([composed(placed(*pair), pair[1]) for pair in zip(paintings, poses, strict=True)])

    def pose(self, w: Tensor) -> SimpleNamespace:
        means, spreads = torch.tensor(list(POSE.values())).to(w).T
        return SimpleNamespace(**dict(zip(POSE, means + spreads * self.affine(w[None])[0], strict=True)))

    def attributes(self, w: Tensor) -> dict[str, Tensor]:
        """What the image of one w should measure, up to a constant."""
        pose = self.pose(w)
        radius, ratio = pose.size.exp(), pose.dilation.sigmoid()
        upper, lower = (CORNERS + pose.face_y.detach() + lid * pose.opening.exp() for lid in LIDS)
        return {
            "pupil_ratio": 100 * ratio,
            "pupil_radius": radius * ratio,
            "iris_radius": radius,
            "eyelid_opening": radius * (lower.clamp(max=1) - upper),
            "sharpness": -pose.defocus,
            "roll": pose.roll.rad2deg(),
        }


class PlacedGenerator(Generator):
    """A StyleGAN2 that paints an eye at rest, followed by a `Placement`."""

    def __init__(self, latents: Latents, shape: Shape | AliasFreeShape) -> None:
        super().__init__(latents, shape)
        self.placement = Placement(latents.w_size)

    def draw(self, styles: Tensor, noise: Sequence[Tensor] = ()) -> Tensor:
        return self.placement(super().draw(styles, noise), styles[:, 0])

    def expected(self, styles: Tensor) -> dict[str, Tensor]:
        return self.placement.attributes(styles[0])


def placed(painting: Tensor, pose: SimpleNamespace) -> Tensor:
    """A painting's three layers, from 0 to 1, as they lie in the frame at every `PITCH` pixels."""
    top, left = (round(side * BORDER) for side in painting.shape[1:])
    layers = (painting[:, top:-top, left:-left] + 1) / 2
    columns, rows = (torch.arange((PITCH - 1) / 2, side - 0.5, PITCH).to(layers) for side in (WIDTH, HEIGHT))
    right, down = (columns - pose.x) / pose.size.exp(), (rows[:, None] - pose.y) / pose.size.exp()
    x, y = right * pose.roll.cos() - down * pose.roll.sin(), right * pose.roll.sin() + down * pose.roll.cos()
    across, below = (x - pose.face_x) / pose.width.exp(), (y - pose.face_y - CORNERS) / pose.opening.exp()
    passed, skin = _read(layers[1:], across, CORNERS + below)
    skin = skin * smoothstep(5 * _length(across, CORNERS + below) - 2)  # there is none mid-eye, only ghosts of glints
    return torch.stack([_read(layers[:1], *_undilated(x, y, pose))[0], passed, skin])


def composed(layers: Tensor, pose: SimpleNamespace) -> Tensor:
    """The image (1, 480, 640) of placed layers, from −1 to 1."""
    eyeball, passed, skin = layers
    down, across = (_enlarging(side).to(layers) for side in (HEIGHT, WIDTH))
    return 2 * refocus(down @ (skin + passed * eyeball) @ across.T, pose.defocus)[None] - 1


@cache
@torch.inference_mode(False)
def _enlarging(side: int) -> Tensor:
    """Bicubic interpolation as a matrix, whose gradient is much quicker."""
    count = round(side / PITCH)
    return F.interpolate(torch.eye(count)[None, None], (side, count), mode="bicubic")[0, 0]


def _undilated(x: Tensor, y: Tensor, pose: SimpleNamespace) -> tuple[Tensor, Tensor]:
    """Where points of the eyeball lie when the pupil is at rest."""
    ratio, rest = pose.dilation.sigmoid(), REST_RATIO / 100
    inwards = ((1 - _length(x, y)) / (1 - ratio)).clamp(0, 1)
    x, y = x - inwards * pose.pupil_x, y - inwards * pose.pupil_y
    radius = _length(x, y)
    depth = STRIP_LAW.move(((radius - ratio) / (1 - ratio)).clamp(0, 1), 100 * ratio, REST_RATIO)
    factor = (rest * (radius / ratio).clamp(max=1) + (1 - rest) * depth) / radius.clamp(max=1)
    return x * factor, y * factor


def _read(layers: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The inverse of `painted_points`. Far out it squeezes more, so that no frame runs off the painting."""
    radius = _length(x, y).clamp(min=1)
    squeeze = (1 + radius.log()) / radius / (1 - 2 * BORDER)
    grid = torch.stack([x * squeeze / REACH[0], y * squeeze / REACH[1]], dim=-1)
    grid = grid - (excess := F.softshrink(grid, 0.85)) + 0.15 * torch.tanh(excess / 0.15)
    return F.grid_sample(layers[None], grid[None], "bicubic", "border", align_corners=False)[0]


def _length(x: Tensor, y: Tensor) -> Tensor:
    return (x * x + y * y + 1e-6).sqrt()


def painted_points(height: int, width: int) -> Tensor:
    """The place (2, height, width) that each pixel of a painting shows, in radii of the iris from its centre.

    Beyond the limbus a painting is squeezed, which spends its pixels on the iris.
    """
    steps = (reach * ((2 * torch.arange(n) + 1) / n - 1) for reach, n in zip(REACH, (width, height), strict=True))
    points = torch.stack(torch.meshgrid(*steps, indexing="xy"))
    painted = points.norm(dim=0).clamp(min=1)
    return points * (painted - 1).exp() / painted
