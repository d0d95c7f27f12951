from pathlib import Path
from typing import Annotated, Any

import typer

from limbal.cli.common import AsJson, Device, SolverOption, Workers, complain, given, printable, show
from limbal.cli.generators import FitOption, GeneratorFile, Label, Truncation
from limbal.cli.train.common import Bfloat16, Seed, Width
from limbal.editing.choices import DecoderName

Replace = Annotated[bool, typer.Option("--force", help="Replace the study or the files that the folder holds.")]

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
    force: Replace = False,
) -> None:
    """Compare Pix2Pix with elliptical unwrapping. Gazes run from −50° to +50°, over five folds of subjects.

    Example: limbal study off-angle -o study --scale 0.1
    """
    _check_scale(scale)
    from limbal.evaluation.off_angle import report
    from limbal.evaluation.off_angle.plan import STEPS, Plan, select_sittings
    from limbal.recognition.pix2pix import Architecture

    architecture = Architecture.choose(paper=paper, width=width, square=paper, one_angle=True)
    steps = steps or max(1, round(STEPS * scale))
    plan = Plan(select_sittings(data, scale), data is None, scale, steps, architecture, seed, bfloat16)
    record = report.study(plan, output, device=device, workers=workers, force=force)
    _finish(record, report.summary(record), record["failures"] if data else [], output, as_json)


@app.command(no_args_is_help=True)
def traversal(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for report.html and the rest.")],
    images: Annotated[Path | None, typer.Argument(help="For the photo decoder: a folder of images.")] = None,
    decoder: Annotated[DecoderName | None, typer.Option(help="[default: photo for images, or else stylegan]")] = None,
    weights: GeneratorFile = None,
    truncation: Truncation = None,
    label: Label = None,
    fit: FitOption = None,
    solver: SolverOption = "gauss-newton",
    max_steps: Annotated[int, typer.Option(min=1, help="The most steps for each edit.")] = 2000,
    scale: Annotated[float, typer.Option(help="The share of the edits, up to 1.")] = 1.0,
    gate: Annotated[bool, typer.Option(help="Skip seeds that fail the quality gate.")] = True,
    device: Device = "cpu",
    workers: Workers = None,
    as_json: AsJson = False,
    force: Replace = False,
) -> None:
    """See whether edited eyes still match. It edits four attributes of ten, with and without the identity loss.

    Example: limbal study traversal -o study --scale 0.1
    """
    _check_scale(scale)
    decoder = decoder or ("photo" if images else "stylegan")
    options = given(weights=weights, truncation=truncation, label=label, fit=fit)
    if (decoder == "photo") != bool(images):
        raise typer.BadParameter("the photo decoder takes a folder of IMAGES, and the others take none")
    if images and output.resolve().is_relative_to(images.resolve()):
        raise typer.BadParameter("--output must be outside IMAGES, or a resumed study would take its own pictures")
    if options and decoder != "stylegan":
        raise typer.BadParameter(f"--{next(iter(options))} goes with --decoder stylegan")
    from limbal.evaluation.traversal import Plan, Sources, report
    from limbal.jobs.devices import on_device

    sources = Sources.photo(images) if images else Sources.eye() if decoder == "eye" else Sources.stylegan(**options)
    with on_device(device):
        record = report.study(Plan(sources, scale, solver, max_steps, gate), output, workers=workers, force=force)
    for reason in [] if images else record["skipped"]:
        complain(f"skipped {reason}")
    _finish(record, report.summary(record), record["skipped"] if images else [], output, as_json)


def _check_scale(scale: float) -> None:
    if not 0 < scale <= 1:
        raise typer.BadParameter(f"expected a --scale above 0 and up to 1, got {scale:g}")


def _finish(record: dict[str, Any], text: str, failures: list[str], output: Path, as_json: bool) -> None:
    for failure in failures:
        complain(failure)
    show(record, text, as_json)
    typer.echo(printable(f"The report is {output / 'report.html'}"), err=True)
    if failures:
        raise typer.Exit(1)
