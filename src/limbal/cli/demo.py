from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import Force


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("limbal-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Which eye to generate.")] = 0,
    force: Force = False,
) -> None:
    """Generate an eye, edit each attribute, recognise it from the side, and show the results on a page.

    Example: limbal demo -o limbal-demo
    """
    from limbal.evaluation.demo import write_demo

    typer.echo(write_demo(output, seed, force=force))
