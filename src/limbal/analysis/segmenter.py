"""Finding the iris: the network runs on the whole frame, then on a crop, and shapes are fitted to its maps."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.gaze import elongation_at, off_axis, refine_gaze
from limbal.analysis.network import CROP_REACH, CROP_SIZE, Channel, SegmenterNetwork, fold_batch_norm
from limbal.analysis.resampling import view
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import Ellipse, Eyelids, headings
from limbal.errors import NoIrisError
from limbal.eye.layer import Layer, look_up
from limbal.eye.lids import smoothstep
from limbal.io.digests import short_digest
from limbal.io.files import read_file
from limbal.io.weights import load_network, shipped
from limbal.jobs.batching import run_network

SEARCH_SIZES = (128, 256, 64, 512)  # of the frame's longer side, in the order tried
SMALLEST_RADIUS = 16.0  # pixels
LEAST_CERTAINTY = 0.8
RAYS = 64


class Segmenter:
    """A trained network and the fits that follow it. `weights` is a file from `limbal train segmenter`."""

    def __init__(self, weights: str | Path | None = None) -> None:
        self.network = SegmenterNetwork()
        load_network(self.network, path := Path(weights or shipped("segmenter")), "segmenter")
        fold_batch_norm(self.network)
        self.digest = short_digest(read_file(path))

    def __call__(self, image: Tensor) -> Segmentation:
        """Segment an image (H, W), or raise `NoIrisError`."""
        if min(image.shape) < 2 * SMALLEST_RADIUS:
            raise NoIrisError.because(f"the image is only {image.shape[1]}×{image.shape[0]} pixels")
        if float(image.detach().max() - image.detach().min()) < 0.02:
            raise NoIrisError.because("the image is blank")
        refusal = NoIrisError.because("the image shows no open eye")
        for guess in self._candidates(image.detach()):
            try:
                return self._settle(image, guess)
            except NoIrisError as error:
                refusal = error
        raise refusal

    def _candidates(self, image: Tensor) -> Iterator[tuple[float, float, float]]:
        """The centre and radius of the likeliest iris at each scale that shows one."""
        height, width = image.shape
        for size in SEARCH_SIZES:
            pitch = max(height, width) / size
            rows, columns = (32 * math.ceil(side / pitch / 32 - 1e-6) for side in image.shape)
            frame = view(image, (width - 1) / 2, (height - 1) / 2, pitch, rows, columns)
            pupil, iris = run_network(self.network, frame.pixels[None, None])[0][0, :2].sigmoid().numpy()
            _, blobs = cv2.connectedComponents((iris > 0.4).astype(np.uint8))
            best = np.bincount(blobs.ravel(), (pupil * (blobs > 0)).ravel()).argmax()
            blob = cv2.moments(np.minimum(5 * iris - 2, 1) * (blobs == best))
            if best and blob["m00"] > 40:
                spread = np.linalg.eigvalsh([[blob["mu20"], blob["mu11"]], [blob["mu11"], blob["mu02"]]])[1]
                x, y = frame.left + pitch * blob["m10"] / blob["m00"], frame.top + pitch * blob["m01"] / blob["m00"]
                yield x, y, 2 * pitch * math.sqrt(spread / blob["m00"])

    def _settle(self, image: Tensor, guess: tuple[float, float, float]) -> Segmentation:
        """Crop again until the iris sits in the crop as it did in training."""
        for _ in range(3):
            found, certainty = self._segment_crop(image, *guess)
            x, y, radius = *found.iris.centre.tolist(), found.iris.radius.item()
            if not (certainty > 0.3 and 0.4 < radius / guess[2] < 2):
                raise NoIrisError.because("the image shows no open eye")
            if math.hypot(x - guess[0], y - guess[1], radius - guess[2]) < 0.12 * radius:
                break
            guess = x, y, radius
        if certainty < LEAST_CERTAINTY:
            raise NoIrisError.because("no clear pupil and limbus can be made out")
        if radius < SMALLEST_RADIUS:
            raise NoIrisError.because(
                f"its radius is {radius:.0f} pixels, and at least {SMALLEST_RADIUS:.0f} are needed"
            )
        return found

    def _segment_crop(self, image: Tensor, x: float, y: float, radius: float) -> tuple[Segmentation, float]:
        """The boundaries in one crop, and how well the network's two discs agree with them, from 0 to 1."""
        crop = view(image, x, y, 2 * CROP_REACH * radius / CROP_SIZE, CROP_SIZE, CROP_SIZE)
        logits, regressed = run_network(self.network, crop.pixels[None, None])
        maps = logits[0].sigmoid()
        corner = torch.tensor([crop.left, crop.top])

        def placed(ellipse: Ellipse) -> Ellipse:
            return Ellipse(corner + crop.pitch * ellipse.centre, crop.pitch * ellipse.stretch)

        pupil, iris, gaze = _boundaries(maps, regressed[0])
        certainty = min(_overlap(maps[Channel.PUPIL], pupil), _overlap(maps[Channel.IRIS], iris))
        clutter = Layer(maps[Channel.LASH :], crop.left, crop.top, crop.pitch)
        eyelids = _eyelids(maps, crop, placed(iris))
        height, width = image.shape
        return Segmentation(placed(pupil), placed(iris), eyelids, clutter, gaze, (height, width)), certainty


