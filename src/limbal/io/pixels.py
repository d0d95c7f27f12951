"""Between encoded pictures and arrays of 8-bit greys."""

import re
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, PngImagePlugin, UnidentifiedImageError

from limbal.errors import FileError, LimbalError

MAX_PIXELS = 64_000_000
TOO_LARGE = f"the image is above the limit of {MAX_PIXELS // 1_000_000} megapixels"

# Pillow decodes EPS by running Ghostscript, and an IPTC file can wrap an EPS one.
_UNSAFE_FORMATS = {"EPS", "IPTC"}
_NOTE = re.compile(r"\b(synthetic|edited)\b", re.IGNORECASE)
_NOTE_REACH = 500  # characters kept on each side of that word, so that every format can hold the note


def as_image(array: object) -> NDArray[np.uint8]:
    """Check that `array` is an image, and return it contiguous and writable, copied only if need be."""
    if isinstance(array, np.ndarray) and array.dtype == np.uint8 and array.ndim == 2 and array.size:
        return np.require(array, requirements=["C", "W", "E"])
    got = f"a {array.dtype} array of shape {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
    raise LimbalError(f"expected an image as a uint8 NumPy array of shape (H, W), got {got}")


def to_8_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Bring a sensor's values to 0..255.

    A 16-bit file seldom says how many bits the sensor filled, so take the least of 8, 10, 12... that holds the
    brightest pixel. Floats run from 0 to 1, with some overshoot, or else are such counts too.
    """
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise ValueError("some pixels are not finite numbers")
        values = np.rint(values.clip(0, 1) * 255 if values.max() < 2 else values)
    depth = max(8, int(values.max()).bit_length())
    return (values.clip(0, None) // 2 ** (depth + depth % 2 - 8)).astype(np.uint8)


def decode(stream: BinaryIO, path: Path, *, limit: int = MAX_PIXELS) -> tuple[NDArray[np.uint8], str]:
    """Decode a picture of at most `limit` pixels as a viewer shows it, and its note. `path` names it in errors."""
    Image.init()
    formats = [name for name in Image.ID if name not in _UNSAFE_FORMATS]
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(stream, formats=formats) as picture:
            if picture.width * picture.height > limit:
                raise Image.DecompressionBombError
            note = _note(_comment(picture, stream))
            ImageOps.exif_transpose(picture, in_place=True)
            return _greys(picture), note
    except Image.DecompressionBombError as error:
        raise FileError(f"{path}: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise FileError(f"{path}: not an image in a known format, or its header is damaged") from error
    except Exception as error:  # Pillow's decoders raise a dozen kinds, from SyntaxError to struct.error.
        raise FileError(f"{path}: the image is damaged or cut off: {error}") from error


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


def _note(comment: str) -> str:
    """A comment that calls the image synthetic or edited. Others, such as an encoder's name, are no note."""
    word = _NOTE.search(comment)
    return comment[max(0, word.start() - _NOTE_REACH) : word.end() + _NOTE_REACH] if word else ""


def _greys(picture: Image.Image) -> NDArray[np.uint8]:
    if picture.mode.startswith(("I", "F")):
        return to_8_bits(np.asarray(picture))
    if picture.mode != "L" or picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return np.array(picture.convert("L"))


def encode(image: NDArray[np.uint8], format: str, note: str = "") -> bytes:
    """Encode an image, with `note` in its metadata. Only JPEG loses anything, and only BMP has no metadata."""
    comment = note.encode()
    if format == "PGM":  # Pillow writes no comments in this format.
        comments = b"".join(b"# %s\n" % line for line in comment.splitlines())
        return b"P5\n%s%d %d\n255\n%s" % (comments, image.shape[1], image.shape[0], image.tobytes())
    text = PngImagePlugin.PngInfo()
    if note:
        text.add_text("Comment", note)
    options: dict[str, dict[str, Any]] = {
        "PNG": {"pnginfo": text},
        "TIFF": {"description": comment},
        "JPEG": {"comment": comment, "quality": 98},
        "JPEG2000": {"comment": comment, "irreversible": False},
        "BMP": {},
    }
    stream = BytesIO()
    Image.fromarray(image).save(stream, format, **options[format])
    return stream.getvalue()
