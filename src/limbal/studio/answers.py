"""What the page is told about an eye, an edit of it and a comparison of two, ready for JSON."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from limbal.analysis.measurement import Measurement
from limbal.analysis.overlay import boundaries
from limbal.analysis.quality import Quality
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.strips import unwrap
from limbal.editing.attributes import ATTRIBUTES, reach
from limbal.errors import LimbalError
from limbal.io.images import data_uri
from limbal.recognition.frontal import frontalize
from limbal.recognition.pictures import disagreement_picture, strip_picture
from limbal.studio.sources import Source

Answer = dict[str, Any]

STEPS = 10  # after which a slider gives up


def sliders() -> list[tuple[str, str, str, float]]:
    """Each attribute's name, label, unit and step."""
    labels = {name: name.replace("_", " ").capitalize() for name in ATTRIBUTES}
    labels |= {"gaze": "Gaze, to the right", "gaze_vertical": "Gaze, upwards"}
    units = {name: each.unit if each.unit in ("", "°", "%") else f" {each.unit}" for name, each in ATTRIBUTES.items()}
    return [(name, labels[name], unit, 1 / _per_unit(name)) for name, unit in units.items()]


def _per_unit(name: str) -> int:
    return 10 if ATTRIBUTES[name].limits[1] < 10 else 1


def opened(source: Source) -> Answer:
    """The starting image, the range of each slider, and why any does not apply."""
    editor = source.editor
    view = _view(editor.image, editor.start.found, editor.measured, source.note)
    about = {"name": source.name, "notice": source.notice, "unavailable": source.unavailable}
    return view | about | {"ranges": ranges(editor.measured, editor.measured, {})}


def ranges(start: Measurement, now: Measurement, targets: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    """What an ordinary image can reach beside the other targets, in whole steps that take in each slider's value."""
    radius = targets.get("iris_radius", start.iris_radius)
    # What the other targets make of each attribute, without its own.
    opening = start.eyelid_opening * radius / start.iris_radius if "eyelid_opening" in targets else now.eyelid_opening
    sharpness = start.sharpness if "sharpness" in targets else now.sharpness
    ends = reach(replace(start, iris_radius=radius, eyelid_opening=opening)) | {
        "iris_radius": reach(start)["iris_radius"],
        "sharpness": (sharpness / 4, min(max(2 * sharpness, 10), 90)),  # with room for a blurred start
        "roll": (-20, 20),
    }
    whole = {}
    for name, (low, high) in ends.items():
        value, steps = targets.get(name, getattr(now, name, 0)), _per_unit(name)
        low, high, value = math.ceil(low * steps), math.floor(high * steps), round(value * steps)
        whole[name] = min(low, value) / steps, max(high, value) / steps
    return whole


def edited(source: Source, targets: Mapping[str, Any]) -> Answer:
    editor = source.editor
    if reason := next((source.unavailable[name] for name in targets if name in source.unavailable), None):
        raise LimbalError(reason)
    result = editor.edit(**targets, max_steps=STEPS, explain=False)
    is_changed = not np.array_equal(result.image, editor.image)
    return _view(result.image, result.found, result.measured, source.edit_note if is_changed else source.note) | {
        "changed": is_changed,
        "ranges": ranges(editor.measured, result.measured, targets),
        "distance": result.identity_distance,
        "threshold": editor.recogniser.matcher.threshold(),
    }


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
        "quality": quality.metrics,
        "failures": {name: str(quality.limits[name]) for name in quality.failures},  # with the limit that each misses
    }