@cache
def default_segmenter() -> Segmenter:
    return Segmenter()


def _boundaries(maps: Tensor, regressed: Tensor) -> tuple[Ellipse, Ellipse, Tensor]:
    """The pupil, the limbus and the gaze. Lids hide much of a limbus, so its shape follows from the gaze."""
    unhidden = maps[Channel.BELOW_UPPER_LID] * maps[Channel.ABOVE_LOWER_LID] * (1 - maps[Channel.LASH])
    margin, margin_weights = _edge(maps[Channel.PUPIL], unhidden * (1 - maps[Channel.GLINT]))
    limbus, limbus_weights = _edge(maps[Channel.IRIS], unhidden)
    pupil = Ellipse.fit(margin, margin_weights)
    gaze = refine_gaze(regressed, pupil, Ellipse.fit(limbus, limbus_weights), margin_weights.mean())
    elongation = elongation_at(gaze) * smoothstep((off_axis(gaze) - 8) / 10)
    return pupil, Ellipse.fit(limbus, limbus_weights, elongation, stiffness=3.0), gaze


def _edge(disc: Tensor, unhidden: Tensor) -> tuple[Tensor, Tensor]:
    """Points round a disc of probabilities, and weights that favour those seen over those that were inferred."""
    steps = torch.arange(CROP_SIZE, dtype=torch.float32)
    core = disc**4 + 1e-12
    centre = torch.stack([core.sum(0) @ steps, core.sum(1) @ steps]) / core.sum()
    rays = headings(RAYS)
    x, y = centre.view(2, 1, 1) + rays[..., None] * (steps[: CROP_SIZE // 2] + 0.5)
    along = look_up(disc, x, y, "bilinear")
    edge = centre[:, None] + rays * (1.1 * along - 0.05).clamp(0, 1).sum(1)
    return edge, 0.9 * look_up(unhidden, edge[0, :, None], edge[1, :, None], "bilinear")[:, 0] + 0.1


def _overlap(disc: Tensor, ellipse: Ellipse) -> float:
    """The Dice coefficient of a disc of probabilities and an ellipse, on every other pixel."""
    with torch.no_grad():
        steps = torch.arange(0, CROP_SIZE, 2)
        disc, filled = disc[::2, ::2], (0.5 - ellipse.distance(steps, steps[:, None])).clamp(0, 1)
        return float((2 * torch.minimum(disc, filled).sum() / (disc.sum() + filled.sum() + 1)).nan_to_num())


def _eyelids(maps: Tensor, crop: Layer, iris: Ellipse) -> Eyelids:
    """The two curves, from the length of each column that lies on the open side of each lid."""
    below, above = (1.1 * maps[Channel.BELOW_UPPER_LID : Channel.ABOVE_LOWER_LID + 1] - 0.05).clamp(0, 1).sum(1)
    heights = crop.top + crop.pitch * (torch.stack([CROP_SIZE - below, above]) - 0.5)
    x = crop.left + crop.pitch * torch.arange(CROP_SIZE)
    over_iris = torch.sigmoid((1.05 - (x - iris.centre[0]).abs() / iris.stretch[0].norm()) / 0.05)
    return Eyelids.fit(iris.centre[0], x, heights, over_iris + 0.01)
