from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import AsJson, MatcherName, MinQuality, SegmenterFile, UnwrapName, recogniser_from, show


def compare(
    first: Annotated[Path, typer.Argument(help="An image, a video or a template.")],
    second: Annotated[Path, typer.Argument(help="Another.")],
    matcher: MatcherName = None,
    segmenter: SegmenterFile = None,
    unwrap: UnwrapName = None,
    min_quality: MinQuality = 0.0,
    as_json: AsJson = False,
) -> None:
    """Tell whether two images or templates show the same iris. No match is not an error.

    Example: limbal compare a.png b.png
    """
    result = recogniser_from(matcher, segmenter, unwrap, min_quality).compare(first, second)
    text = (
        f"{'match' if result.match else 'no match'}: distance {result.distance:.3f}, rotation {result.rotation:z.1f}°"
    )
    show({"first": str(first), "second": str(second), **asdict(result)}, text, as_json)
