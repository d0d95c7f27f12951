"""Finding each iris: a quick network runs on the whole frame and then on a crop, and a thorough one if it is unsure."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.analysis.fitting import fit_segmentation, uprightness
from limbal.analysis.network import CROP_REACH, CROP_SIZE, Channel, fold_batch_norm, load_cascade
from limbal.analysis.resampling import view
from limbal.analysis.segmentation import Segmentation
from limbal.errors import NoIrisError
from limbal.eye.layer import Layer
from limbal.io.digests import short_digest
from limbal.io.files import read_file
from limbal.io.weights import shipped
from limbal.jobs.devices import run_network

SEARCH_SIZES = (128, 256, 64, 512)  # of the frame's longer side, in the order tried
SMALLEST_RADIUS = 16.0  # pixels
MOST_CANDIDATES = 6  # at each size
OPENING_REACH = 3.6  # iris radii, from its centre to the far corner of a turned eye
SETTLED = 0.12  # iris radii, within which an iris sits in its crop as it did in training
UPRIGHT = 0.2  # the `uprightness` below which the eye may be on its side
# Confidences, from benchmarks/recognition.py: below the first a crop gets a second look, and the second is needed.
EASY, LEAST_CONFIDENCE = 0.96, 0.8
NARROW = 0.3  # of a crop's height: lids that leave less are closing
TRACKED = 0.87  # below this, a video's frame is searched afresh


class Circle(NamedTuple):
    x: float
    y: float
    radius: float

    @classmethod
    def round(cls, found: Segmentation) -> "Circle":
        x, y = found.iris.centre.tolist()
        return cls(x, y, found.iris.radius.item())


class _SidewaysError(NoIrisError):
    """It ends the search, since the eye has been found."""


class SegmenterLike(Protocol):
    """Any function from an image (H, W), a tensor from 0 to 1, to its `Segmentation`. It may raise `NoIrisError`."""

    def __call__(self, image: Tensor, /) -> Segmentation: ...


class Segmenter:
    """Trained networks and the fits that follow them: the shipped ones, or `weights` from `limbal train segmenter`."""

    def __init__(self, weights: str | Path | None = None) -> None:
        self.networks = load_cascade(path := Path(weights or shipped("segmenter")))
        fold_batch_norm(self.networks)
        self.digest = short_digest(read_file(path))
        self._quick, self._thorough = (list(self.networks.values())[index] for index in (0, -1))

    def __call__(self, image: Tensor) -> Segmentation:
        """Segment the one eye in an image (H, W), or raise `NoIrisError`."""
        first, *others = eyes = self.eyes(image)
        if others:
            places = " and ".join(f"({x:.0f}, {y:.0f})" for x, y, _ in map(Circle.round, eyes))
            count = "two" if len(eyes) == 2 else len(eyes)
            raise NoIrisError(f"the image shows {count} eyes, at {places}, and one is needed; crop it to either")
        return first

    def eyes(self, image: Tensor, sizes: Sequence[int] = SEARCH_SIZES) -> list[Segmentation]:
        """Segment every eye in an image (H, W), from its left to its right, or raise `NoIrisError` if there is none."""
        if min(image.shape) < 2 * SMALLEST_RADIUS:
            raise NoIrisError.because(f"the image is only {image.shape[1]}×{image.shape[0]} pixels")
        if float(image.detach().max() - image.detach().min()) < 0.02:
            raise NoIrisError.because("the image is blank")
        refusal, eyes = NoIrisError.because("the image shows no open eye"), list[Segmentation]()
        quick, *others = self.networks.values()
        searches = [(quick, size) for size in sizes]
        searches[1:1] = [(network, sizes[0]) for network in others]
        for network, size in searches:
            for guess in _candidates(network, image.detach(), size):
                try:
                    if _is_new(guess, eyes) and _is_new(Circle.round(found := self._segment(image, guess)), eyes):
                        eyes.append(found)
                except _SidewaysError:
                    raise
                except NoIrisError as error:
                    refusal = error
            if eyes:
                return sorted(eyes, key=Circle.round)
        raise refusal

    def at(self, image: Tensor, iris: Circle) -> Segmentation:
        """What the networks make of a crop round a known iris, however unsure they are."""
        return _look(self._thorough, image, iris, mirror=True)[0]

    def near(self, images: Sequence[Tensor], iris: Circle) -> list[Segmentation]:
        """An eye that was at this circle a moment ago, in as many of the next frames as it stays there.

        They share one pass of the quick network. If it has moved by the first of them, it is followed there.
        """
        network, crops, eyes = self._quick, [_crop(image, iris) for image in images], list[Segmentation]()
        logits, gazes = run_network(network, torch.stack([crop.pixels for crop in crops])[:, None])
        for image, crop, maps, gaze in zip(images, crops, logits.sigmoid(), gazes, strict=True):
            found = fit_segmentation(replace(crop, pixels=maps), gaze, (image.shape[0], image.shape[1]))
            has_moved = math.dist(circle := Circle.round(found), iris) > SETTLED * circle.radius
            if has_moved and not eyes and found.confidence > 0.6:
                found, _ = _settle(network, image, circle)
            elif has_moved:
                break
            if not (found.confidence > TRACKED and abs(found.iris.radius / iris.radius - 1) < 0.1):
                break
            eyes.append(found)
        return eyes

    def is_shut(self, image: Tensor, iris: Circle) -> bool:
        """Whether lids are seen to have closed over the middle of where an iris was."""
        if (crop := _crop(image, iris)).pixels.std() < 0.015 or crop.pixels.median() > 0.98:  # No lamps, or too many.
            return False
        logits, _ = run_network(self._quick, crop.pixels[None, None])
        below, above = logits[0, Channel.BELOW_UPPER_LID : Channel.LASH, :, 60:100].sigmoid()
        shows_lids = torch.maximum(below, above).mean() > 0.5
        return bool(shows_lids and (below * above).mean() < NARROW)

    def opening(self, image: Tensor, found: Segmentation) -> Layer:
        """The probability that each point round an eye lies between its lids, out to its corners."""
        x, y, radius = Circle.round(found)
        crop = view(image, x, y, 2 * OPENING_REACH * radius / CROP_SIZE, CROP_SIZE, CROP_SIZE)
        logits, _ = run_network(self._thorough, crop.pixels[None, None])
        opening = logits[0, Channel.BELOW_UPPER_LID : Channel.LASH].sigmoid().prod(0)
        return replace(crop, pixels=F.pad(opening[1:-1, 1:-1], (1, 1, 1, 1)))

    def _segment(self, image: Tensor, guess: Circle) -> Segmentation:
        found, maps = _settle(self._quick, image, guess)
        if found.confidence < EASY:
            found, maps = _settle(self._thorough, image, Circle.round(found) if found.confidence > 0.6 else guess, True)
        if found.confidence < LEAST_CONFIDENCE:
            raise NoIrisError.because("no clear pupil and limbus can be made out")
        if (radius := found.iris.radius.item()) < SMALLEST_RADIUS:
            raise NoIrisError.because(
                f"its radius is {radius:.0f} pixels, and at least {SMALLEST_RADIUS:.0f} are needed"
            )
        if (upright := uprightness(maps.pixels)) < UPRIGHT:
            x, y, _ = Circle.round(found)
            turned, maps = _look(self._thorough, image.T, Circle(y, x, radius), mirror=False)
            if turned.confidence > found.confidence and uprightness(maps.pixels) > max(0.8 * UPRIGHT, 1.5 * upright):
                raise _SidewaysError.because("the eye is on its side; turn the image")
        return found


@cache
def default_segmenter() -> Segmenter:
    return Segmenter()


def _candidates(network: nn.Module, image: Tensor, size: int) -> Iterator[Circle]:
    """What may be irises in the whole frame, seen at this size. The likeliest comes first."""
    height, width = image.shape
    pitch = max(height, width) / size
    rows, columns = (32 * math.ceil(side / pitch / 32 - 1e-6) for side in image.shape)
    frame = view(image, (width - 1) / 2, (height - 1) / 2, pitch, rows, columns)
    pupil, iris = run_network(network, frame.pixels[None, None])[0][0, :2].sigmoid().numpy()
    _, blobs = cv2.connectedComponents((iris > 0.3).astype(np.uint8))
    evidence = np.bincount(blobs.ravel(), pupil.ravel())[1:]
    for label in 1 + np.argsort(-evidence)[:MOST_CANDIDATES]:
        inside = iris * (blobs == label)
        blob = cv2.moments(np.clip(5 * inside / inside.max() - 2, 0, 1))
        if blob["m00"] > 40:
            spread = np.linalg.eigvalsh([[blob["mu20"], blob["mu11"]], [blob["mu11"], blob["mu02"]]])[1]
            x, y = frame.left + pitch * blob["m10"] / blob["m00"], frame.top + pitch * blob["m01"] / blob["m00"]
            yield Circle(x, y, 2 * pitch * math.sqrt(spread / blob["m00"]))


def _is_new(circle: Circle, eyes: list[Segmentation]) -> bool:
    """Whether it could be another eye beside these: apart from them, and of about their size."""
    return all(
        math.dist(circle[:2], other[:2]) > 2 * other.radius and 0.6 < circle.radius / other.radius < 1 / 0.6
        for other in map(Circle.round, eyes)
    )


def _settle(network: nn.Module, image: Tensor, guess: Circle, mirror: bool = False) -> tuple[Segmentation, Layer]:
    """Crop again until the iris sits in the crop as it did in training."""
    for _ in range(3):
        found, maps = _look(network, image, guess, mirror)
        circle = Circle.round(found)
        if not (found.confidence > 0.3 and 0.4 < circle.radius / guess.radius < 2):
            return replace(found, confidence=0.0), maps
        if math.dist(circle, guess) < SETTLED * circle.radius:
            break
        guess = circle
    return found, maps


def _crop(image: Tensor, iris: Circle) -> Layer:
    return view(image, iris.x, iris.y, 2 * CROP_REACH * iris.radius / CROP_SIZE, CROP_SIZE, CROP_SIZE)


def _look(network: nn.Module, image: Tensor, guess: Circle, mirror: bool) -> tuple[Segmentation, Layer]:
    """The fits and the maps of one crop. With `mirror`, they are averaged with those of its mirror image."""
    crop = _crop(image, guess)
    logits, gaze = run_network(network, crop.pixels[None, None])
    maps = logits.sigmoid()
    if mirror:
        logits, other = run_network(network, crop.pixels[None, None].flip(3))
        maps, gaze = (maps + logits.sigmoid().flip(3)) / 2, (gaze + other * torch.tensor([-1, 1])) / 2
    maps = replace(crop, pixels=maps[0])
    return fit_segmentation(maps, gaze[0], (image.shape[0], image.shape[1])), maps
