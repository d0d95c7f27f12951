"""Augmentation during training: a transform and a data set for PyTorch's `DataLoader`."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from limbal.analysis.examination import examine
from limbal.analysis.inputs import as_greys
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmenter import SegmenterLike
from limbal.analysis.segments import segment
from limbal.datasets.sources import check_counts
from limbal.datasets.variants import draw_variant
from limbal.datasets.variation import Values, Variation
from limbal.editing.choices import Turn, check_turn
from limbal.editing.editor import Editor
from limbal.editing.result import Edit
from limbal.errors import LimbalError, naming
from limbal.io.label_maps import LabelMap, checked_labels
from limbal.io.manifests import read_dataset


class RandomEdit:
    """A transform that gives an eye random attributes, with probability `p`. `vary` is as for `augment`.

    It takes a uint8 array (H, W), a Pillow image, or a tensor (H, W), (1, H, W) or (3, H, W) that is uint8 or from 0
    to 1, and returns the same kind, in grey. Given an integer map of labels too, it returns both, moved alike.
    An image that cannot be edited is returned as it is, with a warning.
    Chance comes from PyTorch's generator, which a `DataLoader` seeds anew for each worker and epoch.
    """

    def __init__(
        self,
        vary: Mapping[str, Values] | None = None,
        *,
        p: float = 1.0,
        turn: Turn = "camera",
        segmenter: SegmenterLike | None = None,
    ) -> None:
        if not 0 <= p <= 1:
            raise LimbalError(f"expected p from 0 to 1, got {p}")
        check_turn(turn)
        self.variation, self.p, self.turn, self.segmenter = Variation.of(vary), p, turn, segmenter

    def __repr__(self) -> str:
        return f"RandomEdit({self.variation.settings}, p={self.p}, turn={self.turn!r})"

    def __call__(
        self, image: Any, labels: Any = None, *, rng: Generator | None = None, name: object = "an image"
    ) -> Any:
        """The image, or with `labels` the two together. `rng` replaces PyTorch's generator; `name` is for a warning."""
        rng, greys = rng or np.random.default_rng(int(torch.randint(2**62, ()))), as_greys(image)
        values = labels.cpu().numpy() if isinstance(labels, Tensor) else labels
        values = None if values is None else checked_labels(values, greys.shape)
        result = self._edit(greys, values, rng, name) if rng.random() < self.p else None
        if result is None:
            return image if labels is None else (image, labels)
        edited = _like(image, result.image)
        return edited if result.labels is None else (edited, _labels_like(labels, result.labels))

    @torch.inference_mode(False)
    def _edit(self, greys: np.ndarray, labels: np.ndarray | None, rng: Generator, name: object) -> Edit | None:
        try:
            seen = examine(greys, self.segmenter)  # Its boundaries are carried, which spares a second segmentation.
            editor = Editor(seen, turn=self.turn, segmenter=self.segmenter)
            result = draw_variant(editor, self.variation, rng, int(rng.integers(self.variation.points)), labels).result
        except LimbalError as error:
            result = error
        if isinstance(result, LimbalError):
            logging.getLogger(__name__).warning("%s is left as it is: %s", name, result)
            return None
        return result


class AugmentedDataset(Dataset[tuple[Any, ...]]):
    """The images of a folder or a manifest, each newly edited whenever it is read, with the number of its identity.

    An item is a tensor (1, H, W) from 0 to 1, after `transform` if there is one. With a `seed`, an edit depends only
    on it, the epoch and the item, so any number of workers gives the same; call `set_epoch` before each epoch.

    With `labels`, an item is (image, labels, identity), and `transform` takes and gives the first two. They are int64
    (H, W): the manifest's `mask`, or else the four classes.
    """

    def __init__(
        self,
        data: str | Path,
        edit: RandomEdit | None = None,
        *,
        transform: Callable[..., Any] | None = None,
        labels: bool = False,
        seed: int | None = None,
        pattern: str | None = None,
    ) -> None:
        check_counts(seed or 0)
        self.entries, self.edit, self.transform = read_dataset(Path(data), pattern), edit or RandomEdit(), transform
        self.identities = sorted({entry.identity for entry in self.entries})
        numbers = {identity: number for number, identity in enumerate(self.identities)}
        self.targets, self.seed, self.labels = [numbers[entry.identity] for entry in self.entries], seed, labels
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # so that persistent workers see it change

    def set_epoch(self, epoch: int) -> None:
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        entry, transform = self.entries[index], self.transform
        rng = None if self.seed is None else np.random.default_rng([index % len(self), int(self._epoch), self.seed])
        image = to_tensor(entry.path)[None]
        if not self.labels:
            image = self.edit(image, rng=rng, name=entry.path)
            return transform(image) if transform else image, self.targets[index]
        with naming(entry.path):
            path = entry.mask or entry.classes
            own = (
                LabelMap.read(path, image.shape[1:]).values
                if path
                else segment(image, segmenter=self.edit.segmenter).classes
            )
        pair = self.edit(image, torch.from_numpy(own.astype(np.int64)), rng=rng, name=entry.path)
        return *(transform(*pair) if transform else pair), self.targets[index]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self._epoch.share_memory_()  # A plain copy has lost that.


def _labels_like(labels: Any, values: np.ndarray) -> Any:
    if isinstance(labels, Image.Image):
        picture = labels.copy()  # with its palette
        picture.paste(Image.frombytes(labels.mode, labels.size, Image.fromarray(values).tobytes()))
        return picture
    return (
        torch.from_numpy(values).to(labels).view_as(labels)
        if isinstance(labels, Tensor)
        else values.reshape(np.shape(labels))
    )


def _like(image: Any, greys: np.ndarray) -> Any:
    if isinstance(image, Image.Image):
        return Image.fromarray(greys).convert(image.mode)
    if isinstance(image, Tensor):
        pixels = torch.from_numpy(greys) if image.dtype == torch.uint8 else to_tensor(greys)
        return pixels.to(image).expand_as(image).contiguous()
    return greys
