from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from limbal.cli.common import (
    AsJson,
    MatcherName,
    Pattern,
    SegmenterFile,
    Turning,
    checking_usage,
    complain,
    given,
    printable,
    recogniser_from,
    resumable,
    show,
    spreads_of,
)
from limbal.cli.generators import FitOption, GeneratorFile, Label, Truncation
from limbal.cli.groups import Running
from limbal.editing.attributes import ATTRIBUTES

Output = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
StartAgain = Annotated[bool, typer.Option("--force", help="Start again, in place of what the folder holds.")]


def augment(
    data: Annotated[Path, typer.Argument(help="A folder of images, a CSV manifest or one image.")],
    output: Output,
    per_image: Annotated[
        int | None, typer.Option(min=1, help="Variants of each image. [default: one for each point of a grid, or 8]")
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            help=f"One for each attribute: {', '.join(ATTRIBUTES).replace('_', '-')}. VALUES is a range 25:65, a grid "
            "-50:50:10 or a list 20,40; with % they are shares of each image's own value. "
            "[default: pupil-ratio=25:65 and sharpness=50%:120%]",
            metavar="NAME=VALUES",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides the draws.")] = 0,
    turn: Turning = "camera",
    masks: Annotated[bool, typer.Option("--masks", help="Also write masks, classes and boundaries.")] = False,
    pattern: Pattern = None,
    segmenter: SegmenterFile = None,
    *,
    running: Running,
    force: StartAgain = False,
    as_json: AsJson = False,
) -> None:
    """Make variants of every image in a data set. If it stops, the same command carries on.

    Example: limbal augment eyes/ -o more/ --per-image 8 --vary pupil-ratio=25:65 --vary gaze=-30:30
    """
    spreads = spreads_of(vary)
    _check_spreads(spreads)

    from limbal import datasets
    from limbal.analysis.segmenter import Segmenter

    with resumable():
        summary = datasets.augment(
            data,
            output,
            per_image=per_image,
            vary=spreads,
            seed=seed,
            turn=turn,
            masks=masks,
            pattern=pattern,
            segmenter=Segmenter(segmenter) if segmenter else None,
            runner=running.runner(),
            force=force,
        )
    for failure in summary.left_out:
        complain(failure)
    record = {"manifest": str(summary.manifest), "images": summary.images, "failures": len(summary.left_out)}
    text = f"{printable(str(summary.manifest))}: {summary.images:,} images"
    show(record, text + f"; failures.csv lists {len(summary.left_out):,} failed" * bool(summary.left_out), as_json)
    if summary.left_out:
        raise typer.Exit(1)


def generate(
    output: Output,
    identities: Annotated[int | None, typer.Option(min=1, help="The number of eyes. [default: 100]")] = None,
    people: Annotated[int | None, typer.Option(min=1, help="Or the number of people, with two eyes each.")] = None,
    samples: Annotated[int, typer.Option(min=1, help="Captures of each eye, for each session, look and gaze.")] = 10,
    sessions: Annotated[int, typer.Option(min=1, help="Days, between which light, lashes and lids change.")] = 1,
    hard: Annotated[float, typer.Option(min=0, max=1, help="The share with a squint, glare, blur or the like.")] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="Sets with different seeds share no eye.")] = 0,
    gaze: Annotated[
        str, typer.Option(help="Degrees: a grid -50:50:10, a list 0,30 or a range -30:30.", metavar="VALUES")
    ] = "0",
    gaze_vertical: Annotated[str, typer.Option(help="The same, upwards.", metavar="VALUES")] = "0",
    turn: Turning = "camera",
    look: Annotated[list[str] | None, typer.Option(help="A camera: twin, ring, single or dim. It repeats.")] = None,
    decoder: Annotated[Literal["eye", "stylegan"], typer.Option(help="What draws the eyes.")] = "eye",
    weights: GeneratorFile = None,
    truncation: Truncation = None,
    label: Label = None,
    fit: FitOption = None,
    avoid: Annotated[Path | None, typer.Option(help="Skip eyes that match one in it.", metavar="GALLERY")] = None,
    gate: Annotated[bool, typer.Option(help="Skip what fails the ISO quality checks.")] = True,
    masks: Annotated[bool, typer.Option(help="Write a mask of the visible iris for each image.")] = True,
    matcher: MatcherName = None,
    segmenter: SegmenterFile = None,
    *,
    running: Running,
    force: StartAgain = False,
    as_json: AsJson = False,
) -> None:
    """Make a synthetic data set of new eyes. If it stops, the same command carries on.

    Example: limbal generate -o eyes/ --identities 100 --samples 10
    """
    options = given(truncation=truncation, label=label, fit=fit)
    if decoder != "stylegan" and (weights or options):
        raise typer.BadParameter("--weights, --truncation, --label and --fit go with --decoder stylegan")
    if decoder != "eye" and (look or people or hard or sessions > 1):
        raise typer.BadParameter("--look, --people, --sessions and --hard go with --decoder eye")
    if identities and people:
        raise typer.BadParameter("give --identities or --people, not both")
    _check_spreads({"gaze": gaze, "gaze_vertical": gaze_vertical})

    from limbal import datasets
    from limbal.datasets.generating import USUAL_COUNT
    from limbal.editing.stylegan.decoder import StyleGANDecoder
    from limbal.editing.stylegan.files import generator_from

    decoders = partial(StyleGANDecoder, generator_from(weights), **options) if decoder == "stylegan" else None
    with resumable():
        summary = datasets.generate(
            output,
            identities=identities,
            people=people,
            samples=samples,
            sessions=sessions,
            hard=hard,
            seed=seed,
            gaze=gaze,
            gaze_vertical=gaze_vertical,
            turn=turn,
            look=",".join(look or ()),
            decoder=decoders,
            gate=gate,
            masks=masks,
            avoid=avoid,
            recogniser=recogniser_from(matcher, segmenter, None),
            runner=running.runner(),
            force=force,
        )
    identities = 2 * people if people else identities or USUAL_COUNT
    record = {"manifest": str(summary.manifest), "images": summary.images, "identities": identities}
    text = f"{printable(str(summary.manifest))}: {summary.images:,} images of {identities:,} identities"
    skipped = len(summary.left_out)
    show(record | {"skipped": skipped}, text + f"; skipped.csv lists {skipped:,} skipped" * bool(skipped), as_json)


def _check_spreads(spreads: dict[str, str]) -> None:
    from limbal.datasets.variation import Variation

    with checking_usage():
        Variation.of(spreads)
