from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import AsJson, Force, Pattern, printable, resumable, show
from limbal.cli.matchers import Matching, Systems, complain_of_failures


def _files(text: str) -> typer.models.OptionInfo:
    return typer.Option(help=text, metavar="FILE")


def evaluate(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for report.html, metrics.json, scores.csv and the plots.")
    ],
    data: Annotated[Path | None, typer.Argument(help="A folder of images, or a CSV manifest.")] = None,
    probes: Annotated[Path | None, typer.Option(help="Match these against DATA, not all pairs of DATA.")] = None,
    pairs: Annotated[list[Path] | None, _files("Match only the pairs that this table lists. It repeats.")] = None,
    scores: Annotated[
        list[Path] | None, _files("One system's table of scores, in place of matching. It repeats.")
    ] = None,
    mated: Annotated[
        list[Path] | None, _files("A list of mated scores. With DATA or --scores, a list of mated pairs. It repeats.")
    ] = None,
    non_mated: Annotated[list[Path] | None, _files("The non-mated list that goes with each --mated.")] = None,
    histogram: Annotated[
        bool, typer.Option("--histogram", help="Line k of --non-mated counts the scores of k, as in pyeer.")
    ] = False,
    pattern: Pattern = None,
    *,
    systems: Systems,
    running: Matching,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Report error rates of matchers or score files. If it is stopped, the same command carries on.

    Example: limbal evaluate frontal.csv --probes turned.csv -o results
    """
    tables, mates, others = scores or [], mated or [], non_mated or []
    names_mates = bool(tables) and not others  # Then --mated tells which pairs of the tables are.
    if len(mates) != len(others) and not (names_mates and len(mates) in (1, len(tables))):
        raise typer.BadParameter("give one --non-mated for each --mated, or one --mated for --scores")
    if not (data or tables or mates):
        raise typer.BadParameter("give DATA, --scores, or --mated and --non-mated")
    if not data and (probes or pairs or systems.matcher or systems.matcher_command or systems.segmenter):
        raise typer.BadParameter("--probes, --pairs, --segmenter and matchers need DATA")
    if histogram and (data or not others):
        raise typer.BadParameter("--histogram goes with lists of scores, given as --mated and --non-mated")

    with resumable():
        from limbal.evaluation import summary
        from limbal.evaluation.data import PairList
        from limbal.evaluation.job import evaluate_into
        from limbal.evaluation.score_files import ScoreFile

        listed, labels = list(map(PairList, pairs or ())), mates if names_mates else []
        files = [
            ScoreFile(path, labels[index % len(labels)] if labels else None, similarity=systems.similarity)
            for index, path in enumerate(tables)
        ]
        for first, second in zip(mates, others, strict=False):
            if data:
                listed += [PairList(first, mated=True), PairList(second, mated=False)]
            else:
                files.append(ScoreFile(None, first, second, systems.similarity, histogram))
        runner = running.runner()
        matchers = systems.matchers(has_scores=bool(files))
        evaluation = evaluate_into(
            output,
            data,
            probes,
            pattern=pattern,
            matchers=matchers,
            pairs=listed,
            scores=files,
            runner=runner,
            force=force,
        )
    failed = complain_of_failures({result.matcher: result.scores for result in evaluation.systems})
    text = "\n".join(map(printable, summary.text(*evaluation.systems).split("\n")))
    show(summary.record(*evaluation.systems), text, as_json)
    typer.echo(printable(f"Wrote {output / 'report.html'}"), err=True)
    if failed:
        raise typer.Exit(1)
