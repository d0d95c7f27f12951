from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import (
    AsJson,
    Force,
    MatcherName,
    Pattern,
    SegmenterFile,
    UnwrapName,
    Workers,
    complain,
    recogniser_from,
    show,
)


def evaluate(
    data: Annotated[Path, typer.Argument(help="A folder of images, or a CSV manifest.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for report.html, metrics.json and scores.csv.")
    ],
    probes: Annotated[Path | None, typer.Option(help="Match these against DATA, not all pairs of DATA.")] = None,
    pattern: Pattern = None,
    matcher: MatcherName = "gabor",
    segmenter: SegmenterFile = None,
    unwrap: UnwrapName = "ray-traced",
    workers: Workers = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Measure error rates on a labelled data set, and write a report.

    Example: limbal evaluate frontal.csv --probes turned.csv -o results
    """
    from limbal.evaluation import protocol, report, summary

    report.check_report(output, force)
    recogniser = recogniser_from(matcher, segmenter, unwrap)
    evaluation = protocol.evaluate(data, probes, pattern=pattern, recogniser=recogniser, workers=workers)
    for sample in evaluation.failures:
        complain(f"{sample.entry.path}: {sample.failure}")
    show(summary.record(evaluation), summary.text(evaluation), as_json)
    typer.echo(f"Wrote {report.write_report(evaluation, output, force=force)}", err=True)
    if evaluation.failures:
        raise typer.Exit(1)
