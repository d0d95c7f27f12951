"""What an edit gives. All but the image is worked out when it is first asked for."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.attributes import MEASURES
from limbal.analysis.examination import Examination, examine
from limbal.analysis.measurement import Measurement
from limbal.analysis.overlay import mask_image
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segments import Segments, segment
from limbal.analysis.strips import unwrap
from limbal.editing.carrying import carried_labels, carried_segmentation
from limbal.editing.decoders import Decoder
from limbal.editing.origin import Origin
from limbal.editing.scene_decoder import SceneDecoder
from limbal.errors import NoIrisError
from limbal.eye.scene import Scene
from limbal.io.notebook import card

INVENTED = 128  # its grey in an edit's mask


@dataclass(frozen=True, eq=False)
class Edit:
    """An edited image, with what was done to it, what it measures and its labels."""

    image: np.ndarray  # uint8 (H, W)
    reached: Mapping[str, float]  # each target as met: a setting as it was applied, and the others as measured
    steps: int
    latent: Tensor = field(repr=False)
    decoder: Decoder = field(repr=False)
    origin: Origin = field(repr=False)
    _saved: Tensor = field(repr=False)  # `image` as it is read back
    _found: Segmentation | None = field(repr=False)  # if the solver has segmented that
    _labels: np.ndarray | None = field(repr=False)  # of the source

    @cached_property
    def applied(self) -> dict[str, float]:
        """The true change of each attribute, in its unit. It is empty for a decoder that cannot tell."""
        return self.decoder.applied(self.latent) if isinstance(self.decoder, SceneDecoder) else {}

    @cached_property
    @torch.no_grad()
    def examination(self) -> Examination:
        """That of `image`, as saved. If a scene's is too poor for the segmenter, it has the carried boundaries."""
        if not isinstance(self.decoder, SceneDecoder):
            return examine(self._saved, self._found or self.origin.segmenter)
        if not self.origin.is_marked:
            with suppress(NoIrisError):
                return examine(self._saved, self._found or self.origin.segmenter)
        return Examination(self._carried, unwrap(self._saved, self._carried), self._saved)

    @property
    def found(self) -> Segmentation:
        return self.examination.found

    @cached_property
    def measured(self) -> Measurement:
        """The attributes of `image`, as saved."""
        return Measurement.of(self.examination.original, self.found)

    @cached_property
    def identity_distance(self) -> float:
        """To the starting image, as `compare` gives it."""
        return self.origin.distance_to(self.examination)

    @cached_property
    def segments(self) -> Segments:
        """The source's classes, ellipses and lid curves, moved as its pixels were. Other decoders' are found anew."""
        if not isinstance(self.decoder, SceneDecoder):
            return segment(self.examination, segmenter=self.origin.segmenter)
        return Segments.of(self._carried, self._carry(self.origin.classes))

    @property
    def classes(self) -> np.ndarray:
        """uint8 (H, W): 0 other, 1 sclera, 2 iris, 3 pupil."""
        return self.segments.classes

    @cached_property
    def labels(self) -> np.ndarray | None:
        """The `labels` that `edit` was given, moved as their pixels were."""
        return None if self._labels is None else self._carry(self._labels)

    @cached_property
    @torch.no_grad()
    def invented(self) -> np.ndarray:
        """bool (H, W): where the edit uncovered something and had to fill it in."""
        filled = self.decoder.invented(self.latent)
        return np.zeros(self.image.shape, bool) if filled is None else filled.numpy()

    @cached_property
    @torch.no_grad()
    def mask(self) -> np.ndarray:
        """255 on the visible iris, 128 wherever something was invented, and 0 elsewhere."""
        return np.where(self.invented, np.uint8(INVENTED), mask_image(self.found))

    @cached_property
    @torch.no_grad()
    def _carried(self) -> Segmentation:
        return carried_segmentation(self.origin.start.found, *self._scenes)

    def _carry(self, labels: np.ndarray) -> np.ndarray:
        return carried_labels(labels, self.origin.classes, *self._scenes)

    @property
    def _scenes(self) -> tuple[Scene, Scene]:
        assert isinstance(self.decoder, SceneDecoder)
        return self.decoder.origin, self.decoder.scene_at(self.latent)

    def _repr_html_(self) -> str:
        figures = {name: getattr(self.measured, name) for name in MEASURES} | dict(self.reached)
        return card("Edit", {"Edited": self.image}, figures | {"identity_distance": self.identity_distance})
