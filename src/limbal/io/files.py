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
        _expect_file(path, "read")
        with path.open("rb") as stream:
            yield stream


def _expect_file(path: Path, action: str) -> None:
    if not stat.S_ISREG(mode := path.stat().st_mode):
        raise FileError(f"{path}: cannot {action}: it is a {'folder' if stat.S_ISDIR(mode) else 'device or pipe'}")


def read_file(path: Path) -> bytes:
    """Return all of a file."""
    with reading(path) as stream:
        return stream.read()


def refuse_overwrite(path: Path, force: bool) -> None:
    """Raise the error that writing `path` would, so that a command can fail before its work."""
    with file_errors(path, "write"):
        try:
            _expect_file(path, "write")
        except (FileNotFoundError, NotADirectoryError):
            pass
        else:
            if not force:
                raise FileError(f"{path}: already exists; use --force to overwrite it")
        parent = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
        if not parent.is_dir():
            raise FileError(f"{path}: cannot write: {parent} is not a folder")
        if not os.access(parent, os.W_OK | os.X_OK):
            raise FileError(f"{path}: cannot write: the folder {parent} is read-only")


@contextmanager
def writing(path: Path, *, force: bool = False, private: bool = False) -> Iterator[BinaryIO]:
    """Open a stream that becomes `path` when the block ends without an error.

    Missing folders are made. A `private` file can be read by its owner only, from its first byte, and one that
    replaces another by no more people than that could.
    """
    refuse_overwrite(path, force)
    with file_errors(path, "write"):
        target = path.resolve()  # Write through a symbolic link, as a plain open does.
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".limbal-{secrets.token_hex(8)}.part")
        mode = 0o600 if private else target.stat().st_mode & 0o666 if target.exists() else 0o666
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
