"""From the network's maps of one crop to ellipses and eyelid curves, differentiably."""

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.gaze import Glints, elongation_at, off_axis, refine_gaze
from limbal.analysis.network import CROP_SIZE, Channel
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import Ellipse, Eyelids, headings
from limbal.eye.layer import Layer, look_up
from limbal.eye.lids import smoothstep

RAYS = 64
# From benchmarks/recognition.py and benchmarks/gaze.py:
STIFFNESS = 3.0  # with which a limbus is held to the shape that its gaze gives
HIDDEN_WEIGHT = 0.1  # of a boundary's points that the network inferred, against those that it saw


def fit_segmentation(maps: Layer, regressed: Tensor, shape: tuple[int, int]) -> Segmentation:
    """`maps` are the probabilities of each `Channel` over a crop of an image of this `shape`."""
    corner, channels = torch.tensor([maps.left, maps.top]), maps.pixels

    def placed(ellipse: Ellipse) -> Ellipse:
        return Ellipse(corner + maps.pitch * ellipse.centre, maps.pitch * ellipse.stretch)

    opening = channels[Channel.BELOW_UPPER_LID] * channels[Channel.ABOVE_LOWER_LID]
    pupil, iris, gaze = _boundaries(channels, opening, regressed)
    confidence = min(_dice(channels[Channel.PUPIL], pupil), _dice(channels[Channel.IRIS], iris))
    covered = torch.maximum(channels[Channel.LASH], 1.3 - 2 * opening).clamp(max=1)  # what the curves miss of the lids
    clutter = Layer(torch.stack([covered, channels[Channel.GLINT]]), maps.left, maps.top, maps.pitch)
    return Segmentation(placed(pupil), placed(iris), _eyelids(maps, placed(iris)), clutter, gaze, shape, confidence)


def uprightness(maps: Tensor) -> float:
    """How much of a crop the lids cover from above and below. About 0.3, or near 0 if they come from the sides."""
    upper_less_lower = (maps[Channel.ABOVE_LOWER_LID] - maps[Channel.BELOW_UPPER_LID]).detach()
    return float(upper_less_lower.mean(1) @ torch.linspace(1, -1, CROP_SIZE)) / CROP_SIZE


def _boundaries(maps: Tensor, opening: Tensor, regressed: Tensor) -> tuple[Ellipse, Ellipse, Tensor]:
    """The pupil, the limbus and the gaze. Lids hide much of a limbus, so its shape follows from the gaze."""
    unhidden = opening * (1 - maps[Channel.LASH])
    margin, margin_weights = _edge(maps[Channel.PUPIL], unhidden * (1 - maps[Channel.GLINT]))
    limbus, limbus_weights = _edge(maps[Channel.IRIS], unhidden)
    pupil = Ellipse.fit(margin, margin_weights)
    free = Ellipse.fit(limbus, limbus_weights)
    x, y = (torch.arange(0.5, CROP_SIZE, 2) - free.centre[:, None]) / free.radius
    glints = Glints.of(F.avg_pool2d((2 * maps[Channel.GLINT] * opening - 0.6).relu()[None], 2)[0], x, y[:, None])
    gaze = refine_gaze(regressed, pupil, free, margin_weights.mean(), glints)
    elongation = elongation_at(gaze) * smoothstep((off_axis(gaze) - 8) / 10)
    return pupil, Ellipse.fit(limbus, limbus_weights, elongation, stiffness=STIFFNESS), gaze


def _edge(disc: Tensor, unhidden: Tensor) -> tuple[Tensor, Tensor]:
    """Points round a disc of probabilities, and weights that favour those seen over those that were inferred."""
    steps = torch.arange(CROP_SIZE, dtype=torch.float32)
    core = disc.square().square() + 1e-12
    centre = torch.stack([core.sum(0) @ steps, core.sum(1) @ steps]) / core.sum()
    rays = headings(RAYS)
    x, y = centre.view(2, 1, 1) + rays[..., None] * (steps[: CROP_SIZE // 2] + 0.5)
    along = look_up(disc, x, y, "bilinear")
    edge = centre[:, None] + rays * (1.1 * along - 0.05).clamp(0, 1).sum(1)
    seen = look_up(unhidden, edge[0, :, None], edge[1, :, None], "bilinear")[:, 0]
    return edge, (1 - HIDDEN_WEIGHT) * seen + HIDDEN_WEIGHT


def _dice(disc: Tensor, ellipse: Ellipse) -> float:
    """The Dice coefficient of a disc of probabilities and an ellipse, on every other pixel."""
    with torch.no_grad():
        steps = torch.arange(0, CROP_SIZE, 2)
        disc, filled = disc[::2, ::2], (0.5 - ellipse.distance(steps, steps[:, None])).clamp(0, 1)
        return float((2 * torch.minimum(disc, filled).sum() / (disc.sum() + filled.sum() + 1)).nan_to_num())


def _eyelids(maps: Layer, iris: Ellipse) -> Eyelids:
    """The two curves, from the length of each column that lies on the open side of each lid."""
    below, above = (1.1 * maps.pixels[Channel.BELOW_UPPER_LID : Channel.LASH] - 0.05).clamp(0, 1).sum(1)
    heights = maps.top + maps.pitch * (torch.stack([CROP_SIZE - below, above]) - 0.5)
    x = maps.left + maps.pitch * torch.arange(CROP_SIZE)
    over_iris = torch.sigmoid((1.05 - (x - iris.centre[0]).abs() / iris.stretch[0].norm()) / 0.05)
    return Eyelids.fit(iris.centre[0], x, heights, over_iris + 0.01)
