from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import Force


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("limbal-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Which eye to generate.")] = 0,
    force: Force = False,
) -> None:
    """Show on a page what Limbal does to one generated eye.

    Each attribute is edited down and up, and the eye is recognised from the side.

    Example: limbal demo -o limbal-demo
    """
    from limbal.evaluation.demo import write_demo

    typer.echo(write_demo(output, seed, force=force))
