"""Image files, ISO records among them."""

import logging
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from limbal.errors import FileError
from limbal.io import records
from limbal.io.files import reading, refuse_overwrite, write_file
from limbal.io.pixels import as_image, decode, encode, is_lossy
from limbal.io.record_layouts import MAGIC

FORMATS = {
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jp2": "JPEG2000",
    ".pgm": "PGM",
    ".bmp": "BMP",
    ".iso": "ISO",
    ".iir": "ISO",
    ".iso2011": "ISO",
}
LONGEST_JPEG = 65_500


def read_image(path: str | Path) -> NDArray[np.uint8]:
    """Read a picture or an ISO/IEC 19794-6 record as 8-bit greys of shape (H, W). The content decides the format."""
    return read_first(Path(path)).image


def read_first(path: Path) -> records.Representation:
    """Read a picture or a record's first image, with its note."""
    first, *others = read_representations(path)
    if others:
        logging.getLogger(__name__).warning("%s: reading the first of the record's %d images", path, 1 + len(others))
    return first


def read_representations(path: Path) -> tuple[records.Representation, ...]:
    """Read all the images of a record, or a picture as if it were a record's only one."""
    with reading(path) as stream:
        return decode_representations(stream, path)


def decode_representations(stream: BinaryIO, path: Path) -> tuple[records.Representation, ...]:
    """The same from a stream. `path` names it in errors."""
    if not (start := stream.read(len(MAGIC))):
        raise FileError(f"{path}: the file is empty")
    if start == MAGIC:
        return records.decode_record(path, start + stream.read()).representations
    stream.seek(0)
    image, note = decode(stream, path)
    history = records.Compression.LOSSY if is_lossy(stream) else records.Compression.LOSSLESS
    return (records.Representation(image, note=note, compression=history),)


def write_image(path: str | Path, image: NDArray[np.uint8], *, note: str, force: bool = False) -> None:
    """Write an image in the format of the path's suffix, with `note`, such as "Edited by Limbal", in its metadata."""
    write_file(Path(path), encode_image(Path(path), image, note), force=force)


def encode_image(path: Path, image: NDArray[np.uint8], note: str) -> bytes:
    """What `write_image` would write."""
    image, format = as_image(image), format_of(path, noted=bool(note))
    if format == "ISO":
        return records.encode_record(path, records.Record((records.represent(image),)), note)
    if format == "JPEG" and max(image.shape) > LONGEST_JPEG:
        raise FileError(f"{path}: JPEG cannot hold a side of over {LONGEST_JPEG:,} pixels; use .png")
    return encode(image, format, note)


def as_saved(path: str | Path, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """What would be read back if the image were written to `path`. Only JPEG changes it."""
    return decode(BytesIO(encode(image, "JPEG")), Path(path))[0] if format_of(Path(path)) == "JPEG" else image


def check_writable(path: str | Path, force: bool) -> None:
    """Raise the error that writing an image and its note to `path` would, before the work of making it."""
    format_of(Path(path), noted=True)
    refuse_overwrite(Path(path), force)


def format_of(path: Path, *, noted: bool = False) -> str:
    """The format that a suffix names, if it can be written, and with a note if need be."""
    format = FORMATS.get(path.suffix.lower())
    choices = ", ".join(suffix for suffix, name in FORMATS.items() if name != "BMP")
    if format is None:
        raise FileError(f"{path}: the suffix names no image format that can be written; use one of {choices}")
    if format == "BMP" and noted:
        raise FileError(f"{path}: BMP has no place to say that an image is synthetic or edited; use one of {choices}")
    return format


def data_uri(image: NDArray[np.uint8], note: str = "") -> str:
    """Return a grey (H, W) or RGB (H, W, 3) image as a PNG `data:` URI, for an HTML page."""
    return "data:image/png;base64," + b64encode(encode(image, "PNG", note)).decode()
