import math
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limbal.cli.common import Force, Workers, complain, printable

if TYPE_CHECKING:
    from limbal.training.loop import Recipe
    from limbal.training.team import Team

app = typer.Typer(help="Train a network. Run the same command again to resume.", no_args_is_help=True)

Output = Annotated[Path, typer.Option("--output", "-o", help="The weights to write (.safetensors).")]
Steps = Annotated[int, typer.Option(min=1)]
BatchSize = Annotated[int, typer.Option(min=2)]
Seed = Annotated[int, typer.Option(min=0)]
Width = Annotated[
    int | None, typer.Option(min=1, max=64, help="First-layer channels. [default: 8, or 64 with --paper]")
]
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
    steps: Steps = 1500,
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
def frontalizer(
    output: Output,
    data: Annotated[Path | None, typer.Option(help="A CSV of path,subject,eye,gaze. [default: simulated eyes]")] = None,
    gaze: Annotated[float | None, typer.Option(min=-65, max=65, help="Learn one angle. [default: any gaze]")] = None,
    base: Annotated[str, typer.Option(help="The strip to start from: elliptical or ray-traced.")] = "elliptical",
    paper: Annotated[
        bool, typer.Option("--paper", help="The paper's generator and losses: it paints the strip anew, and is slow.")
    ] = False,
    width: Width = None,
    square: Annotated[bool, typer.Option("--square", help="Work on strips of 256×256, not 64×512.")] = False,
    loss: Annotated[
        list[str] | None,
        typer.Option(
            help="Repeat for each term beside the adversarial one: l1, ssim, matrix-product, matrix-similarity, "
            "wasserstein-means, wasserstein-pixels, code, bands. "
            "[default: l1, ssim, matrix-similarity, code, bands; with --paper l1, ssim, matrix-product]",
            metavar="NAME",
        ),
    ] = None,
    steps: Steps = 2000,
    batch_size: BatchSize = 8,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    force: Force = False,
) -> None:
    """Train Pix2Pix to turn off-angle strips into frontal ones. Use the result with --unwrap FILE.

    Example: limbal train frontalizer -o frontalizer.safetensors
    """
    from limbal.errors import LimbalError
    from limbal.io.files import refuse_overwrite
    from limbal.recognition.pix2pix import Architecture
    from limbal.recognition.unwrapping import NEARLY_FRONTAL
    from limbal.training.frontalizer import DEFAULT_LOSSES, PAPER_LOSSES, FrontalizerRecipe, known_losses
    from limbal.training.strip_pairs import SimulatedPairs, read_pairs

    if gaze is not None and not abs(gaze) >= NEARLY_FRONTAL:
        raise typer.BadParameter(f"--gaze must be at least {NEARLY_FRONTAL:g}° from frontal")
    try:
        losses = known_losses(loss or (PAPER_LOSSES if paper else DEFAULT_LOSSES))
        architecture = Architecture.choose(paper=paper, width=width, square=square, one_angle=bool(gaze), base=base)
    except LimbalError as error:
        raise typer.BadParameter(str(error)) from error
    refuse_overwrite(output, force)
    pairs, failures = read_pairs(data, gaze, base) if data else (SimulatedPairs(gaze, base, seed), [])
    for failure in failures:
        complain(failure)
    run(FrontalizerRecipe(pairs, architecture, losses, steps, batch_size, seed), output, device, bfloat16, force)
    if failures:
        raise typer.Exit(1)


