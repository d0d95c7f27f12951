"""Unwrapping by Pix2Pix: a network turns the strip of an off-angle iris into its frontal one."""

from pathlib import Path

import torch
from torch import Tensor

from limbal.analysis.examination import Examination
from limbal.analysis.gaze import NEARLY_FRONTAL, off_axis
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.shapes import headings
from limbal.analysis.strips import ANGLES, Strip
from limbal.errors import FileError, LimbalError
from limbal.eye import optics
from limbal.io.digests import short_digest
from limbal.io.files import read_file
from limbal.io.weights import load_network, load_weights, shipped
from limbal.jobs.devices import run_network
from limbal.recognition.pix2pix import GREY, Architecture, Generator
from limbal.recognition.ray_tracing import Guess, traced_strips

SPAN = 7.0  # the standard deviations from black to white in a standardised strip


class Frontalizer:
    """An `Unwrapper`: the shipped generator, or `weights` from `limbal train frontalizer`."""

    def __init__(self, weights: str | Path | None = None) -> None:
        path = Path(weights or shipped("frontalizer"))
        _, settings = load_weights(path, "frontalizer")
        try:
            self.architecture = Architecture(**settings["architecture"])
        except (KeyError, TypeError) as error:
            raise FileError(f"{path}: the weights do not describe their generator") from error
        except LimbalError as error:
            raise FileError(f"{path}: {error}") from error
        self.generator = Generator(self.architecture).eval().requires_grad_(False)
        load_network(self.generator, path, "frontalizer")
        self.digest = short_digest(read_file(path))

    def __call__(self, image: Tensor, seen: Examination) -> list[Strip]:
        if off_axis(seen.found.gaze) < NEARLY_FRONTAL:
            return [seen.strip]
        return [self.convert(base_strip(image, seen, self.architecture.base), cues(seen.found))]

    def convert(self, strip: Strip, cues: Tensor) -> Strip:
        """The frontal version of a strip, at the same exposure."""
        strips = torch.stack([strip.pixels, strip.mask])[None]
        mean, span = exposure(strips)
        pixels, mask = run_network(self.generator, standardised(strips), cues[None])[0]
        return Strip((mean + span * (pixels - GREY)).clamp(0, 1)[0, 0], mask)


def base_strip(image: Tensor, seen: Examination, base: str) -> Strip:
    return seen.strip if base == "elliptical" else traced_strips(image, seen.found, [Guess()])[0]


def cues(found: Segmentation) -> Tensor:
    """The gaze, the pupil's offset and the shapes of both boundaries, for each column: (CUES, ANGLES), of about size 1.

    Each vector is split along and across the column's direction, so what is learnt at one gaze holds all round.
    """
    along = headings(ANGLES)
    across = torch.stack([-along[1], along[0]])
    gaze = torch.stack(list(optics.axis(*found.gaze)[:2]))[:, None]
    offset = torch.linalg.solve(found.iris.stretch, found.pupil.centre - found.iris.centre)[:, None]
    pupil = torch.linalg.solve(found.iris.stretch, found.pupil.stretch) @ along - 0.45 * along
    limbus = found.iris.stretch / found.iris.mean_radius @ along - along
    vectors = 2 * gaze, 8 * offset, 8 * pupil, 6 * limbus
    parts = [(vector * direction).sum(0) for vector in vectors for direction in (along, across)]
    return torch.stack([*parts, *((2 * gaze * vector).sum().expand(ANGLES) for vector in (gaze, 4 * offset))])


def exposure(strips: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the span (B, 1, 1, 1) of the visible greys of strips with their masks (B, 2, ROWS, ANGLES)."""
    pixels, mask = strips.split(1, dim=1)
    weights = mask / (mask.sum((2, 3), keepdim=True) + 1e-6)
    mean = (weights * pixels).sum((2, 3), keepdim=True)
    return mean, SPAN * (weights * (pixels - mean) ** 2).sum((2, 3), keepdim=True).sqrt() + 1e-4


def standardised(strips: Tensor) -> Tensor:
    """At one brightness and contrast, since an off-angle image cannot tell how its frontal mate was exposed."""
    mean, span = exposure(strips)
    return torch.cat([(GREY + (strips[:, :1] - mean) / span).clamp(0, 1), strips[:, 1:]], dim=1)
