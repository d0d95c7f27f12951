"""Training the networks that find, unwrap and match an iris."""

from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import Device, Force, checking_usage, complain
from limbal.cli.train.common import BatchSize, Bfloat16, Output, Seed, Steps, Width, run
from limbal.io.permissions import derived_from


def segmenter(
    output: Output,
    data: Annotated[Path | None, typer.Option(help="Fine-tune on a CSV of path,mask: white on visible iris.")] = None,
    start: Annotated[
        Path | None, typer.Option(help="Weights to carry on from. [default: with --data, the shipped ones]")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="[default: 20000, or 1000 with --data]")] = None,
    large: Annotated[bool, typer.Option("--large", help="Also train a larger network, for a second look.")] = False,
    batch_size: BatchSize = 16,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    force: Force = False,
) -> None:
    """Train or fine-tune the segmenter. It learns from simulated eyes, and with --data from your images and masks.

    Example: limbal train segmenter -o segmenter.safetensors
    """
    if large and data:
        raise typer.BadParameter("--large does not go with --data")
    from limbal.io.outputs import check_outputs
    from limbal.recognition.generations import generation
    from limbal.training.fine_tuning import FineTuningRecipe
    from limbal.training.loop import Recipe, begun
    from limbal.training.segmenter import SegmenterRecipe

    check_outputs([output], [data, start], force)
    tensors, settings = begun(output)  # A run of release 0.1 is finished with the network that it began with.
    recipe: Recipe
    if data:
        start = start or generation("segmenter", str(settings.get("start")))
        recipe = FineTuningRecipe(data, steps or 1000, batch_size, seed, start)
    else:
        is_small = "0.maps.bias" in tensors or "0.small.maps.bias" in tensors
        designs = ["small" if is_small else "medium", *["large"] * large]
        recipe = SegmenterRecipe(steps or 20_000, batch_size, seed, designs, start)
    with derived_from([data, start]):
        run(recipe, output, device, bfloat16, force)


def matcher(
    output: Output,
    steps: Steps = 1500,
    batch_size: BatchSize = 16,
    seed: Seed = 0,
    device: Device = "cpu",
    bfloat16: Bfloat16 = False,
    force: Force = False,
) -> None:
    """Train the learned matcher. It learns from simulated eyes.

    Example: limbal train matcher -o matcher.safetensors
    """
    from limbal.recognition.embedding import is_embedder
    from limbal.training.embedding import EmbeddingRecipe
    from limbal.training.loop import begun
    from limbal.training.matcher import MatcherRecipe

    recipe = EmbeddingRecipe if is_embedder(begun(output)[0]) else MatcherRecipe
    run(recipe(steps, batch_size, seed), output, device, bfloat16, force)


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
    from limbal.analysis.gaze import NEARLY_FRONTAL
    from limbal.io.outputs import check_outputs
    from limbal.recognition.pix2pix import Architecture
    from limbal.training.frontalizer import DEFAULT_LOSSES, PAPER_LOSSES, FrontalizerRecipe, known_losses
    from limbal.training.strip_pairs import SimulatedPairs, read_pairs

    if gaze is not None and not abs(gaze) >= NEARLY_FRONTAL:
        raise typer.BadParameter(f"--gaze must be at least {NEARLY_FRONTAL:g}° from frontal")
    with checking_usage():
        losses = known_losses(loss or (PAPER_LOSSES if paper else DEFAULT_LOSSES))
        architecture = Architecture.choose(paper=paper, width=width, square=square, one_angle=bool(gaze), base=base)
    check_outputs([output], [data], force)
    pairs, failures = read_pairs(data, gaze, base) if data else (SimulatedPairs(gaze, base, seed), [])
    for failure in failures:
        complain(failure)
    with derived_from([data]):
        run(FrontalizerRecipe(pairs, architecture, losses, steps, batch_size, seed), output, device, bfloat16, force)
    if failures:
        raise typer.Exit(1)


def filters(
    output: Output, eyes: Annotated[int, typer.Option(min=1)] = 200, seed: Seed = 0, force: Force = False
) -> None:
    """Learn the identity term's ICA filters. They come from simulated eyes.

    Example: limbal train filters -o filters.safetensors
    """
    from limbal.training.filters import train_filters

    train_filters(output, eyes, seed, force=force)
    typer.echo(output)
