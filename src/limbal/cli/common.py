"""The options and the output that commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from limbal.recognition.recogniser import Recogniser

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite files that exist.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes to use. [default: every core]")]
Pattern = Annotated[str | None, typer.Option(help="How paths give identities, such as '{subject}/{eye}/*'.")]
SegmenterFile = Annotated[Path | None, typer.Option("--segmenter", help="Weights from `limbal train segmenter`.")]
MatcherName = Annotated[
    str, typer.Option("--matcher", help="gabor, learned, or weights from `limbal train matcher`.", metavar="NAME|FILE")
]


def recogniser_from(matcher: str, segmenter: Path | None) -> "Recogniser":
    from limbal.analysis.segmenter import Segmenter
    from limbal.recognition.matchers import matcher_named
    from limbal.recognition.recogniser import Recogniser

    return Recogniser(matcher_named(matcher), Segmenter(segmenter))


def show(record: Mapping[str, object], text: str, as_json: bool) -> None:
    """Print one result, for a program or for a person."""
    typer.echo(json.dumps(record, allow_nan=False) if as_json else text)


def complain(error: object) -> None:
    typer.echo(f"limbal: {error}", err=True)
