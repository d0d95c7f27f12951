"""The figures that describe one image."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

import torch
from torch import Tensor

from limbal.analysis.attributes import MEASURES
from limbal.analysis.examination import Eye, examine, examine_each
from limbal.analysis.overlay import mask_image, overlay
from limbal.analysis.quality import RECOMMENDED, Limits, Quality
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import Segmenter, SegmenterLike
from limbal.errors import naming
from limbal.io.files import write_file
from limbal.io.images import read_image, write_image
from limbal.io.notebook import Bar, card
from limbal.io.notes import EDITED
from limbal.io.pixels import encode


@dataclass(frozen=True)
class Measurement:
    """Lengths are pixels of the image, and angles are degrees."""

    pupil_radius: float
    iris_radius: float
    pupil_ratio: float
    sharpness: float
    eyelid_opening: float
    gaze: float
    gaze_vertical: float
    pupil_x: float
    pupil_y: float
    iris_x: float
    iris_y: float

    @staticmethod
    @torch.no_grad()
    def of(image: Tensor, found: Segmentation) -> "Measurement":
        attributes = [float(attribute(image, found)) for attribute in MEASURES.values()]
        return Measurement(*attributes, *found.pupil.centre.tolist(), *found.iris.centre.tolist())


@dataclass(frozen=True)
class Assessment(Measurement):
    """A measurement, with the image's ISO/IEC 29794-6 quality."""

    quality: Quality

    def record(self) -> dict[str, object]:
        """The figures by their names in `COLUMNS`."""
        figures = (getattr(self, each.name) for each in fields(Measurement))
        values = *figures, *self.quality.metrics.values(), self.quality.passed, self.quality.failures
        return dict(zip(COLUMNS, values, strict=True))

    def _repr_html_(self) -> str:
        figures, failures = {each.name: getattr(self, each.name) for each in fields(Measurement)}, self.quality.failures
        full = {"grey_scale_use": 8, "defocus": 10, "iris_radius": max(200, self.iris_radius)}
        quality = self.quality.metrics
        bars = {name: Bar(value, full.get(name, 100), name not in failures) for name, value in quality.items()}
        verdict = f"fails on {', '.join(failures).replace('_', ' ')}" if failures else "passes"
        cards = card("Measured", {}, figures) + card(f"ISO quality: {verdict}", {}, bars)
        return f'<div style="display:flex;flex-wrap:wrap;gap:32px">{cards}</div>'


QUALITY_COLUMNS = {name: f"iso_{name}" for name in RECOMMENDED} | {"defocus": "defocus", "score": "quality_score"}
COLUMNS = (*(f.name for f in fields(Measurement)), *QUALITY_COLUMNS.values(), "passed", "failures")


def measure(image: Eye, *, segmenter: SegmenterLike | None = None, limits: Limits | None = None) -> Assessment:
    """Measure the eye in an image and its ISO/IEC 29794-6 quality, or raise `NoIrisError`.

    Args:
        image: A path, a uint8 array (H, W), a Pillow image, a tensor or an `Examination`.
        segmenter: Another than the shipped one.
        limits: In place of some recommended values: a metric's least, or its least and greatest.

    >>> import limbal
    >>> measured = limbal.measure(limbal.render(limbal.sample(7, gaze=40)))
    >>> round(measured.gaze, -1), measured.pupil_radius < measured.iris_radius
    (40.0, True)
    """
    seen = examine(image, segmenter)
    return _assess(seen.original, seen.found, limits)


@dataclass(frozen=True)
class MeasuringJob:
    """An image file to measure, and where to write its overlay and its mask as PNG, if anywhere."""

    path: Path
    overlay: Path | None = None
    mask: Path | None = None

    def run(
        self, segmenter: Segmenter | None = None, force: bool = False, limits: Limits | None = None
    ) -> list[Assessment]:
        """An assessment of each eye, from the image's left to its right."""
        pixels = to_tensor(image := read_image(self.path))
        with naming(self.path):
            eyes = [seen.found for seen in examine_each(pixels, segmenter)]
        if self.overlay:
            write_file(self.overlay, encode(overlay(image, *eyes), "PNG", f"Overlay. {EDITED}"), force=force)
        if self.mask:
            write_image(self.mask, mask_image(*eyes), note=f"Mask. {EDITED}", force=force)
        return [_assess(pixels, found, limits) for found in eyes]


def _assess(image: Tensor, found: Segmentation, limits: Limits | None) -> Assessment:
    return Assessment(**asdict(Measurement.of(image, found)), quality=Quality.of(image, found, limits))
