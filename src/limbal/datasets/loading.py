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

from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmenter import Segmenter
from limbal.datasets.sources import check_counts
from limbal.datasets.variants import draw_variant
from limbal.datasets.variation import Values, Variation
from limbal.editing.choices import Turn, check_turn
from limbal.editing.editor import Editor
from limbal.errors import LimbalError
from limbal.io.images import as_image, read_image
from limbal.io.manifests import read_dataset


class RandomEdit:
    """A transform that gives an eye random attributes, with probability `p`. `vary` is as for `augment`.

    It takes a uint8 array (H, W), a Pillow image, or a tensor (H, W), (1, H, W) or (3, H, W) that is uint8 or from 0
    to 1, and returns the same kind, in grey. An image that cannot be edited is returned as it is, with a warning.
    Chance comes from PyTorch's generator, which a `DataLoader` seeds anew for each worker and epoch.
    """

    def __init__(
        self,
        vary: Mapping[str, Values] | None = None,
        *,
        p: float = 1.0,
        turn: Turn = "camera",
        segmenter: Segmenter | None = None,
    ) -> None:
        if not 0 <= p <= 1:
            raise LimbalError(f"expected p from 0 to 1, got {p}")
        check_turn(turn)
        self.variation, self.p, self.turn, self.segmenter = Variation.of(vary), p, turn, segmenter

    def __repr__(self) -> str:
        return f"RandomEdit({self.variation.settings}, p={self.p}, turn={self.turn!r})"

    def __call__(self, image: Any, rng: Generator | None = None, name: object = "an image") -> Any:
        """`rng` takes the place of PyTorch's generator, and `name` is for the warning."""
        rng, greys = rng or np.random.default_rng(int(torch.randint(2**62, ()))), _greys(image)
        if rng.random() >= self.p:
            return image
        try:
            with torch.inference_mode(False):
                editor = Editor(greys, turn=self.turn, segmenter=self.segmenter)
                result = draw_variant(editor, self.variation, rng, int(rng.integers(self.variation.points))).result
        except LimbalError as error:
            result = error
        if isinstance(result, LimbalError):
            logging.getLogger(__name__).warning("%s is left as it is: %s", name, result)
            return image
        return _like(image, result.image)


class AugmentedDataset(Dataset[tuple[Any, int]]):
    """The images of a folder or a manifest, each newly edited whenever it is read, with the number of its identity.

    An item is a tensor (1, H, W) from 0 to 1, after `transform` if there is one. With a `seed`, an edit depends only
    on it, the epoch and the item, so any number of workers gives the same; call `set_epoch` before each epoch.
    """

    def __init__(
        self,
        data: str | Path,
        edit: RandomEdit | None = None,
        *,
        transform: Callable[[Tensor], Any] | None = None,
        seed: int | None = None,
        pattern: str | None = None,
    ) -> None:
        check_counts(seed or 0)
        self.entries, self.edit, self.transform = read_dataset(Path(data), pattern), edit or RandomEdit(), transform
        self.identities = sorted({entry.identity for entry in self.entries})
        numbers = {identity: number for number, identity in enumerate(self.identities)}
        self.targets, self.seed = [numbers[entry.identity] for entry in self.entries], seed
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # so that persistent workers see it change

    def set_epoch(self, epoch: int) -> None:
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path = self.entries[index].path
        rng = None if self.seed is None else np.random.default_rng([index % len(self), int(self._epoch), self.seed])
        image = to_tensor(self.edit(read_image(path), rng, path))[None]
        return self.transform(image) if self.transform else image, self.targets[index]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self._epoch.share_memory_()  # A plain copy has lost that.


def _greys(image: Any) -> np.ndarray:
    if isinstance(image, Image.Image):
        if image.mode not in ("L", "RGB"):
            raise LimbalError(f"expected a Pillow image in the mode L or RGB, got {image.mode}")
        return np.array(image.convert("L"))
    if not isinstance(image, Tensor):
        return as_image(image)
    pixels = image.detach().cpu().float() / (255 if image.dtype == torch.uint8 else 1)
    if image.ndim < 2 or image.shape[:-2] not in ((), (1,), (3,)) or not ((pixels >= 0) & (pixels <= 1)).all():
        raise LimbalError(
            f"expected one image as a tensor (H, W), (1, H, W) or (3, H, W), uint8 or from 0 to 1, "
            f"got {image.dtype} of shape {tuple(image.shape)}; edit before normalising or batching"
        )
    return to_array(pixels.reshape(-1, *image.shape[-2:]).mean(0))


def _like(image: Any, greys: np.ndarray) -> Any:
    if isinstance(image, Image.Image):
        return Image.fromarray(greys).convert(image.mode)
    if isinstance(image, Tensor):
        pixels = torch.from_numpy(greys) if image.dtype == torch.uint8 else to_tensor(greys)
        return pixels.to(image).expand_as(image).contiguous()
    return greys
