"""What comes from an eye is no more readable than the file that it came from."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from os.path import realpath
from pathlib import Path

_sources: ContextVar[tuple[Path, ...]] = ContextVar("sources", default=())


@contextmanager
def derived_from(sources: Iterable[Path | None]) -> Iterator[None]:
    """Whoever may not read one of `sources` may not read a file that this thread writes in the block."""
    token = _sources.set((*_sources.get(), *filter(None, sources)))
    try:
        yield
    finally:
        _sources.reset(token)


def widest_mode(folder: Path) -> int:
    """The mode for a new file in `folder`, before the umask.

    A source is guarded by its own mode, and by each folder above it that is not above the new file too.
    """
    if sys.platform == "win32":  # A file there takes its folder's access list, and has no mode.
        return 0o666
    files = {Path(realpath(source)) for source in _sources.get()}
    folders = {parent for file in files for parent in file.parents} - {folder, *folder.parents}
    mode, group = 0o666, _group_of_new_files(folder)
    for guard in files | folders:
        with suppress(OSError):  # What cannot be reached has not been read.
            status = guard.stat()
            needed = stat.S_IROTH if guard in files else stat.S_IXOTH
            others = status.st_mode & needed
            members = status.st_mode >> 3 & needed if status.st_gid == group else others
            mode &= stat.S_IRWXU | (stat.S_IRWXG if members else 0) | (stat.S_IRWXO if others else 0)
    return mode


def _group_of_new_files(folder: Path) -> int:
    status = folder.stat()
    return status.st_gid if sys.platform == "darwin" or status.st_mode & stat.S_ISGID else os.getegid()
