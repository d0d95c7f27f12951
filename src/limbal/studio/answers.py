"""What the page is told about an eye, an edit of it and a comparison of two, ready for JSON."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from limbal.analysis.measurement import Measurement
from limbal.analysis.overlay import boundaries
from limbal.analysis.quality import Quality
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.strips import unwrap
from limbal.editing.relations import reach
from limbal.io.images import data_uri
from limbal.recognition.frontal import frontalize
from limbal.recognition.pictures import disagreement_picture, strip_picture
from limbal.studio.sources import Source

Answer = dict[str, Any]

STEPS = 10  # after which a slider gives up


def opened(source: Source) -> Answer:
    """The starting image, and the range of each slider."""
    editor = source.editor
    view = _view(editor.image, editor.start.found, editor.measured, source.note)
    return view | {"name": source.name, "notice": source.notice, "ranges": ranges(editor.measured)}


def ranges(start: Measurement) -> dict[str, tuple[int, int]]:
    """What an ordinary image can reach, in whole numbers that take in the starting values."""
    ends = reach(start) | {
        "sharpness": (start.sharpness / 4, min(max(2 * start.sharpness, 10), 90)),  # with room for a blurred start
        "roll": (-20, 20),
    }
    values = {name: round(getattr(start, name, 0)) for name in ends}
    return {
        name: (min(math.ceil(low), values[name]), max(math.floor(high), values[name]))
        for name, (low, high) in ends.items()
    }


def edited(source: Source, targets: Mapping[str, Any]) -> Answer:
    editor = source.editor
    result = editor.edit(**targets, max_steps=STEPS, explain=False)
    view = _view(result.image, result.found, result.measured, source.edit_note)
    return view | {"distance": result.identity_distance, "threshold": editor.recogniser.matcher.threshold()}


def compared(reference: Source, probe: Source) -> Answer:
    first, second, recogniser = reference.editor.template, probe.editor.template, reference.editor.recogniser
    frontal = frontalize(probe.editor.image)
    return asdict(recogniser.compare(first, second)) | {
        "threshold": recogniser.matcher.threshold(),
        "frontal": data_uri(frontal.image, probe.edit_note),
        "frontal_strip": data_uri(frontal.strip_picture),
        "disagreement": data_uri(disagreement_picture(first.features, second.features)),
    }


@torch.no_grad()
def _view(image: np.ndarray, found: Segmentation, measured: Measurement, note: str) -> Answer:
    pixels = to_tensor(image)
    strip, quality = unwrap(pixels, found), Quality.of(pixels, found)
    return {
        "image": data_uri(image, note),  # The picture on the page is also the file to download.
        "size": image.shape[::-1],
        "boundaries": {name: line.T.double().round(decimals=1).tolist() for name, line in boundaries(found).items()},
        "strip": data_uri(strip_picture(to_array(strip.pixels), strip.mask.numpy() < 0.5)),
        "measured": asdict(measured),
        "quality": asdict(quality),
        "failures": quality.failures,
    }
