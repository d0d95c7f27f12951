"""ISO/IEC 19794-6:2011 iris image records."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limbal.errors import FileError, LimbalError
from limbal.io.depth import to_8_bits
from limbal.io.files import read_file, write_file
from limbal.io.pixels import MAX_PIXELS, TOO_LARGE, as_image, decode, encode

MAGIC = b"IIR\0"
SCLERA_GREY = 200
LID_GREY = 128

_VERSION = b"020\0"
_EYES = {0: "", 1: "R", 2: "L"}
_FLIPPED = 2  # An orientation's value in the properties.

# Magic, version, record length, representations, certification, eyes.
_GENERAL = struct.Struct(">4s4sIHBB")
# Representation length, capture time, technology, vendor, device, quality blocks.
_CAPTURE = struct.Struct(">I9sBHHB")
_QUALITY = struct.Struct(">BHH")
# Number, eye, type, format, properties, width, height, depth, range, roll and its uncertainty,
# least and greatest centre x, centre y and diameter, image length.
_IMAGE = struct.Struct(">H4B2HB3H6HI")


class ImageType(IntEnum):
    UNCROPPED = 1
    VGA = 2
    CROPPED = 3
    MASKED = 7


class ImageFormat(IntEnum):
    RAW = 2
    JPEG2000 = 10
    PNG = 14


class Quality(NamedTuple):
    """A score from 0 to 100, and the registered numbers of the algorithm that gave it."""

    score: int
    vendor: int = 0
    algorithm: int = 0


@dataclass(frozen=True, eq=False)
class Representation:
    """One image of a record. `eye` is "L", "R" or "". Pairs are (least, greatest) in pixels, 0 for unknown."""

    image: NDArray[np.uint8]
    eye: str = ""
    image_type: ImageType = ImageType.UNCROPPED
    image_format: ImageFormat = ImageFormat.PNG
    qualities: tuple[Quality, ...] = ()
    centre_x: tuple[int, int] = (0, 0)
    centre_y: tuple[int, int] = (0, 0)
    diameter: tuple[int, int] = (0, 0)
    note: str = ""  # that the image is synthetic or edited


@dataclass(frozen=True)
class Record:
    """The images of one person's eyes."""

    representations: tuple[Representation, ...]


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
    Type 7 also needs `sclera` and `lids`, masks of the image's shape, which it paints flat.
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
        image = np.where(lids, LID_GREY, np.where(sclera, SCLERA_GREY, image))
    if centre is None or radius is None:
        raise LimbalError(f"type {image_type} needs the iris centre and radius")
    if not (0 <= centre[0] < image.shape[1] and 0 <= centre[1] < image.shape[0] and 1 <= radius <= max(image.shape)):
        raise LimbalError(f"expected an iris within the image, got centre {centre} and radius {radius}")
    width, height = round(3.2 * radius), round(2.4 * radius)
    left, top = round(centre[0] - (width - 1) / 2), round(centre[1] - (height - 1) / 2)
    crop = np.array(Image.fromarray(image).crop((left, top, left + width, top + height)))
    x, y, diameter = round(centre[0] - left), round(centre[1] - top), round(2 * radius)
    return Representation(crop, eye, image_type, image_format, (), (x, x), (y, y), (diameter, diameter))


def read_record(path: str | Path) -> Record:
    """Read a record. Images stored flipped are turned back. All together may hold `MAX_PIXELS` pixels."""
    path = Path(path)
    data = read_file(path)
    if not data.startswith(MAGIC):
        raise FileError(f"{path}: not an ISO/IEC 19794-6 record")
    stream = BytesIO(data)
    representations = []
    limit = MAX_PIXELS
    try:
        _, version, _, count, _, _ = _GENERAL.unpack(stream.read(_GENERAL.size))
        if version != _VERSION:
            raise FileError(f"{path}: expected a record of the 2011 edition, version {_VERSION!r}, got {version!r}")
        if count == 0:
            raise FileError(f"{path}: the record holds no image")
        for _ in range(count):
            representations.append(_read_representation(stream, path, limit))
            limit -= representations[-1].image.size
    except (struct.error, EOFError) as error:
        raise FileError(f"{path}: the record is cut off") from error
    except ValueError as error:
        raise FileError(f"{path}: the record is damaged: {error}") from error
    return Record(tuple(representations))


