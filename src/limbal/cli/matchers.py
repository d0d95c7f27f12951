"""The options by which `evaluate` and `sweep` are given matchers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limbal.cli.common import checking_usage, complain, recogniser_from

if TYPE_CHECKING:
    from limbal.evaluation.scores import Scores
    from limbal.evaluation.systems import AnyMatcher

Matchers = Annotated[
    list[str] | None,
    typer.Option(
        "--matcher",
        help="Your own, as MODULE:NAME or FILE.py:NAME: a function of two images that gives a distance, or an object "
        "with template and distance. Or Limbal's: learned (the default), gabor, or weights. Repeat it to compare.",
        metavar="MODULE:NAME|NAME|FILE",
    ),
]
MatcherCommands = Annotated[
    list[str] | None,
    typer.Option(
        "--matcher-command",
        help="A program that prints a distance, such as 'prog {probe} {reference}'. It runs without a shell.",
        metavar="COMMAND",
    ),
]
Similarity = Annotated[bool, typer.Option("--similarity", help="Your scores are higher for a better match.")]
TimeLimit = Annotated[float, typer.Option(help="Seconds after which one call of your matcher counts as failed.")]
MatchingWorkers = Annotated[
    int | None, typer.Option("--workers", min=1, help="Processes to use. [default: every core, and 1 for your matcher]")
]


def matchers_from(
    names: list[str] | None,
    commands: list[str] | None,
    similarity: bool,
    time_limit: float,
    segmenter: Path | None,
    unwrap: str | None,
    *,
    has_scores: bool = False,
) -> list["AnyMatcher"]:
    """The named matchers, then the commands. With no system at all, Limbal's default."""
    from limbal.evaluation.external.command import Command
    from limbal.evaluation.external.matcher import REFERENCE, ImageMatcher

    chosen: list[str | None] = [*(names or ())] if names or commands or has_scores else [None]
    is_external = [bool(name and REFERENCE.fullmatch(name) and not Path(name).exists()) for name in chosen]
    if similarity and not (any(is_external) or commands or has_scores):
        raise typer.BadParameter("--similarity is for your own matchers and scores; Limbal's give distances")
    if unwrap and all(is_external):
        raise typer.BadParameter("--unwrap is for Limbal's matchers; yours gets whole images")
    with checking_usage():
        programs = [ImageMatcher(Command(line), similarity, time_limit) for line in commands or ()]
    return [
        *(
            ImageMatcher(name, similarity, time_limit) if external else recogniser_from(name, segmenter, unwrap)
            for name, external in zip(chosen, is_external, strict=True)
        ),
        *programs,
    ]


def complain_of_failures(systems: dict[str, "Scores"]) -> bool:
    """Name each image that failed and each cause of a failed comparison, and return whether there were any."""
    lines = []
    for name, scores in systems.items():
        by = f" ({name})" * (len(systems) > 1)
        lines += [f"{image.entry.path}: {image.failure}{by}" for image in scores.failures]
        lines += [f"{name}: {count:,} comparisons failed: {reason}" for reason, count in scores.system.errors[:10]]
    for line in lines:
        complain(line)
    return bool(lines)
