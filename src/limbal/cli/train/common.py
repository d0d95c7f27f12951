"""The options that training commands share, and the run itself."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limbal.cli.common import printable

if TYPE_CHECKING:
    from limbal.training.loop import Recipe
    from limbal.training.process_group import ProcessGroup

Output = Annotated[Path, typer.Option("--output", "-o", help="The weights to write (.safetensors).")]
Steps = Annotated[int, typer.Option(min=1)]
BatchSize = Annotated[int, typer.Option(min=2)]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Width = Annotated[
    int | None, typer.Option(min=1, max=64, help="First-layer channels. [default: 8, or 64 with --paper]")
]
Bfloat16 = Annotated[bool, typer.Option(help="Mixed precision: faster where the hardware has it, slow elsewhere.")]


def run(
    recipe: "Recipe",
    output: Path,
    device: "str | ProcessGroup",
    bfloat16: bool,
    force: bool,
    deadline: float = math.inf,
) -> None:
    import torch

    from limbal.jobs.progress import progress_bar
    from limbal.training.loop import train

    torch.backends.cudnn.benchmark = True
    is_main = isinstance(device, str) or device.is_main
    with progress_bar() as bar:
        task = bar.add_task("Starting", total=recipe.steps, visible=is_main)

        def report(step: int, loss: float) -> None:
            bar.update(task, completed=step, description=f"Loss {loss:.3f}")

        done = train(recipe, output, device=device, bfloat16=bfloat16, force=force, deadline=deadline, report=report)
    if is_main and done < recipe.steps:
        paused = f"{output}: paused at step {done} of {recipe.steps}; run the same command again to carry on"
        typer.echo(printable(paused), err=True)
    elif is_main:
        typer.echo(output)
