"""One image of an ISO/IEC 19794-6 record with its fields, and how each of the four types is made."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limbal.errors import LimbalError
from limbal.io.pixels import as_image

SCLERA_GREY = 200
LID_GREY = 128
BINOMIAL = np.array([1, 6, 15, 20, 15, 6, 1]) / 64  # the blur of a mask's edge, as measured on a record of MOSIP's
UNKNOWN = 0xFFFF


class ImageType(IntEnum):
    UNCROPPED = 1
    VGA = 2
    CROPPED = 3
    MASKED = 7


class ImageFormat(IntEnum):
    RAW = 2
    JPEG2000 = 10
    PNG = 14


class Compression(IntEnum):
    """An image's compression history: the worst that its pixels have been through."""

    UNDEFINED = 0
    LOSSLESS = 1
    LOSSY = 2


class Orientation(IntEnum):
    UNDEFINED = 0
    BASE = 1
    FLIPPED = 2


class Quality(NamedTuple):
    """A score from 0 to 100, and the registered numbers of the algorithm that gave it."""

    score: int
    vendor: int = 0
    algorithm: int = 0


class CaptureTime(NamedTuple):
    """A part that is unknown has all its bits set."""

    year: int = UNKNOWN
    month: int = 0xFF
    day: int = 0xFF
    hour: int = 0xFF
    minute: int = 0xFF
    second: int = 0xFF
    millisecond: int = UNKNOWN


class Device(NamedTuple):
    """Registered numbers, 0 for unknown."""

    technology: int = 0
    vendor: int = 0
    model: int = 0


@dataclass(frozen=True, eq=False)
class Representation:
    """One image of a record. `eye` is "L", "R" or "". Pairs are (least, greatest) in pixels, 0 for unknown.

    `image` and its centre are upright, whichever `orientation` the record stores them in.
    """

    image: NDArray[np.uint8]
    eye: str = ""
    image_type: ImageType = ImageType.UNCROPPED
    image_format: ImageFormat = ImageFormat.PNG
    qualities: tuple[Quality, ...] = ()
    centre_x: tuple[int, int] = (0, 0)
    centre_y: tuple[int, int] = (0, 0)
    diameter: tuple[int, int] = (0, 0)
    note: str = ""  # that the image is synthetic or edited
    compression: Compression = Compression.LOSSLESS
    captured: CaptureTime = CaptureTime()
    device: Device = Device()
    orientation: tuple[Orientation, Orientation] = (Orientation.UNDEFINED, Orientation.UNDEFINED)  # horizontal first
    range: int = 0  # from the camera, in the record's own code, like the roll
    roll: tuple[int, int] = (UNKNOWN, UNKNOWN)  # and its uncertainty
    encoded: bytes = field(default=b"", repr=False)  # written in place of a new encoding while it still holds `image`

    def flipped(self) -> "Representation":
        """From the record's orientation to upright, or back."""
        image, x, y = self.image, self.centre_x, self.centre_y
        if self.orientation[0] == Orientation.FLIPPED:
            image, x = image[:, ::-1], _mirrored(x, image.shape[1])
        if self.orientation[1] == Orientation.FLIPPED:
            image, y = image[::-1], _mirrored(y, image.shape[0])
        return replace(self, image=as_image(image), centre_x=x, centre_y=y)


def represent(
    image: NDArray[np.uint8],
    *,
    eye: str = "",
    image_type: int = ImageType.UNCROPPED,
    image_format: int = ImageFormat.PNG,
    centre: tuple[float, float] | None = None,
    radius: float | None = None,
    sclera: NDArray[np.bool_] | None = None,
    lids: NDArray[np.bool_] | None = None,
) -> Representation:
    """Make a representation of any type from a whole image.

    Types 3 and 7 need the iris `centre` (x, y) and `radius` R, and keep 3.2R × 2.4R round it, black past the frame.
    Type 7 also needs `sclera` and `lids`, masks of the image's shape, which it paints flat with a blurred edge.
    """
    image = as_image(image)
    try:
        image_type, image_format = ImageType(image_type), ImageFormat(image_format)
    except ValueError as error:
        raise LimbalError(f"{error}; the types are 1, 2, 3 and 7, and the formats 2, 10 and 14") from error
    if image_type == ImageType.VGA and image.shape != (480, 640):
        raise LimbalError(f"type 2 needs an image of 640×480 pixels, got {image.shape[1]}×{image.shape[0]}")
    if image_type in (ImageType.UNCROPPED, ImageType.VGA):
        return Representation(image, eye, image_type, image_format)

    if image_type == ImageType.MASKED:
        if sclera is None or lids is None or not sclera.shape == lids.shape == image.shape:
            raise LimbalError(f"type 7 needs masks of the sclera and the lids, each of shape {image.shape}")
        image = _masked(image, sclera, lids)
    if centre is None or radius is None:
        raise LimbalError(f"type {image_type} needs the iris centre and radius")
    if not (0 <= centre[0] < image.shape[1] and 0 <= centre[1] < image.shape[0] and 1 <= radius <= max(image.shape)):
        raise LimbalError(f"expected an iris within the image, got centre {centre} and radius {radius}")
    width, height = round(3.2 * radius), round(2.4 * radius)
    left, top = round(centre[0] - (width - 1) / 2), round(centre[1] - (height - 1) / 2)
    crop = np.array(Image.fromarray(image).crop((left, top, left + width, top + height)))
    x, y, diameter = round(centre[0] - left), round(centre[1] - top), round(2 * radius)
    return Representation(crop, eye, image_type, image_format, (), (x, x), (y, y), (diameter, diameter))


def _masked(image: NDArray[np.uint8], sclera: NDArray[np.bool_], lids: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Painted flat, and then blurred wherever the kernel touches paint. A hard edge is costly to compress."""
    import cv2  # slow to import

    painted = np.where(lids, LID_GREY, np.where(sclera, SCLERA_GREY, image))
    is_near = cv2.dilate(np.logical_or(lids, sclera).view(np.uint8), np.ones((len(BINOMIAL),) * 2, np.uint8))
    return np.where(is_near, cv2.sepFilter2D(painted, -1, BINOMIAL, BINOMIAL), image)


def _mirrored(bounds: tuple[int, int], size: int) -> tuple[int, int]:
    greatest, least = (size - 1 - bound if 0 < bound < size else 0 for bound in bounds)
    return least, greatest
