"""A progress bar with the time left, on standard error, shown only on a terminal."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")


def progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, total, description=description)
