from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limbal.cli.common import Force

if TYPE_CHECKING:
    from limbal.training.loop import Recipe

app = typer.Typer(help="Train a network. Run the same command again to resume.", no_args_is_help=True)

Output = Annotated[Path, typer.Option("--output", "-o", help="The weights to write (.safetensors).")]
Steps = Annotated[int, typer.Option(min=1)]
BatchSize = Annotated[int, typer.Option(min=2)]
Seed = Annotated[int, typer.Option(min=0)]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
Bfloat16 = Annotated[bool, typer.Option(help="Mixed precision: faster where the hardware has it, slow elsewhere.")]


@app.command()
def segmenter(
    output: Output,
    data: Annotated[Path | None, typer.Option(help="Fine-tune on a CSV of path,mask: white on visible iris.")] = None,
    start: Annotated[Path | None, typer.Option(help="Weights to fine-tune. [default: the shipped ones]")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="[default: 20000, or 1000 with --data]")] = None,
    batch_size: BatchSize = 16,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    force: Force = False,
) -> None:
    """Train the segmenter on simulated eyes, or fine-tune it on your images and masks.

    Example: limbal train segmenter -o segmenter.safetensors
    """
    if start and not data:
        raise typer.BadParameter("--start goes with --data")
    from limbal.training.fine_tuning import FineTuningRecipe
    from limbal.training.segmenter import SegmenterRecipe

    if data:
        run(FineTuningRecipe(data, steps or 1000, batch_size, seed, start), output, device, bfloat16, force)
    else:
        run(SegmenterRecipe(steps or 20_000, batch_size, seed), output, device, bfloat16, force)


@app.command()
def matcher(
    output: Output,
    steps: Steps = 2500,
    batch_size: BatchSize = 16,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    force: Force = False,
) -> None:
    """Train the learned matcher on simulated eyes, with a triplet loss.

    Example: limbal train matcher -o matcher.safetensors
    """
    from limbal.training.matcher import MatcherRecipe

    run(MatcherRecipe(steps, batch_size, seed), output, device, bfloat16, force)


@app.command()
def filters(
    output: Output, eyes: Annotated[int, typer.Option(min=1)] = 200, seed: Seed = 0, force: Force = False
) -> None:
    """Learn the identity term's ICA filters from simulated eyes.

    Example: limbal train filters -o filters.safetensors
    """
    from limbal.training.filters import train_filters

    train_filters(output, eyes, seed, force=force)
    typer.echo(output)


def run(recipe: "Recipe", output: Path, device: str, bfloat16: bool, force: bool) -> None:
    from limbal.jobs.progress import progress_bar
    from limbal.training.loop import train

    with progress_bar() as bar:
        task = bar.add_task("Starting", total=recipe.steps)

        def report(step: int, loss: float) -> None:
            bar.update(task, completed=step, description=f"Loss {loss:.3f}")

        train(recipe, output, device=device, bfloat16=bfloat16, force=force, report=report)
    typer.echo(output)
