from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import (
    AsJson,
    Force,
    Pattern,
    Turning,
    checking_usage,
    complain,
    printable,
    resumable,
    show,
    spreads_of,
)
from limbal.cli.matchers import Matching, Systems, complain_of_failures


def sweep(
    data: Annotated[Path, typer.Argument(help="A folder of images, or a CSV manifest.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for report.html, sweep.csv and the plots.")
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            help="One for each attribute that `limbal augment` can vary. VALUES is a grid 0:50:10, a list 20,40 or a "
            "range 0:50; with % they are shares of each image's own value. [default: pupil ratio, defocus and gaze]",
            metavar="NAME=VALUES",
        ),
    ] = None,
    *,
    systems: Systems,
    fmr: Annotated[float, typer.Option(help="Sets each matcher's threshold, on unedited images.")] = 1e-3,
    count: Annotated[int, typer.Option(min=1, help="The most images to edit.")] = 100,
    turn: Turning = "camera",
    pattern: Pattern = None,
    running: Matching,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Find where matchers break on edited eyes. If it is stopped, the same command carries on.

    Example: limbal sweep eyes/ --matcher mine:distance --vary gaze=0:50:10 -o robustness
    """
    spreads = spreads_of(vary)

    with resumable():
        from limbal.analysis.segmenter import Segmenter
        from limbal.evaluation.sweep import job, plan, summary

        with checking_usage():
            plan.grids(spreads)
            job.check_options(fmr, count, turn)
        result = job.sweep(
            data,
            output,
            vary=spreads,
            matchers=systems.matchers(),
            fmr=fmr,
            count=count,
            turn=turn,
            pattern=pattern,
            segmenter=Segmenter(systems.segmenter),
            runner=running.runner(),
            force=force,
        )
    for probe in result.failures:
        complain(f"{probe.entry.path}: cannot be edited: {probe.failure}")
    failed = complain_of_failures({one.matcher: one.scores for one in result.matchers})
    show(summary.record(result), "\n".join(map(printable, summary.text(result).split("\n"))), as_json)
    typer.echo(printable(f"Wrote {output / 'report.html'}"), err=True)
    if failed or result.failures:
        raise typer.Exit(1)
