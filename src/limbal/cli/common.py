"""The options and the output that commands share."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from limbal.editing.choices import SolverName, Turn
from limbal.errors import LimbalError

if TYPE_CHECKING:
    from limbal.recognition.recogniser import Recogniser

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite files that exist.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes to use. [default: every core]")]
Device = Annotated[str, typer.Option(help="Where the networks and the renderer run: cpu, cuda, cuda:1 or mps.")]
Pattern = Annotated[str | None, typer.Option(help="How paths give identities, such as '{subject}/{eye}/*'.")]
SegmenterFile = Annotated[Path | None, typer.Option("--segmenter", help="Weights from `limbal train segmenter`.")]
UnwrapName = Annotated[
    str | None,
    typer.Option(
        "--unwrap",
        help="adaptive (the default for new templates), ray-traced, elliptical, circular, perspective, pix2pix, or "
        "weights from `limbal train frontalizer`.",
        metavar="NAME|FILE",
    ),
]
MatcherName = Annotated[
    str | None,
    typer.Option(
        "--matcher",
        help="learned (the default for new templates), gabor, or weights from `limbal train matcher`. "
        "A template or a gallery chooses its own.",
        metavar="NAME|FILE",
    ),
]
Turning = Annotated[Turn, typer.Option(help="What moves to change the gaze.")]
SolverOption = Annotated[SolverName, typer.Option(help="adam is the paper's.")]


def given(**options: object) -> dict[str, Any]:
    """The options that the user gave, so that the rest keep the library's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def spreads_of(vary: list[str] | None) -> dict[str, str]:
    """The values of each `--vary NAME=VALUES`."""
    spreads = {name: values for name, _, values in (text.partition("=") for text in vary or [])}
    if not all(spreads.values()) or len(spreads) < len(vary or []):
        raise typer.BadParameter("give each attribute once, as in --vary pupil-ratio=25:65")
    return spreads


@contextmanager
def checking_usage() -> Iterator[None]:
    """Round the library's own checks of options: what they refuse is wrong usage, not bad input."""
    try:
        yield
    except LimbalError as error:
        raise typer.BadParameter(str(error)) from error


def recogniser_from(
    matcher: str | None, segmenter: Path | None, unwrap: str | None, min_quality: float = 0.0
) -> "Recogniser":
    """With the stages that the user gave, so that stored templates and galleries choose the rest."""
    from limbal.analysis.segmenter import Segmenter
    from limbal.recognition.matchers import matcher_named
    from limbal.recognition.recogniser import Recogniser
    from limbal.recognition.unwrapping import unwrapper_named

    return Recogniser(
        None if matcher is None else matcher_named(matcher),
        None if segmenter is None else Segmenter(segmenter),
        None if unwrap is None else unwrapper_named(unwrap),
        min_quality,
    )


def stage_files(*stages: str | Path | None) -> list[Path]:
    """The weight files among the options that choose stages, which no output may replace."""
    return [Path(stage) for stage in stages if stage and Path(stage).is_file()]


def show(record: Mapping[str, object], text: str, as_json: bool) -> None:
    """Print one result, for a program or for a person."""
    typer.echo(json.dumps(record, allow_nan=False) if as_json else text)


def printable(text: str) -> str:
    """With escapes for line breaks and whatever else a terminal would obey."""
    return text if text.isprintable() else repr(text)[1:-1]


def complain(error: object) -> None:
    typer.echo(printable(f"limbal: {error}"), err=True)


@contextmanager
def resumable() -> Iterator[None]:
    """Round a job that can carry on: Ctrl-C says so."""
    try:
        yield
    except KeyboardInterrupt:
        complain("stopped; the same command carries on from here")
        raise typer.Exit(130) from None
