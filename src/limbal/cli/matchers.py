"""The options by which `evaluate` and `sweep` are given matchers."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limbal.cli.common import SegmenterFile, UnwrapName, checking_usage, complain, recogniser_from
from limbal.cli.groups import Running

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


@dataclass(frozen=True)
class Matching(Running):
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes to use. [default: every core, and 1 for your matcher]")
    ] = None


@dataclass(frozen=True)
class Systems:
    matcher: Matchers = None
    matcher_command: MatcherCommands = None
    similarity: Annotated[bool, typer.Option("--similarity", help="Your scores are higher for a better match.")] = False
    time_limit: Annotated[float, typer.Option(help="Seconds after which a call of your matcher counts as failed.")] = 60
    segmenter: SegmenterFile = None
    unwrap: UnwrapName = None

    def matchers(self, has_scores: bool = False) -> list["AnyMatcher"]:
        """The named matchers, then the commands. With no system at all, Limbal's default."""
        from limbal.evaluation.external.command import Command
        from limbal.evaluation.external.matcher import REFERENCE, ImageMatcher

        names, commands = self.matcher or [], self.matcher_command or []
        chosen: list[str | None] = [*names] if names or commands or has_scores else [None]
        is_external = [bool(name and REFERENCE.fullmatch(name) and not Path(name).exists()) for name in chosen]
        if self.similarity and not (any(is_external) or commands or has_scores):
            raise typer.BadParameter("--similarity is for your own matchers and scores; Limbal's give distances")
        if self.unwrap and all(is_external):
            raise typer.BadParameter("--unwrap is for Limbal's matchers; yours gets whole images")
        own = partial(ImageMatcher, similarity=self.similarity, time_limit=self.time_limit)
        with checking_usage():
            programs = [own(Command(line)) for line in commands]
        named = (
            own(name) if external else recogniser_from(name, self.segmenter, self.unwrap)
            for name, external in zip(chosen, is_external, strict=True)
        )
        return [*named, *programs]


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