def _read_representation(stream: BytesIO, path: Path, limit: int) -> Representation:
    # Records in use misstate the representation's length, so only the image's length is relied on.
    *_, blocks = _CAPTURE.unpack(stream.read(_CAPTURE.size))
    qualities = tuple(Quality(*_QUALITY.unpack(stream.read(_QUALITY.size))) for _ in range(blocks))
    fields = _IMAGE.unpack(stream.read(_IMAGE.size))
    _, eye, image_type, image_format, properties, width, height, depth = fields[:8]
    centre_x, centre_y, diameter, length = fields[11:13], fields[13:15], fields[15:17], fields[17]
    if eye not in _EYES:
        raise ValueError(f"{eye} is not a valid eye label")
    image_type, image_format = ImageType(image_type), ImageFormat(image_format)
    data = stream.read(length)
    if len(data) < length:
        raise EOFError

    if image_format != ImageFormat.RAW:
        image, note = decode(BytesIO(data), path, limit=limit)
    elif width * height > limit:
        raise FileError(f"{path}: {TOO_LARGE}")
    else:
        image, note = _decode_raw(data, width, height, depth), ""
    if properties & 3 == _FLIPPED:
        image, centre_x = image[:, ::-1], _mirror(centre_x, image.shape[1])
    if properties >> 2 & 3 == _FLIPPED:
        image, centre_y = image[::-1], _mirror(centre_y, image.shape[0])
    return Representation(
        as_image(image), _EYES[eye], image_type, image_format, qualities, centre_x, centre_y, diameter, note
    )


def _decode_raw(data: bytes, width: int, height: int, depth: int) -> NDArray[np.uint8]:
    size = 1 if depth == 8 else 2
    if not (8 <= depth <= 16 and 0 < len(data) == width * height * size):
        raise ValueError(f"{len(data)} bytes are not {width}×{height} greys of {depth} bits")
    values = np.frombuffer(data, f">u{size}").reshape(height, width)
    return to_8_bits(values) if depth == 16 else (values >> depth - 8).astype(np.uint8)


def _mirror(bounds: tuple[int, int], size: int) -> tuple[int, int]:
    greatest, least = (size - 1 - bound if 0 < bound < size else 0 for bound in bounds)
    return least, greatest


def write_record(path: str | Path, record: Record, *, note: str = "", force: bool = False) -> None:
    """Write a record without loss, with `note` in place of each image's own. Time, device and roll are unknown."""
    write_file(Path(path), encode_record(Path(path), record, note), force=force)


def encode_record(path: Path, record: Record, note: str = "") -> bytes:
    """The bytes of a record. `path` names it in errors."""
    images = record.representations
    eyes = {each.eye for each in images}
    if not eyes or not eyes <= set(_EYES.values()):
        raise FileError(f"{path}: expected one image or more, of eyes 'L', 'R' or '', got {sorted(eyes)}")
    if any((note or each.note) and each.image_format == ImageFormat.RAW for each in images):
        raise FileError(f"{path}: a raw image has no place for a note; use PNG or JPEG 2000")
    try:
        body = b"".join(_pack(each, number, note or each.note) for number, each in enumerate(images, 1))
        header = _GENERAL.pack(MAGIC, _VERSION, _GENERAL.size + len(body), len(images), 0, len(eyes - {""}))
    except struct.error as error:
        raise FileError(f"{path}: a size or a score does not fit in a record: {error}") from error
    return header + body


def _pack(representation: Representation, number: int, note: str) -> bytes:
    image, image_format = as_image(representation.image), ImageFormat(representation.image_format)
    data = image.tobytes() if image_format == ImageFormat.RAW else encode(image, image_format.name, note)
    eye = list(_EYES.values()).index(representation.eye)
    properties = 0  # Orientation and earlier compression are both undefined.
    size = (image.shape[1], image.shape[0], 8)
    unknown_pose = (0, 0xFFFF, 0xFFFF)
    iris = (*representation.centre_x, *representation.centre_y, *representation.diameter)
    rest = b"".join(_QUALITY.pack(*quality) for quality in representation.qualities)
    rest += _IMAGE.pack(
        number, eye, representation.image_type, image_format, properties, *size, *unknown_pose, *iris, len(data)
    )
    length = _CAPTURE.size + len(rest) + len(data)
    return _CAPTURE.pack(length, b"\xff" * 9, 0, 0, 0, len(representation.qualities)) + rest + data
