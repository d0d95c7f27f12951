"""The forms in which an image can be given: a path, an array, a Pillow image or a tensor."""

from contextlib import AbstractContextManager, nullcontext
from io import BytesIO
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from limbal.errors import LimbalError, naming
from limbal.io.images import read_image
from limbal.io.pixels import as_image, decode

FilePath = str | PathLike
ImageLike = FilePath | np.ndarray | Image.Image | Tensor


def as_greys(image: ImageLike) -> np.ndarray:
    """Any image as a uint8 array (H, W). A tensor is (H, W), (1, H, W) or (3, H, W), and uint8 or from 0 to 1."""
    if isinstance(image, FilePath):
        return read_image(Path(image))
    if isinstance(image, Image.Image):  # read as its file would be, whatever its mode and depth
        ImageOps.exif_transpose(image).save(stream := BytesIO(), "TIFF", compression="raw")
        return decode(stream, Path("the image"))[0]
    if not isinstance(image, Tensor):
        return as_image(image)
    pixels = image.detach().cpu().float() * (1 if image.dtype == torch.uint8 else 255)
    if image.ndim < 2 or image.shape[:-2] not in ((), (1,), (3,)) or not ((pixels >= 0) & (pixels <= 255)).all():
        raise LimbalError(
            f"expected one image as a tensor (H, W), (1, H, W) or (3, H, W), uint8 or from 0 to 1, "
            f"got {image.dtype} of shape {tuple(image.shape)}; call Limbal before normalising or batching"
        )
    return as_image(pixels.reshape(-1, *image.shape[-2:]).mean(0).round().byte().numpy())


def naming_file(source: object) -> AbstractContextManager[None]:
    """Start the message of any error with the source's path, if it is one."""
    return naming(source) if isinstance(source, FilePath) else nullcontext()
