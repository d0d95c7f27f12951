"""Converting between image formats and ISO/IEC 19794-6 records."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from limbal.errors import FileError, LimbalError, naming
from limbal.io.images import format_of, read_first, read_representations, write_image
from limbal.io.outputs import check_outputs
from limbal.io.permissions import derived_from
from limbal.io.records import ImageFormat, ImageType, Record, Representation, compressed, represent, write_record


@dataclass(frozen=True, eq=False)
class IrisRegions:
    """Where the iris is, and the masks of what a record of type 7 paints flat."""

    centre: tuple[float, float]
    radius: float
    sclera: NDArray[np.bool_]
    lids: NDArray[np.bool_]


Locate = Callable[[NDArray[np.uint8]], IrisRegions]
_OF_THE_PIXELS = "image", "image_type", "qualities", "centre_x", "centre_y", "diameter"  # fields that a crop outdates


def convert_to_image(source: Path, output: Path, *, drop_note: bool = False, force: bool = False) -> None:
    """Write an image, or a record's first, in the format of `output`'s suffix. Its note goes with it."""
    image_format = format_of(output)
    check_outputs([output], [source], force)
    first = read_first(source)
    note = "" if drop_note else first.note
    if note and image_format == "BMP":
        raise _note_would_be_lost(source, "BMP")
    with derived_from([source]):
        write_image(output, first.image, note=note, force=force)


def convert_to_record(
    source: Path,
    output: Path,
    *,
    image_type: ImageType | None = None,
    image_format: ImageFormat | None = None,
    ratio: float | None = None,
    eye: str | None = None,
    locate: Locate | None = None,
    drop_note: bool = False,
    force: bool = False,
) -> None:
    """Write an image, or all of a record's, as a record. What is not given stays as it is in the source.

    Cropping and masking need `locate`, to find the iris in an image. A compression `ratio` gives lossy JPEG 2000.
    """
    check_outputs([output], [source], force)
    originals = read_representations(source)
    if eye is not None and len(originals) > 1:
        raise FileError(f"{source}: the record holds {len(originals)} images, so one eye cannot be set for it")
    converted = []
    for original in originals:
        encoding = ImageFormat.JPEG2000 if ratio else image_format or original.image_format
        note = "" if drop_note else original.note
        if note and encoding == ImageFormat.RAW:
            raise _note_would_be_lost(source, "a raw image")
        with naming(source):
            retyped = _retyped(original, image_type or original.image_type, locate)
        result = replace(retyped, image_format=encoding, eye=original.eye if eye is None else eye, note=note)
        converted.append(compressed(result, ratio) if ratio else result)
    with derived_from([source]):
        write_record(output, Record(tuple(converted)), force=force)


def _retyped(original: Representation, image_type: ImageType, locate: Locate | None) -> Representation:
    if image_type == original.image_type:
        return original
    if original.image_type >= ImageType.CROPPED and image_type < original.image_type:
        raise LimbalError(f"the image is already {original.image_type.name.lower()}, and that cannot be undone")
    if image_type < ImageType.CROPPED:
        return replace(original, image_type=represent(original.image, image_type=image_type).image_type)
    regions = vars(locate(original.image)) if locate else {}
    cut = represent(original.image, image_type=image_type, **regions)
    return replace(original, **{name: getattr(cut, name) for name in _OF_THE_PIXELS})


def _note_would_be_lost(source: Path, target: str) -> FileError:
    return FileError(
        f"{source}: its note says that it is synthetic or edited, and {target} has no place for one; "
        "choose another format, or use --drop-note"
    )
