from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import AsJson, Force, SegmenterFile, UnwrapName, printable, recogniser_from, show, stage_files
from limbal.errors import naming
from limbal.io.notes import edited_note

NOTES = {"image": "", "unseen": "Mask. ", "strip": "Strip. ", "strip_unseen": "Mask. "}  # before that of an edit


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
    from limbal.io.files import write_files
    from limbal.io.images import encode_image, format_of, read_first
    from limbal.io.outputs import check_outputs
    from limbal.io.permissions import derived_from

    paths = {part: output.parent / f"{output.stem}-{part.replace('_', '-')}.png" for part in NOTES} | {"image": output}
    format_of(output, noted=True)
    check_outputs(paths.values(), [image, *stage_files(segmenter, unwrap)], force)
    recogniser = recogniser_from(None, segmenter, unwrap)
    source = read_first(image)
    with naming(image):
        result, note = limbal.frontalize(source.image, recogniser=recogniser), edited_note(source.note)
    files = {path: encode_image(path, getattr(result, part), NOTES[part] + note) for part, path in paths.items()}
    with derived_from([image]):
        write_files(files, force=force)
    record = {part: str(path) for part, path in paths.items()}
    text = f"{printable(str(output))}: from gaze {result.gaze:.0f}°, vertical {result.gaze_vertical:.0f}°"
    show({**record, "gaze": result.gaze, "gaze_vertical": result.gaze_vertical}, text, as_json)
