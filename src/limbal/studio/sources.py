"""The eyes that the page has open: uploaded or generated, and kept in memory only."""

import math
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import torch

from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmenter import default_segmenter
from limbal.editing.decoders import Decoder
from limbal.editing.editor import Editor
from limbal.editing.scene_decoder import SceneDecoder
from limbal.editing.stylegan.decoder import StyleGANDecoder
from limbal.errors import LimbalError, naming
from limbal.eye.sampling import sample
from limbal.io.images import decode_representations
from limbal.io.notes import edited_note, synthetic_note

WIDTH, HEIGHT = 640, 480  # an image of more pixels than this would make the sliders slow
AMPLE_RADIUS = 110.0  # pixels; an iris is not shrunk below this
MOST_OPEN = 12
DECODERS = {"eye": "Eye model", "stylegan": "StyleGAN"}  # of seeds, with their labels
NO_CONTROL = "The StyleGAN has no control of this"


class ExpiredError(LimbalError):
    """A source has left the shelf. The page answers by opening it again."""


@dataclass(frozen=True)
class Source:
    name: str
    editor: Editor
    note: str  # for the metadata of the starting image
    edit_note: str  # and of an edit of it
    notice: str = ""  # for the user
    unavailable: Mapping[str, str] = field(default_factory=dict)  # the targets that do not apply, each with the reason


class Shelf:
    """The sources that were used last, under keys that nobody else on this computer can guess."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def add(self, source: Source) -> str:
        if len(self._sources) >= MOST_OPEN:
            del self._sources[next(iter(self._sources))]
        self._sources[key := secrets.token_urlsafe()] = source
        return key

    def __getitem__(self, key: str) -> Source:
        if key not in self._sources:
            raise ExpiredError("the studio no longer holds that image; open it again")
        self._sources[key] = self._sources.pop(key)
        return self._sources[key]


def generated(decoder: str, seed: int, capture: int = 0, gaze: float = 0.0) -> Source:
    """The eye of a seed. There is no quality gate, since the page shows the quality."""
    if decoder not in DECODERS:
        raise LimbalError(f"expected the decoder {' or '.join(DECODERS)}, got {decoder!r}")
    with naming(f"seed {seed}"):
        made: Decoder = SceneDecoder(sample(seed, capture, gaze)) if decoder == "eye" else StyleGANDecoder(seed=seed)
        note = synthetic_note(seed)
        name = f"seed {seed}, another capture" if capture else f"seed {seed}"
        return Source(
            name, Editor(made, gate=False), note, note, unavailable=dict.fromkeys(sorted(made.fixed), NO_CONTROL)
        )


def uploaded(name: str, data: bytes) -> Source:
    """The eye in a file's bytes. `name` is only a label."""
    first, *others = decode_representations(BytesIO(data), Path(name))
    with naming(name):
        copy = working_copy(first.image)
        editor = Editor(copy)
    notices = [f"This is the first of the record's {1 + len(others)} images."] if others else []
    if copy is not first.image:
        sizes = (f"{each.shape[1]}×{each.shape[0]}" for each in (first.image, copy))
        notices += ["Reduced from {} to {} for speed. The figures and the download are of this copy.".format(*sizes)]
    return Source(name, editor, first.note, edited_note(first.note), " ".join(notices))


@torch.no_grad()
def working_copy(image: np.ndarray) -> np.ndarray:
    """A large image made small: shrunk as far as its iris can spare the detail, and then cropped round the iris."""
    if image.size <= WIDTH * HEIGHT:
        return image
    iris = default_segmenter()(to_tensor(image)).iris
    scale = math.sqrt(WIDTH * HEIGHT / image.size)
    crop = scale * float(iris.radius) < AMPLE_RADIUS
    scale = min(1.0, AMPLE_RADIUS / float(iris.radius)) if crop else scale
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if not crop:
        return image
    left, top = (
        max(0, min(round(scale * middle - side / 2), whole - side))
        for middle, side, whole in zip(iris.centre.tolist(), (WIDTH, HEIGHT), image.shape[::-1], strict=True)
    )
    return image[top : top + HEIGHT, left : left + WIDTH].copy()
