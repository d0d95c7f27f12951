"""Between encoded pictures and arrays of 8-bit greys."""

import logging
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import (
    ExifTags,
    Image,
    ImageFile,
    ImageOps,
    ImageSequence,
    PngImagePlugin,
    TiffImagePlugin,
    UnidentifiedImageError,
)

from limbal.errors import FileError, LimbalError
from limbal.io.depth import STRAY, to_8_bits
from limbal.io.foreign import refuse_foreign
from limbal.io.notes import note_in

MAX_PIXELS = 64_000_000
TOO_LARGE = f"the image is above the limit of {MAX_PIXELS // 1_000_000} megapixels"

# Pillow decodes EPS by running Ghostscript, and an IPTC file can wrap an EPS one.
_UNSAFE_FORMATS = {"EPS", "IPTC"}
_DEEP_COLOUR_FORMATS = {"PNG", "TIFF", "PPM", "JPEG2000"}
_HEADERS = 1 << 16  # bytes, within which a file says how it is compressed
_NATIVE_ORDER = {"F;32BF": "F;32NF", "I;16BS": "I;16NS", "I;32BS": "I;32NS"}


def as_image(array: object) -> NDArray[np.uint8]:
    """Check that `array` is an image, and return it contiguous and writable, copied only if need be."""
    if isinstance(array, np.ndarray) and array.dtype == np.uint8 and array.ndim == 2 and array.size:
        return np.require(array, requirements=["C", "W", "E"])
    got = f"a {array.dtype} array of shape {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
    raise LimbalError(f"expected an image as a uint8 NumPy array of shape (H, W), got {got}")


def decode(stream: BinaryIO, path: Path, *, limit: int = MAX_PIXELS) -> tuple[NDArray[np.uint8], str]:
    """Decode a picture of at most `limit` pixels as a viewer shows it, and its note. `path` names it in errors."""
    with _decoding(stream, path), Image.open(stream, formats=_safe_formats()) as picture:
        _check_size(picture, limit)
        note, greys = note_in(_comment(picture, stream)), _page(picture, stream)
        if getattr(picture, "is_animated", False):
            logging.getLogger(__name__).warning("%s: reading the first of several pages or frames", path)
        return greys, note


def pages_in(stream: BinaryIO, path: Path) -> list[int]:
    """The numbers of a picture's pages or frames, less any thumbnails."""
    with _decoding(stream, path), Image.open(stream, formats=_safe_formats()) as picture:
        count, size = getattr(picture, "n_frames", 1), picture.size
        if picture.format != "TIFF":
            return list(range(count if picture.format in ("GIF", "PNG", "WEBP") else 1))
        return [number for number, page in enumerate(ImageSequence.Iterator(picture)) if page.size == size]


def decode_pages(stream: BinaryIO, path: Path, numbers: Iterable[int]) -> Iterator[NDArray[np.uint8]]:
    with _decoding(stream, path):
        picture = Image.open(stream, formats=_safe_formats())
    for number in numbers:
        with _decoding(stream, path):
            picture.seek(number)
            _check_size(picture, MAX_PIXELS)
            greys = _page(picture, stream)
        yield greys


def _check_size(picture: Image.Image, limit: int) -> None:
    if picture.width * picture.height > limit:
        raise Image.DecompressionBombError


def _page(picture: Image.Image, stream: BinaryIO) -> NDArray[np.uint8]:
    if isinstance(picture, TiffImagePlugin.TiffImageFile) and picture.tile and picture.tile[0][0] == "libtiff":
        _prepare_for_libtiff(picture, stream)
    ImageOps.exif_transpose(picture, in_place=True)
    return _greys(picture, stream)


