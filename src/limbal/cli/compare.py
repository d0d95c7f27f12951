from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import AsJson, show
from limbal.cli.groups import Stages


def compare(
    first: Annotated[Path, typer.Argument(help="An image, a video or a template.")],
    second: Annotated[Path, typer.Argument(help="Another.")],
    *,
    stages: Stages,
    as_json: AsJson = False,
) -> None:
    """Tell whether two images or templates show the same iris. No match is not an error.

    Example: limbal compare a.png b.png
    """
    result = stages.recogniser().compare(first, second)
    text = (
        f"{'match' if result.match else 'no match'}: distance {result.distance:.3f}, rotation {result.rotation:z.1f}°"
    )
    show({"first": str(first), "second": str(second), **asdict(result)}, text, as_json)
