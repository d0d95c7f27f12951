"""Users' own label maps, which go through an edit and come out as the same kind of picture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from limbal.errors import FileError, LimbalError
from limbal.io.files import file_errors
from limbal.io.masks import read_mask
from limbal.io.pixels import encode


def checked_labels(labels: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """A copy (H, W) of a map of integers for an image of this shape. It may be given as (1, H, W)."""
    if (values := np.array(labels)).shape not in (shape, (1, *shape)) or values.dtype.kind not in "biu":
        got = f"{values.dtype} of shape {values.shape}"
        raise LimbalError(f"expected labels as integers in the image's shape {shape}, got {got}")
    return values.reshape(shape)


@dataclass(frozen=True, eq=False)
class LabelMap:
    values: np.ndarray  # integers (H, W): greys, a palette's indices, or the bytes of RGBA colours
    mode: str = "L"  # Pillow's
    palette: list[int] | None = None

    @classmethod
    def read(cls, path: Path, shape: tuple[int, ...]) -> "LabelMap":
        """A picture in any mode, or a NumPy file, for an image of this shape."""
        if (greys := read_mask(path)).shape != shape:
            sizes = (f"{width}×{height}" for height, width in (greys.shape, shape))
            raise FileError("{}: the mask is {}, and its image is {}".format(path, *sizes))
        if path.suffix.lower() not in Image.registered_extensions():
            return cls(greys)
        with file_errors(path, "read"), Image.open(path) as stored:
            picture = ImageOps.exif_transpose(stored)
        if len(picture.getbands()) > 1:
            return cls(np.array(picture.convert("RGBA")).view(np.int32)[..., 0], picture.mode)
        values = np.array(picture) if picture.mode in ("1", "L", "P") else np.array(picture).astype(np.int64)
        if values.min() < 0 or values.max() > 65_535:
            raise FileError(f"{path}: expected labels from 0 to 65,535, got {values.min()} to {values.max()}")
        return cls(values.astype(np.uint16) if values.itemsize > 1 else values, picture.mode, picture.getpalette())

    def png(self, values: np.ndarray, note: str) -> bytes:
        """Other values of the same kind, as a file."""
        if values.dtype == np.int32:
            picture = Image.fromarray(values[..., None].view(np.uint8)).convert("RGBA" if "A" in self.mode else "RGB")
        else:
            picture = Image.fromarray(values)
        if self.palette:
            picture.putpalette(self.palette)
        return encode(picture, "PNG", note)
