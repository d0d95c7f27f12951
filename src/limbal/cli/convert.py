import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from limbal.cli.common import Force, SegmenterFile

if TYPE_CHECKING:
    import numpy as np

    from limbal.io.conversion import IrisRegions

TypeName = Literal["uncropped", "vga", "cropped", "masked"]
EncodingName = Literal["raw", "png", "jpeg2000"]
EyeName = Literal["left", "right"]


def convert(
    image: Annotated[Path, typer.Argument(help="An image or a record.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Its suffix names the format; .iso is a record.")],
    image_type: Annotated[
        TypeName | None, typer.Option("--type", help="ISO type 1, 2, 3 or 7. [default: the source's, or uncropped]")
    ] = None,
    encoding: Annotated[
        EncodingName | None, typer.Option(help="Of a record's image. [default: the source record's, or png]")
    ] = None,
    ratio: Annotated[
        float | None,
        typer.Option("--compression-ratio", min=2, max=100, help="Write lossy JPEG 2000, at so many pixels to a byte."),
    ] = None,
    eye: Annotated[EyeName | None, typer.Option(help="A record's label. [default: the source's, or unknown]")] = None,
    drop_note: Annotated[
        bool, typer.Option("--drop-note", help="Leave out the note that the image is synthetic or edited.")
    ] = False,
    segmenter: SegmenterFile = None,
    force: Force = False,
) -> None:
    """Convert between image formats and ISO records. Those are written as ISO/IEC 19794-6:2011.

    Example: limbal convert eye.png -o eye.iso --type masked --encoding jpeg2000 --eye left
    """
    if ratio is not None and (math.isnan(ratio) or encoding not in (None, "jpeg2000")):
        raise typer.BadParameter("--compression-ratio is a number, and goes with --encoding jpeg2000")
    from limbal.io.conversion import convert_to_image, convert_to_record
    from limbal.io.images import format_of
    from limbal.io.outputs import check_outputs
    from limbal.io.records import ImageFormat, ImageType

    def locate(pixels: "np.ndarray") -> "IrisRegions":
        from limbal.analysis.examination import examine
        from limbal.analysis.overlay import iris_regions
        from limbal.analysis.resampling import to_tensor
        from limbal.analysis.segmenter import Segmenter

        return iris_regions(examine(to_tensor(pixels), Segmenter(segmenter)).found)

    check_outputs([output], [image, segmenter], force)
    if format_of(output) == "ISO":
        convert_to_record(
            image,
            output,
            image_type=ImageType[image_type.upper()] if image_type else None,
            image_format=ImageFormat[encoding.upper()] if encoding else None,
            ratio=ratio,
            eye=eye[0].upper() if eye else None,
            locate=locate,
            drop_note=drop_note,
            force=force,
        )
    elif image_type or encoding or ratio or eye:
        raise typer.BadParameter(
            "--type, --encoding, --compression-ratio and --eye are for records: give --output the suffix .iso"
        )
    else:
        convert_to_image(image, output, drop_note=drop_note, force=force)
    typer.echo(output)
