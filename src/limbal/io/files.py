"""Reading files, and writing them whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from limbal.errors import FileError
from limbal.io.permissions import widest_mode


@contextmanager
def file_errors(path: Path, action: str) -> Iterator[None]:
    """Turn the operating system's errors into one line: "`path`: cannot `action`: cause"."""
    try:
        yield
    except OSError as error:
        raise FileError(f"{path}: cannot {action}: {(error.strerror or str(error)).lower()}") from error


@contextmanager
def reading(path: Path) -> Iterator[BufferedReader]:
    """Open a file to be read. A pipe might never answer, and a device never end."""
    with file_errors(path, "read"):
        _expect_file(path, "read", path.stat().st_mode)
        with path.open("rb") as stream:
            yield stream


def _expect_file(path: Path, action: str, mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise FileError(f"{path}: cannot {action}: it is a {'folder' if stat.S_ISDIR(mode) else 'device or pipe'}")


def read_file(path: Path) -> bytes:
    """Return all of a file."""
    with reading(path) as stream:
        return stream.read()


def refuse_overwrite(path: Path, force: bool) -> None:
    """Raise the error that writing `path` would, so that a command can fail before its work."""
    with file_errors(path, "write"):
        target = Path(os.path.realpath(path))  # as `writing` finds it, even by way of a folder that is missing
        try:
            _expect_file(path, "write", target.stat().st_mode)
        except (FileNotFoundError, NotADirectoryError):
            pass
        else:
            if not force:
                raise FileError(f"{path}: already exists; use --force to overwrite it")
        parent = next(parent for parent in target.parents if parent.exists())
        if not parent.is_dir():
            raise FileError(f"{path}: cannot write: {parent} is not a folder")
        if not os.access(parent, os.W_OK | os.X_OK):
            raise FileError(f"{path}: cannot write: the folder {parent} is read-only")


@contextmanager
def writing(path: Path, *, force: bool = False, private: bool = False) -> Iterator[BinaryIO]:
    """Open a stream that becomes `path` when the block ends without an error.

    Missing folders are made. From its first byte, a `private` file can be read by its owner only, and any other by no
    more people than the file that it replaces, or those that it is `derived_from`.
    """
    refuse_overwrite(path, force)
    with file_errors(path, "write"):
        target = path.resolve()  # Write through a symbolic link, as a plain open does.
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".limbal-{secrets.token_hex(8)}.part")
        mode = 0o600 if private else widest_mode(target.parent) & (target.stat().st_mode if target.exists() else 0o666)
        try:
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as stream:
                yield stream
            refuse_overwrite(path, force)  # It may have appeared in the meantime.
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_file(path: Path, data: bytes, *, force: bool = False, private: bool = False) -> None:
    """Write `data` to `path`, whole or not at all."""
    write_files({path: data}, force=force, private=private)


def write_files(files: Mapping[Path, bytes], *, force: bool = False, private: bool = False) -> None:
    """Write several files. None takes its name before all are on the disk, so a full one leaves no part of the set."""
    with ExitStack() as drafts:
        for path, data in files.items():
            stream = drafts.enter_context(writing(path, force=force, private=private))
            stream.write(data)
            stream.flush()
