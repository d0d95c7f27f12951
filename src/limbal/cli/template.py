from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import Force
from limbal.cli.groups import Stages


def template(
    image: Annotated[Path, typer.Argument(help="An image or a video of one eye.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, readable by its owner only.")],
    *,
    stages: Stages,
    force: Force = False,
) -> None:
    """Save an iris's template. Compare, enroll and identify take it in place of the image.

    Example: limbal template eye.png -o eye.template
    """
    from limbal.io.outputs import check_outputs

    check_outputs([output], [image, *stages.files], force)
    stages.recogniser().template(image).save(output, force)
