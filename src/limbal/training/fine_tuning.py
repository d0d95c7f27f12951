"""Fine-tuning the segmenter on a user's images and their masks of visible iris texture.

A mask does not say whether a lid, a lash or a glint hides a point, so it supervises the product of the six maps.
Simulated views, with all their labels, fill half of each batch and keep each map to its meaning.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from limbal.analysis.network import CROP_REACH, CROP_SIZE, Channel, channels_last, load_cascade
from limbal.analysis.resampling import to_tensor, view
from limbal.analysis.segmenter import SEARCH_SIZES, Segmenter
from limbal.analysis.shapes import Ellipse
from limbal.errors import FileError, LimbalError, NoIrisError
from limbal.io.digests import short_digest
from limbal.io.files import read_file
from limbal.io.images import read_image
from limbal.io.manifests import read_masks_manifest
from limbal.io.masks import IrisClass, iris_class_of, read_mask, visible_iris
from limbal.io.weights import shipped
from limbal.jobs.progress import tracked
from limbal.training.degradations import expose
from limbal.training.dice import Dice
from limbal.training.loop import Phase, Recipe
from limbal.training.segmenter import SegmenterRecipe, product_loss

RATE = 5e-4
CROP_SHARE = 0.7  # of the user's examples; the rest are whole frames
PUPIL_WEIGHT = 10  # A pupil has few pixels, and an eye is refused unless its map is clear.
HIDING = [Channel.PUPIL, Channel.LASH, Channel.GLINT]  # the maps that are 0 on iris texture; the others are 1


class FineTuningRecipe(Recipe):
    """Adapt `start`, or the shipped weights, to the images and masks in a CSV file with the columns `path,mask`."""

    kind = "segmenter"

    def __init__(
        self, manifest: Path, steps: int = 1000, batch_size: int = 16, seed: int = 0, start: Path | None = None
    ) -> None:
        if batch_size < 2:
            raise LimbalError(f"expected a batch size of 2 or more, half of it simulated, got {batch_size}")
        super().__init__(steps, batch_size, seed)
        self.manifest, self.start = manifest, start or shipped(self.kind)
        self.simulated = SegmenterRecipe(steps, batch_size // 2, seed)

    @cached_property
    def examples(self) -> list["Example"]:
        """Every pair, read and checked before the first step."""
        pairs, segmenter = read_masks_manifest(self.manifest), Segmenter(self.start)
        classes = iris_class_of(mask for _, mask in pairs)
        return [Example.of(image, mask, segmenter, classes) for image, mask in tracked(pairs, "Checking masks")]

    @property
    def settings(self) -> dict[str, Any]:
        data = b"".join(example.digest for example in self.examples)
        return super().settings | {"data": short_digest(data), "start": short_digest(read_file(self.start))}

    def phases(self) -> list[Phase]:
        self.simulated.device, self.simulated.networks = self.device, load_cascade(self.start)
        return [Phase(channels_last(self.simulated.networks), self.loss, RATE)]

    def migrated(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.simulated.migrated(tensors)

    def batch(self, step: int) -> list[Tensor]:
        rng = np.random.default_rng([self.seed, step, 2])
        chosen = rng.integers(len(self.examples), size=self.batch_size - self.simulated.batch_size)
        drawn = [self.examples[number].draw(rng) for number in chosen]
        return [*(torch.stack(column) for column in zip(*drawn, strict=True)), *self.simulated.batch(step)]

    def loss(self, images: Tensor, masks: Tensor, ones: Tensor, zeros: Tensor, *simulated: Tensor) -> Tensor:
        total, weights = images.new_zeros(()), (ones | zeros).float()
        weights[:, Channel.PUPIL] *= PUPIL_WEIGHT
        self.simulated.networks.eval()  # A few images of one sensor must not replace their statistics.
        for network in self.simulated.networks.values():
            logits, _ = network(images)
            certain = F.binary_cross_entropy_with_logits(logits, ones.float(), weights)
            total = total + 2 * mask_loss(logits, masks) + len(Channel) * certain
        return total + self.simulated.loss(*simulated)


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """The cross-entropy of iris · (1 − pupil) · below · above · (1 − lash) · (1 − glint) against masks (B, H, W)."""
    signs = logits.new_tensor([-1 if channel in HIDING else 1 for channel in Channel])
    return product_loss(signs[:, None, None] * logits, masks)


@dataclass(frozen=True, eq=False)
class Example:
    """One image and its mask. Their pixels are read again at each use, so a set of any size fits in memory."""

    image: Path
    mask: Path
    classes: IrisClass | None
    digest: bytes
    hull: np.ndarray  # (n, 2): the corners of the mask's convex hull
    iris: Ellipse
    hole: Ellipse  # the largest circle that fits in the mask's pupil

    @classmethod
    def of(cls, image_file: Path, mask_file: Path, segmenter: Segmenter, classes: IrisClass | None = None) -> "Example":
        image, mask = read_pair(image_file, mask_file, classes)
        _, pieces, sizes, _ = cv2.connectedComponentsWithStats(mask)
        areas = sizes[1:, cv2.CC_STAT_AREA]
        without_specks = np.isin(pieces, 1 + np.flatnonzero(areas > 0.05 * areas.max())).astype(np.uint8)
        hull = cv2.convexHull(cv2.findNonZero(without_specks))[:, 0]
        iris = _limbus(image, mask, hull, segmenter)
        digest = sha256(str(image.shape).encode() + image.tobytes() + mask.tobytes()).digest()
        return cls(image_file, mask_file, classes, digest, hull, iris, _hole(mask, hull, iris))

    def draw(self, rng: Generator) -> tuple[Tensor, ...]:
        """A crop or a whole frame, its mask, and where that mask proves each map to be 1 and to be 0."""
        image, mask = map(to_tensor, read_pair(self.image, self.mask, self.classes))
        height, width = image.shape
        if rng.random() < CROP_SHARE:
            centre, pitch, play = self.iris.centre.numpy(), 2 * CROP_REACH * float(self.iris.radius) / CROP_SIZE, 1
        else:
            centre, pitch, play = np.array([width, height]) / 2, max(height, width) / SEARCH_SIZES[0], 3
        pitch *= float(np.exp(rng.normal(0, 0.06 * play)))
        across, down = (centre + pitch * rng.normal(0, 3 * play, 2)).tolist()
        place = across, down, pitch, CROP_SIZE, CROP_SIZE
        seen = view(image, *place)
        pixels = expose(Dice(rng, 1), seen.pixels[None, None])[0, 0] if rng.random() < 0.3 else seen.pixels

        steps = pitch * torch.arange(CROP_SIZE)
        x, y = seen.left + steps, seen.top + steps[:, None]
        in_frame = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)
        ones, zeros = torch.zeros(2, len(Channel), CROP_SIZE, CROP_SIZE, dtype=torch.bool)
        within = _filled((self.hull - (seen.left, seen.top)) / pitch, (CROP_SIZE, CROP_SIZE))
        ones[[Channel.IRIS, Channel.BELOW_UPPER_LID, Channel.ABOVE_LOWER_LID]] = torch.from_numpy(within > 0)
        ones[Channel.PUPIL] = self.hole.distance(x, y) < -0.05 * self.iris.radius
        zeros[[Channel.PUPIL, Channel.IRIS]] = self.iris.distance(x, y) > 0.15 * self.iris.radius
        visible = view(255 * mask, *place).pixels * in_frame
        zeros[Channel.PUPIL] |= visible > 0.9
        columns = pixels[None], visible, ones, zeros
        return tuple(column.flip(-1) for column in columns) if rng.random() < 0.5 else columns


def read_pair(image_file: Path, mask_file: Path, classes: IrisClass | None = None) -> tuple[np.ndarray, np.ndarray]:
    """An image, and its mask as 0 and 1."""
    image, greys = read_image(image_file), read_mask(mask_file)
    if greys.shape != image.shape:
        got, expected = (f"{each.shape[1]}×{each.shape[0]}" for each in (greys, image))
        raise FileError(f"{mask_file}: the mask is {got} pixels, and its image {image_file} is {expected}")
    mask = visible_iris(greys, classes)
    if not mask.any():
        raise FileError(f"{mask_file}: the mask is empty; the visible iris must be white, or have its class")
    if mask[[0, 0, -1, -1], [0, -1, 0, -1]].all():
        raise FileError(f"{mask_file}: the mask is white in every corner; it must be white on the visible iris only")
    return image, mask.astype(np.uint8)


def _limbus(image: np.ndarray, mask: np.ndarray, hull: np.ndarray, segmenter: Segmenter) -> Ellipse:
    """The segmenter's, which knows the hidden part, if it agrees with the mask. Otherwise the circle round the mask."""
    with suppress(NoIrisError):
        found = segmenter(to_tensor(image))
        ours = (found.mask > 0.5).numpy()
        if (ours & mask).sum() > 0.7 * (ours | mask).sum():
            return found.iris
    (x, y), radius = cv2.minEnclosingCircle(hull)
    return Ellipse.circle(x, y, max(radius, 1.0))


def _hole(mask: np.ndarray, hull: np.ndarray, iris: Ellipse) -> Ellipse:
    depth = cv2.distanceTransform(_filled(hull, mask.shape) & ~mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    near_centre = _filled((iris.centre[:, None] + 0.3 * (iris.points(32) - iris.centre[:, None])).T.numpy(), mask.shape)
    _, radius, _, (x, y) = cv2.minMaxLoc(depth, near_centre)
    return Ellipse.circle(x, y, max(radius, 0.01))


def _filled(corners: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """1 within a convex polygon and 0 elsewhere."""
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), np.ascontiguousarray(corners.round(), np.int32), 1)