@app.command()
def generator(
    output: Output,
    folder: Annotated[Path | None, typer.Argument(help="The images to learn. [default: simulated eyes]")] = None,
    size: Annotated[str, typer.Option(help="Width and height, in multiples of 8.", metavar="WxH")] = "256x192",
    width: Annotated[int, typer.Option(min=1, max=512, help="Channels at full size.")] = 32,
    conditional: Annotated[bool, typer.Option("--conditional", help="Each subfolder of FOLDER is a class.")] = False,
    eyes: Annotated[int | None, typer.Option(min=1, help="Simulated eyes to learn. [default: 10000]")] = None,
    cache: Annotated[Path | None, typer.Option(help="Where simulated eyes are kept. [default: OUTPUT.pool]")] = None,
    gamma: Annotated[float | None, typer.Option(min=0, help="R1's weight. [default: pixels / batch / 5000]")] = None,
    steps: Annotated[int, typer.Option(min=1, help="In all. It may be changed on resuming.")] = 20_000,
    minutes: Annotated[float, typer.Option(min=0, help="Pause after this long.", show_default=False)] = math.inf,
    sheet_every: Annotated[int, typer.Option(min=1, help="Steps between the sheets in OUTPUT.samples.")] = 500,
    batch_size: BatchSize = 32,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    workers: Workers = None,
    force: Force = False,
) -> None:
    """Train a StyleGAN2 by the ADA recipe. Use the result with limbal edit --decoder stylegan --weights FILE.

    Example: limbal train generator eyes/ -o generator.safetensors --device cuda --bfloat16 --minutes 9
    """
    deadline = time.monotonic() + 60 * minutes
    if not (sides := re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", size)):
        raise typer.BadParameter("--size is a width and a height, such as 256x192")
    if (eyes or cache) if folder else conditional:
        raise typer.BadParameter("--conditional needs a FOLDER, and --eyes and --cache go without one")
    if not math.isfinite(gamma or 0):
        raise typer.BadParameter("--gamma must be a finite number")
    import torch

    from limbal.editing.stylegan.synthesis import Shape
    from limbal.errors import LimbalError
    from limbal.io.files import refuse_overwrite
    from limbal.training.generator import LATEST, GeneratorRecipe, share_of
    from limbal.training.loop import checkpoint_of
    from limbal.training.pool import read_pool, simulated_pool
    from limbal.training.team import joined

    try:
        shape = Shape.of(int(sides[1]), int(sides[2]), width)
    except LimbalError as error:
        raise typer.BadParameter(str(error)) from error
    samples, failures = Path(f"{output}.samples"), list[LimbalError]()
    refuse_overwrite(output, force)
    refuse_overwrite(samples / LATEST, force or checkpoint_of(output).exists())
    if folder and folder.resolve() in samples.resolve().parents:
        raise typer.BadParameter("--output must be outside FOLDER, or its sample sheets would be learned")
    torch.backends.cudnn.benchmark = True
    with joined(device) as team:
        share_of(batch_size, team)
        if folder:
            pool, failures = read_pool(folder, shape.size, conditional=conditional, workers=workers)
        else:
            with team.leader_first():
                pool = simulated_pool(eyes or 10_000, shape.size, cache or Path(f"{output}.pool"), workers)
        for failure in failures if team.leads else ():
            complain(failure)
        recipe = GeneratorRecipe(
            pool, shape, steps, batch_size, seed, gamma=gamma, samples=samples, sheet_every=sheet_every, team=team
        )
        run(recipe, output, team, bfloat16, force, deadline)
    if failures:
        raise typer.Exit(1)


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


def run(
    recipe: "Recipe", output: Path, device: "str | Team", bfloat16: bool, force: bool, deadline: float = math.inf
) -> None:
    from limbal.jobs.progress import progress_bar
    from limbal.training.loop import train

    leads = isinstance(device, str) or device.leads
    with progress_bar() as bar:
        task = bar.add_task("Starting", total=recipe.steps, visible=leads)

        def report(step: int, loss: float) -> None:
            bar.update(task, completed=step, description=f"Loss {loss:.3f}")

        done = train(recipe, output, device=device, bfloat16=bfloat16, force=force, deadline=deadline, report=report)
    if leads and done < recipe.steps:
        paused = f"{output}: paused at step {done} of {recipe.steps}; run the same command again to carry on"
        typer.echo(printable(paused), err=True)
    elif leads:
        typer.echo(output)
