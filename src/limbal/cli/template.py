from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import Force, MatcherName, MinQuality, SegmenterFile, UnwrapName, recogniser_from, stage_files


def template(
    image: Annotated[Path, typer.Argument(help="An image or a video of one eye.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, readable by its owner only.")],
    matcher: MatcherName = None,
    segmenter: SegmenterFile = None,
    unwrap: UnwrapName = None,
    min_quality: MinQuality = 0.0,
    force: Force = False,
) -> None:
    """Save an iris's template. Compare, enroll and identify take it in place of the image.

    Example: limbal template eye.png -o eye.template
    """
    from limbal.io.outputs import check_outputs

    check_outputs([output], [image, *stage_files(matcher, segmenter, unwrap)], force)
    recogniser_from(matcher, segmenter, unwrap, min_quality).template(image).save(output, force)
