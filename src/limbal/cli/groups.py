"""Groups of options that several commands share. A command takes a group as one keyword, and Typer sees its fields."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from limbal.cli.common import Device, MatcherName, SegmenterFile, UnwrapName, Workers, recogniser_from, stage_files

if TYPE_CHECKING:
    from limbal.jobs.parallel import Runner
    from limbal.recognition.recogniser import Recogniser


@dataclass(frozen=True)
class Stages:
    matcher: MatcherName = None
    segmenter: SegmenterFile = None
    unwrap: UnwrapName = None
    min_quality: Annotated[float, typer.Option(min=0, max=100, help="Refuse an image of a lower quality score.")] = 0.0

    @property
    def files(self) -> list[Path]:
        return stage_files(self.matcher, self.segmenter, self.unwrap)

    def recogniser(self) -> "Recogniser":
        return recogniser_from(self.matcher, self.segmenter, self.unwrap, self.min_quality)


@dataclass(frozen=True)
class Running:
    workers: Workers = None
    scheduler: Annotated[
        str | None, typer.Option(help="Run on the Dask cluster with this scheduler, not here.", metavar="ADDRESS")
    ] = None
    device: Device = "cpu"

    def runner(self) -> "Runner":
        from limbal.jobs.parallel import Runner

        return Runner(self.workers, self.scheduler, self.device)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        name: each.annotation for name, each in signature.parameters.items() if is_dataclass(each.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**options: Any) -> None:
        made = {name: group(*map(options.pop, members[name])) for name, group in groups.items()}
        command(**options, **made)

    parameters = [
        member.replace(kind=each.kind)
        for name, each in signature.parameters.items()
        for member in members.get(name, {name: each}).values()
    ]
    vars(run)["__signature__"] = signature.replace(parameters=parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
