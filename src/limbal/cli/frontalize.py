from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import AsJson, Force, SegmenterFile, UnwrapName, printable, recogniser_from, show
from limbal.errors import naming
from limbal.io.notes import EDITED


def frontalize(
    image: Annotated[Path, typer.Argument(help="An off-angle image.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The frontal image to write.")],
    segmenter: SegmenterFile = None,
    unwrap: UnwrapName = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Turn an off-angle eye to face the camera.

    Beside OUT.png it writes OUT-strip.png, and OUT-unseen.png and OUT-strip-unseen.png, which are white where the
    photograph showed nothing.

    Example: limbal frontalize sideways.png -o frontal.png
    """
    import limbal
    from limbal.io.images import format_of, write_images
    from limbal.io.outputs import check_outputs

    paths = {"image": output}
    for part in ("unseen", "strip", "strip_unseen"):
        paths[part] = output.parent / f"{output.stem}-{part.replace('_', '-')}.png"
    format_of(output, noted=True)
    check_outputs(paths.values(), [image], force)
    recogniser = recogniser_from(None, segmenter, unwrap)
    with naming(image):
        result = limbal.frontalize(limbal.read_image(image), recogniser=recogniser)
    write_images({path: getattr(result, part) for part, path in paths.items()}, note=EDITED, force=force)
    record = {part: str(path) for part, path in paths.items()}
    text = f"{printable(str(output))}: from gaze {result.gaze:.0f}°, vertical {result.gaze_vertical:.0f}°"
    show({**record, "gaze": result.gaze, "gaze_vertical": result.gaze_vertical}, text, as_json)
