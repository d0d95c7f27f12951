"""Training generators, and their encoders."""

import math
import re
import time
from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import Device, Force, Workers, checking_usage, complain
from limbal.cli.generators import FitOption, GeneratorFile
from limbal.cli.train.common import BatchSize, Bfloat16, Output, Seed, Steps, run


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
    from limbal.editing.stylegan.synthesis import Shape
    from limbal.errors import LimbalError
    from limbal.io.files import refuse_overwrite
    from limbal.io.permissions import derived_from
    from limbal.training.generator import LATEST, GeneratorRecipe, share_of
    from limbal.training.loop import checkpoint_of
    from limbal.training.pool import read_pool, simulated_pool
    from limbal.training.process_group import joined

    with checking_usage():
        shape = Shape.of(int(sides[1]), int(sides[2]), width)
    samples, failures = Path(f"{output}.samples"), list[LimbalError]()
    refuse_overwrite(output, force)
    refuse_overwrite(samples / LATEST, force or checkpoint_of(output).exists())
    if folder and folder.resolve() in samples.resolve().parents:
        raise typer.BadParameter("--output must be outside FOLDER, or its sample sheets would be learned")
    with joined(device) as group, derived_from([folder]):
        share_of(batch_size, group)
        if folder:
            pool, failures = read_pool(folder, shape.size, conditional=conditional, workers=workers)
        else:
            with group.main_first():
                pool = simulated_pool(eyes or 10_000, shape.size, cache or Path(f"{output}.pool"), workers)
        for failure in failures if group.is_main else ():
            complain(failure)
        recipe = GeneratorRecipe(
            pool, shape, steps, batch_size, seed, gamma=gamma, samples=samples, sheet_every=sheet_every, group=group
        )
        run(recipe, output, group, bfloat16, force, deadline)
    if failures:
        raise typer.Exit(1)


def small_generator(
    output: Output,
    steps: Steps = 9000,
    batch_size: BatchSize = 6,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    force: Force = False,
) -> None:
    """Train the generator that comes with Limbal. It learns from simulated eyes, and takes a CPU about an hour.

    Example: limbal train small-generator -o generator.safetensors --bfloat16
    """
    from limbal.training.small_generator import SmallGeneratorRecipe

    run(SmallGeneratorRecipe(steps, batch_size, seed), output, device, bfloat16, force)


def encoder(
    output: Output,
    weights: GeneratorFile = None,
    fit: FitOption = None,
    steps: Steps = 3000,
    batch_size: BatchSize = 32,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    force: Force = False,
) -> None:
    """Train a generator's encoder, on its own images. Use the result with limbal invert --encoder FILE.

    Example: limbal train encoder --weights generator.safetensors -o encoder.safetensors
    """
    from limbal.editing.stylegan.files import generator_from
    from limbal.io.outputs import check_outputs
    from limbal.training.encoder import EncoderRecipe

    check_outputs([output], [weights], force)
    recipe = EncoderRecipe(generator_from(weights), steps, batch_size, seed, fit or "stretch")
    run(recipe, output, device, bfloat16, force)
