from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import (
    AsJson,
    Device,
    Force,
    MatcherName,
    Pattern,
    Scheduler,
    SegmenterFile,
    UnwrapName,
    Workers,
    complain,
    recogniser_from,
    resumable,
    show,
)


def evaluate(
    data: Annotated[Path, typer.Argument(help="A folder of images, or a CSV manifest.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for report.html, metrics.json and scores.csv.")
    ],
    probes: Annotated[Path | None, typer.Option(help="Match these against DATA, not all pairs of DATA.")] = None,
    pattern: Pattern = None,
    matcher: MatcherName = None,
    segmenter: SegmenterFile = None,
    unwrap: UnwrapName = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Report error rates on a labelled data set. If it is stopped, the same command carries on.

    Example: limbal evaluate frontal.csv --probes turned.csv -o results
    """
    with resumable():
        from limbal.evaluation import summary
        from limbal.evaluation.job import evaluate_into
        from limbal.jobs.parallel import Runner

        runner, recogniser = Runner(workers, scheduler, device), recogniser_from(matcher, segmenter, unwrap)
        evaluation = evaluate_into(
            output, data, probes, pattern=pattern, recogniser=recogniser, runner=runner, force=force
        )
    for sample in evaluation.failures:
        complain(f"{sample.entry.path}: {sample.failure}")
    show(summary.record(evaluation), summary.text(evaluation), as_json)
    typer.echo(f"Wrote {output / 'report.html'}", err=True)
    if evaluation.failures:
        raise typer.Exit(1)
