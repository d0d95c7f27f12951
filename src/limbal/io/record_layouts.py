"""The bytes of ISO/IEC 19794-6 records, in the editions of 2011 and 2005. Images go in and out still encoded."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from limbal.errors import LimbalError
from limbal.io.representations import (
    CaptureTime,
    Compression,
    Device,
    ImageFormat,
    ImageType,
    Orientation,
    Quality,
    Representation,
)

MAGIC = b"IIR\0"
EYES = ("", "R", "L")  # by their codes

_VERSION_2011, _VERSION_2005 = b"020\0", b"010\0"

# After the magic and the version: record length, representations, certification, eyes.
_GENERAL = struct.Struct(">IHBB")
# Representation length, the seven parts of the capture time, technology, vendor, device, quality blocks.
_CAPTURE = struct.Struct(">I H5BH BHH B")
_QUALITY = struct.Struct(">BHH")
# Number, eye, type, format, properties, width, height, depth, range, roll and its uncertainty,
# least and greatest centre x, centre y and diameter, image length.
_IMAGE = struct.Struct(">H4B2HB3H6HI")

# Record length, device, eyes, header length, properties, diameter, format, width, height, depth, polar, serial number.
_GENERAL_2005 = struct.Struct(">IHB 3H 3HBB 16s")
_EYE_2005 = struct.Struct(">BH")  # Eye, images.
_IMAGE_2005 = struct.Struct(">HBHHI")  # Number, quality, roll and its uncertainty, image length.
_RAW_2005, _JPEG_2005, _JPEG_LS_2005, _JPEG2000_2005 = (2, 4), (6, 8), (10, 12), (14, 16)  # each in grey and in RGB


class StoredImage(NamedTuple):
    data: bytes
    width: int
    height: int
    depth: int  # bits of a pixel, 24 for RGB
    fields: dict[str, Any]  # of its `Representation`


def unpack(stream: BinaryIO) -> Iterator[StoredImage]:
    """The images that follow the magic. A cut-off record raises `EOFError`, and a damaged one `ValueError`."""
    version = _read(stream, len(_VERSION_2011))
    if version not in (_VERSION_2011, _VERSION_2005):
        named = f"version {version[:3].decode()}" if version[:3].isdigit() else "a damaged version"
        raise LimbalError(f"expected an ISO/IEC 19794-6 record of 2005 (version 010) or 2011 (020), got {named}")
    return _unpack_2011(stream) if version == _VERSION_2011 else _unpack_2005(stream)


def _unpack_2011(stream: BinaryIO) -> Iterator[StoredImage]:
    _, count, _, _ = _fields(stream, _GENERAL)
    for _ in range(count):
        # Records in use misstate the representation's length, so only the image's length is relied on.
        _, *captured, technology, vendor, model, blocks = _fields(stream, _CAPTURE)
        qualities = tuple(Quality(*_fields(stream, _QUALITY)) for _ in range(blocks))
        _, eye, image_type, image_format, properties, width, height, depth, *rest, length = _fields(stream, _IMAGE)
        fields = {
            "eye": _eye(eye),
            "image_type": ImageType(image_type),
            "image_format": ImageFormat(image_format),
            "qualities": qualities,
            "compression": Compression(properties >> 6 if properties >> 6 <= max(Compression) else 0),
            "captured": CaptureTime(*captured),
            "device": Device(technology, vendor, model),
            "orientation": _orientation(properties),
            "range": rest[0],
        }
        pairs = zip(rest[1::2], rest[2::2], strict=True)
        fields |= zip(("roll", "centre_x", "centre_y", "diameter"), pairs, strict=True)
        yield StoredImage(_read(stream, length), width, height, depth, fields)


def _unpack_2005(stream: BinaryIO) -> Iterator[StoredImage]:
    _, model, eyes, size, properties, diameter, code, width, height, depth, is_polar, _ = _fields(stream, _GENERAL_2005)
    if size != len(MAGIC + _VERSION_2005) + _GENERAL_2005.size:
        raise ValueError(f"a header of the 2005 edition has 45 bytes, not {size}")
    if is_polar or code in _JPEG_LS_2005:
        raise LimbalError(f"the record's images are {'polar' if is_polar else 'JPEG-LS'}, which Limbal does not read")
    if code not in (*_RAW_2005, *_JPEG_2005, *_JPEG2000_2005):
        raise ValueError(f"{code} is not a valid image format")
    shared = {
        # The later edition has no JPEG, so that would be written as PNG.
        "image_format": ImageFormat["RAW" if code in _RAW_2005 else "PNG" if code in _JPEG_2005 else "JPEG2000"],
        "diameter": (diameter, diameter),
        "device": Device(model=model),
        "orientation": _orientation(properties),
    }
    for _ in range(eyes):
        eye, count = _fields(stream, _EYE_2005)
        for _ in range(count):
            _, score, _, _, length = _fields(stream, _IMAGE_2005)
            fields = shared | {"eye": _eye(eye), "qualities": (Quality(score),) if score <= 100 else ()}
            yield StoredImage(_read(stream, length), width, height, 24 if code == _RAW_2005[1] else depth or 8, fields)


def pack(images: Sequence[tuple[Representation, bytes]]) -> bytes:
    """A record of the 2011 edition, from each representation as it is stored and its encoded image."""
    body = b"".join(_pack(each, number, data) for number, (each, data) in enumerate(images, 1))
    start, eyes = MAGIC + _VERSION_2011, {each.eye for each, _ in images} - {""}
    return start + _GENERAL.pack(len(start) + _GENERAL.size + len(body), len(images), 0, len(eyes)) + body


def _pack(each: Representation, number: int, data: bytes) -> bytes:
    properties = each.orientation[0] | each.orientation[1] << 2 | each.compression << 6
    kind = EYES.index(each.eye), each.image_type, each.image_format, properties
    place = each.range, *each.roll, *each.centre_x, *each.centre_y, *each.diameter
    rest = b"".join(_QUALITY.pack(*quality) for quality in each.qualities)
    rest += _IMAGE.pack(number, *kind, *each.image.shape[::-1], 8, *place, len(data)) + data
    return _CAPTURE.pack(_CAPTURE.size + len(rest), *each.captured, *each.device, len(each.qualities)) + rest


def _eye(code: int) -> str:
    if code >= len(EYES):
        raise ValueError(f"{code} is not a valid eye label")
    return EYES[code]


def _orientation(properties: int) -> tuple[Orientation, ...]:
    return tuple(Orientation(code if code <= max(Orientation) else 0) for code in (properties & 3, properties >> 2 & 3))


def _fields(stream: BinaryIO, layout: struct.Struct) -> tuple[Any, ...]:
    return layout.unpack(_read(stream, layout.size))


def _read(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
