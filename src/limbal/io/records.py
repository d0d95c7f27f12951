"""ISO/IEC 19794-6 iris image records. The editions of 2005 and 2011 are read, and that of 2011 is written."""

import struct
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limbal.errors import FileError, LimbalError
from limbal.io.depth import to_8_bits
from limbal.io.files import read_file, write_file
from limbal.io.foreign import refuse_foreign
from limbal.io.pixels import MAX_PIXELS, TOO_LARGE, as_image, decode, encode, is_lossy
from limbal.io.record_layouts import EYES, MAGIC, StoredImage, pack, unpack
from limbal.io.representations import Compression, ImageFormat, ImageType, Quality, Representation, represent

__all__ = ["Compression", "ImageFormat", "ImageType", "Quality", "Record", "Representation"]
__all__ += ["compressed", "decode_record", "encode_record", "read_record", "represent", "write_record"]

MOST_COMPRESSION = 100
_SIGNATURES = {ImageFormat.PNG: b"\x89PNG", ImageFormat.JPEG2000: b"\0\0\0\x0cjP"}


@dataclass(frozen=True)
class Record:
    """The images of one person's eyes."""

    representations: tuple[Representation, ...]


def read_record(path: str | Path) -> Record:
    """Read a record. Images stored flipped are turned back. All together may hold `MAX_PIXELS` pixels."""
    return decode_record(Path(path), read_file(Path(path)))


def decode_record(path: Path, data: bytes) -> Record:
    """The record in these bytes. `path` names it in errors."""
    stream, representations, limit = BytesIO(data), [], MAX_PIXELS
    if stream.read(len(MAGIC)) != MAGIC:
        refuse_foreign(stream, path)
        raise FileError(f"{path}: not an ISO/IEC 19794-6 record")
    try:
        for stored in unpack(stream):
            representations.append(_decoded(stored, path, limit))
            limit -= representations[-1].image.size
    except EOFError as error:
        raise FileError(f"{path}: the record is cut off") from error
    except ValueError as error:
        raise FileError(f"{path}: the record is damaged: {error}") from error
    except FileError:
        raise
    except LimbalError as error:
        raise FileError(f"{path}: {error}") from error
    if not representations:
        raise FileError(f"{path}: the record holds no image")
    return Record(tuple(representations))


def _decoded(stored: StoredImage, path: Path, limit: int) -> Representation:
    if stored.fields["image_format"] == ImageFormat.RAW:
        if stored.width * stored.height > limit:
            raise FileError(f"{path}: {TOO_LARGE}")
        return Representation(_raw_greys(stored), **stored.fields).flipped()
    image, note = decode(BytesIO(stored.data), path, limit=limit)
    found = Representation(image, note=note, encoded=stored.data if stored.depth == 8 else b"", **stored.fields)
    return (replace(found, compression=Compression.LOSSY) if is_lossy(BytesIO(stored.data)) else found).flipped()


def _raw_greys(stored: StoredImage) -> NDArray[np.uint8]:
    data, width, height, depth, _ = stored
    size = -(-depth // 8)
    if not ((8 <= depth <= 16 or depth == 24) and 0 < len(data) == width * height * size):
        raise ValueError(f"{len(data)} bytes are not {width}×{height} pixels of {depth} bits")
    if depth == 24:
        return np.array(Image.frombytes("RGB", (width, height), data).convert("L"))
    values = np.frombuffer(data, f">u{size}").reshape(height, width)
    return to_8_bits(values) if depth == 16 else (values >> depth - 8).astype(np.uint8)


def compressed(representation: Representation, ratio: float) -> Representation:
    """The representation in lossy JPEG 2000, at `ratio` pixels to a byte. Its image is what that leaves."""
    if not 1 < ratio <= MOST_COMPRESSION:
        raise LimbalError(f"expected a compression ratio above 1 and up to {MOST_COMPRESSION}, got {ratio:g}")
    stored = representation.flipped()
    data = encode(stored.image, "JPEG2000", stored.note, ratio=ratio)
    image, _ = decode(BytesIO(data), Path())
    lossy = replace(stored, image=image, image_format=ImageFormat.JPEG2000, compression=Compression.LOSSY, encoded=data)
    return lossy.flipped()


def write_record(path: str | Path, record: Record, *, note: str = "", force: bool = False) -> None:
    """Write a record with all its fields and no further loss, with `note` in place of each image's own."""
    write_file(Path(path), encode_record(Path(path), record, note), force=force)


def encode_record(path: Path, record: Record, note: str = "") -> bytes:
    """The bytes of a record. `path` names it in errors."""
    images = [replace(each, image=as_image(each.image), note=note or each.note) for each in record.representations]
    eyes = {each.eye for each in images}
    if not eyes or not eyes <= set(EYES):
        raise FileError(f"{path}: expected one image or more, of eyes 'L', 'R' or '', got {sorted(eyes)}")
    if any(each.note and each.image_format == ImageFormat.RAW for each in images):
        raise FileError(f"{path}: a raw image has no place for a note; use PNG or JPEG 2000")
    try:
        return pack([(each, _encoded(each, path)) for each in map(Representation.flipped, images)])
    except struct.error as error:
        raise FileError(f"{path}: a size or a score does not fit in a record: {error}") from error


def _encoded(stored: Representation, path: Path) -> bytes:
    """The bytes that it came with, if they still hold it. Encoded anew, a lossy image would only grow."""
    if (image_format := ImageFormat(stored.image_format)) == ImageFormat.RAW:
        return stored.image.tobytes()
    if stored.encoded.startswith(_SIGNATURES[image_format]):
        image, note = decode(BytesIO(stored.encoded), path)
        if note == stored.note and np.array_equal(image, stored.image):
            return stored.encoded
    return encode(stored.image, image_format.name, stored.note)
