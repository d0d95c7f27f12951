"""Progress with the time left, on standard error: a bar on a terminal, and a line a minute in a log."""

import sys
from collections.abc import Iterable, Iterator
from datetime import timedelta
from operator import length_hint
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")

LOG_EVERY = 60  # seconds


def progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    with progress_bar() as bar:
        if bar.disable:
            yield from _logged(items, description, total or length_hint(items))
        else:
            yield from bar.track(items, total, description=description)


def _logged(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    since, before = monotonic(), 0
    for done, item in enumerate(items, 1):
        yield item
        if (elapsed := monotonic() - since) >= LOG_EVERY:
            left = timedelta(seconds=round(max(total - done, 0) * elapsed / (done - before)))
            print(f"{description}: {done}{f' of {total}, {left} left' if total else ''}", file=sys.stderr)
            since, before = since + elapsed, done