@contextmanager
def _decoding(stream: BinaryIO, path: Path) -> Iterator[None]:
    """Turn whatever Pillow raises into one line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    except Image.DecompressionBombError as error:
        raise FileError(f"{path}: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        refuse_foreign(stream, path)
        raise FileError(f"{path}: not an image in a known format, or its header is damaged") from error
    except Exception as error:  # Pillow's decoders raise a dozen kinds, from SyntaxError to struct.error.
        raise FileError(f"{path}: the image is damaged or cut off: {error}") from error


def is_lossy(stream: BinaryIO) -> bool:
    """Whether a picture that has been decoded says that its compression lost something."""
    stream.seek(0)
    start = stream.read(_HEADERS)
    with warnings.catch_warnings(action="ignore"), Image.open(stream, formats=_safe_formats()) as picture:
        if picture.format == "JPEG2000":  # The last of the COD segment's fixed fields is 0 for the 9/7 wavelet.
            style = re.search(rb"\xff\x52.{11}(.)", start.partition(b"\xff\x4f\xff\x51")[2], re.DOTALL)
            return bool(style and style[1] == b"\0")
        if picture.format == "WEBP":
            return b"VP8L" not in start
        return picture.format in ("JPEG", "MPO", "AVIF") or "jpeg" in str(picture.info.get("compression"))


def _safe_formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in _UNSAFE_FORMATS]


def _prepare_for_libtiff(picture: Any, stream: BinaryIO) -> None:
    """It prints its own line about a cut-off file, and gives numbers in an order that Pillow would swap again."""
    strips = (picture.tag_v2.get(tag, ()) for tag in (TiffImagePlugin.STRIPOFFSETS, TiffImagePlugin.STRIPBYTECOUNTS))
    if max(map(sum, zip(*strips, strict=False)), default=0) > stream.seek(0, SEEK_END):
        raise EOFError("its pixels run past the end of the file")
    raw_mode, *rest = picture.tile[0].args
    picture.tile = [picture.tile[0]._replace(args=(_NATIVE_ORDER.get(raw_mode, raw_mode), *rest))]


def _comment(picture: ImageFile.ImageFile, stream: BinaryIO) -> str:
    """The text in the place where `encode` puts a note."""
    if picture.format == "PNG":
        return str(picture.info.get("Comment", ""))
    if picture.format == "TIFF":  # Pillow reads the bytes as Latin-1.
        comment = str(picture.getexif().get(ExifTags.Base.ImageDescription, "")).encode("latin-1", "replace")
    elif picture.format == "PPM":  # Pillow skips this format's comments.
        stream.seek(0)
        comment = b"\n".join(re.findall(rb"# ?(.*)", stream.read(picture.tile[0][2])))
    else:
        comment = picture.info.get("comment", b"")
    return comment.decode(errors="replace") if isinstance(comment, bytes) else ""


def _greys(picture: Image.Image, stream: BinaryIO) -> NDArray[np.uint8]:
    if picture.mode.startswith(("I", "F")):
        return _deep_greys(picture)
    if picture.format in _DEEP_COLOUR_FORMATS and not picture.tell() and picture.mode in ("RGB", "RGBA", "LA"):
        picture = _with_low_bits(picture, stream)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return np.array((picture.convert("RGB") if picture.mode == "LAB" else picture).convert("L"))


def _deep_greys(picture: Image.Image) -> NDArray[np.uint8]:
    """Past 8 bits, Pillow heeds neither of the TIFF tags that say "unsigned" and "0 is white"."""
    values, tags = np.asarray(picture), getattr(picture, "tag_v2", {})
    if tags and picture.mode == "I" and tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 1:
        values = values.view(np.uint32)
    greys = to_8_bits(values)
    return ~greys if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else greys


def _with_low_bits(picture: Image.Image, stream: BinaryIO) -> Image.Image:
    """Pillow keeps the top 8 bits of 16-bit colour, which are nearly black if the sensor filled only 10 or 12."""
    if np.quantile(np.asarray(picture.convert("L")), 1 - STRAY) > 64:
        return picture
    import cv2  # slow to import

    stream.seek(0)
    values = cv2.imdecode(np.frombuffer(stream.read(), np.uint8), cv2.IMREAD_ANYDEPTH)
    if values is None or values.dtype != np.uint16:
        return picture
    return Image.merge("LA", [Image.fromarray(to_8_bits(values)), picture.convert("RGBA").getchannel("A")])


def encode(image: NDArray[np.uint8] | Image.Image, format: str, note: str = "", *, ratio: float | None = None) -> bytes:
    """Encode an image, with `note` in its metadata, for which only BMP has no place.

    Only JPEG loses anything, and JPEG 2000 if it is given a compression `ratio`.
    """
    comment = note.encode()
    picture = image if isinstance(image, Image.Image) else Image.fromarray(image)
    if format == "PGM":  # Pillow writes no comments in this format.
        comments = b"".join(b"# %s\n" % line for line in comment.splitlines())
        return b"P5\n%s%d %d\n255\n%s" % (comments, *picture.size, picture.tobytes())
    text = PngImagePlugin.PngInfo()
    if note:
        text.add_text("Comment", note)
    options: dict[str, dict[str, Any]] = {
        "PNG": {"pnginfo": text, "compress_level": 1, "compress_type": zlib.Z_RLE},
        "TIFF": {"description": comment},
        "JPEG": {"comment": comment, "quality": 98},
        "JPEG2000": {"comment": comment, "irreversible": bool(ratio), "quality_layers": ratio and [ratio]},
        "BMP": {},
    }
    stream = BytesIO()
    picture.save(stream, format, **options[format])
    return stream.getvalue()
