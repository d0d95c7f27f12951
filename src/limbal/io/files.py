"""Reading files, and writing them whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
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
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a file to be read."""
    with file_errors(path, "read"), path.open("rb") as stream:
        yield stream


def read_file(path: Path) -> bytes:
    """Return all of a file."""
    with reading(path) as stream:
        return stream.read()


def refuse_overwrite(path: Path, force: bool) -> None:
    """Raise the error that writing `path` would, so that a command can fail before its work."""
    with file_errors(path, "write"):
        if not path.exists():
            parent = next(parent for parent in path.absolute().parents if parent.exists())
            if not parent.is_dir():
                raise FileError(f"{path}: cannot write: {parent} is not a folder")
        elif not path.is_file():
            raise FileError(f"{path}: cannot write: it is a {'folder' if path.is_dir() else 'device or pipe'}")
        elif not force:
            raise FileError(f"{path}: already exists; use --force to overwrite it")


@contextmanager
def writing(path: Path, *, force: bool = False, private: bool = False) -> Iterator[BinaryIO]:
    """Open a stream that becomes `path` when the block ends without an error.

    Missing folders are made. A `private` file can be read by its owner only, from its first byte.
    """
    refuse_overwrite(path, force)
    with file_errors(path, "write"):
        target = path.resolve()  # Write through a symbolic link, as a plain open does.
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".limbal-{secrets.token_hex(8)}.part")
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as stream:
                yield stream
            refuse_overwrite(path, force)  # It may have appeared in the meantime.
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_file(path: Path, data: bytes, *, force: bool = False, private: bool = False) -> None:
    """Write `data` to `path`, whole or not at all."""
    with writing(path, force=force, private=private) as stream:
        stream.write(data)
