from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import AsJson, Workers, complain, show
from limbal.cli.train import Bfloat16, Device, Seed, Width

app = typer.Typer(help="Repeat a paper's experiments. Run the same command again to resume.", no_args_is_help=True)


@app.command(no_args_is_help=True)
def off_angle(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for report.html and results.json.")],
    data: Annotated[Path | None, typer.Option(help="A CSV of path,subject,eye,gaze. [default: simulated eyes]")] = None,
    scale: Annotated[float, typer.Option(help="The share of the images and of the training, up to 1.")] = 1.0,
    steps: Annotated[int | None, typer.Option(min=1, help="For each model. [default: 1000 × the scale]")] = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="The paper's generator and losses, on 256×256 strips. It needs a GPU.")
    ] = False,
    width: Width = None,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    workers: Workers = None,
    as_json: AsJson = False,
    force: Annotated[bool, typer.Option("--force", help="Write the report again, from what is cached.")] = False,
) -> None:
    """Compare Pix2Pix with elliptical unwrapping from −50° to +50°, over five folds of subjects.

    Example: limbal study off-angle -o study --scale 0.1
    """
    if not 0 < scale <= 1:
        raise typer.BadParameter(f"expected a --scale above 0 and up to 1, got {scale:g}")
    from limbal.evaluation.off_angle import report
    from limbal.evaluation.off_angle.plan import STEPS, Plan, select_sittings
    from limbal.recognition.pix2pix import Architecture

    architecture = Architecture.choose(paper=paper, width=width, square=paper, one_angle=True)
    steps = steps or max(1, round(STEPS * scale))
    plan = Plan(select_sittings(data, scale), data is None, scale, steps, architecture, seed, bfloat16)
    record = report.study(plan, output, device=device, workers=workers, force=force)
    failures = record["failures"] if data else []
    for failure in failures:
        complain(failure)
    show(record, report.summary(record), as_json)
    typer.echo(f"The report is {output / 'report.html'}", err=True)
    if failures:
        raise typer.Exit(1)
