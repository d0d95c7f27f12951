from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import (
    AsJson,
    Force,
    Pattern,
    SegmenterFile,
    UnwrapName,
    Workers,
    complain,
    printable,
    recogniser_from,
    show,
    stage_files,
)


def export(
    data: Annotated[Path, typer.Argument(help="A folder of images, or a CSV manifest.")],
    coco: Annotated[Path | None, typer.Option(help="Write its labels to this COCO file.", metavar="FILE")] = None,
    strips: Annotated[Path | None, typer.Option(help="Write strips and masks to this folder.", metavar="DIR")] = None,
    pattern: Pattern = None,
    segmenter: SegmenterFile = None,
    unwrap: UnwrapName = None,
    workers: Workers = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a data set as COCO labels, or as strips.

    Example: limbal export eyes/ --coco eyes.json --strips strips/
    """
    if not (coco or strips):
        raise typer.BadParameter("give --coco FILE, --strips DIR or both")
    from limbal.datasets.exporting import export_coco, export_strips
    from limbal.io.outputs import check_outputs
    from limbal.jobs.parallel import Runner

    check_outputs([coco], stage_files(segmenter, unwrap), force)
    recogniser, left_out = recogniser_from(None, segmenter, unwrap), dict[str, None]()
    for write, output in (export_coco, coco), (export_strips, strips):
        if output:
            made = write(data, output, pattern=pattern, recogniser=recogniser, runner=Runner(workers), force=force)
            record = {"path": str(made.path), "images": made.images, "failures": len(made.left_out)}
            show(record, f"{printable(str(made.path))}: {made.images:,} images", as_json)
            left_out |= dict.fromkeys(made.left_out)
    for failure in left_out:
        complain(failure)
    if left_out:
        raise typer.Exit(1)
