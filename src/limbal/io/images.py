"""Image files, ISO records among them."""

import logging
from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from limbal.errors import FileError
from limbal.io import records
from limbal.io.files import reading, refuse_overwrite, write_files
from limbal.io.pixels import as_image, decode, encode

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
        start = stream.read(len(records.MAGIC))
        if not start:
            raise FileError(f"{path}: the file is empty")
        if start != records.MAGIC:
            stream.seek(0)
            image, note = decode(stream, path)
            return (records.Representation(image, note=note),)
    return records.read_record(path).representations


def write_image(path: str | Path, image: NDArray[np.uint8], *, note: str, force: bool = False) -> None:
    """Write an image in the format of the path's suffix, with `note`, such as "Edited by Limbal", in its metadata."""
    write_images({Path(path): image}, note=note, force=force)


def write_images(images: Mapping[Path, NDArray[np.uint8]], *, note: str, force: bool = False) -> None:
    """Write images that belong together: all of them, or none if the disk is full."""
    write_files({path: _encoded(path, as_image(image), note) for path, image in images.items()}, force=force)


def _encoded(path: Path, image: NDArray[np.uint8], note: str) -> bytes:
    format = format_of(path, noted=bool(note))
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
