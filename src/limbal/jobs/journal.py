"""The record of a job in its output folder, from which the same command carries on.

It is a text file of JSON lines. The first holds the format's version and the job's settings, and each of the others a
finished item.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from torch import nn

from limbal.errors import FileError
from limbal.io.digests import short_digest
from limbal.io.files import file_errors, reading, refuse_overwrite

VERSION = 1
NAME = ".limbal-job.jsonl"
START_AGAIN = "use another folder, or --force to start again"


class Journal:
    """Starts a job in `folder`, or takes up the one that is there. No other run can until this one is closed.

    `settings` is everything that decides the output, as values that JSON can hold. A job with other settings is
    refused, unless `force` starts again. Only its owner can read the file.

        with Journal(folder, {"command": "generate", "seed": 1}) as journal:
            for index in range(len(journal), count):
                journal.add({"index": index, "file": make(index)})
            rows = list(journal)
    """

    def __init__(
        self, folder: str | Path, settings: Mapping[str, Any], *, force: bool = False, name: str = NAME
    ) -> None:
        self.folder, self.path = Path(folder), Path(folder, name)
        refuse_overwrite(self.path, force=True)
        with file_errors(self.path, "write"):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file = open(self.path, "a+b", 0, opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
            try:
                self._lock()
                self._count, self._size = 0, 0  # of the whole lines, the first included
                if not force:
                    self._take_up(json.loads(json.dumps(dict(settings))))
                self.resumed = self._count > 0  # whether an earlier run started this job
                self._file.truncate(self._size)
                if not self.resumed:
                    self.add({"version": VERSION, "settings": dict(settings)})
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The number of finished items."""
        return self._count - 1

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """The finished items in the order added, read from the file one at a time."""
        lines = self._lines()
        next(lines)
        return (record for record, _ in lines)

    def add(self, record: Mapping[str, Any]) -> None:
        """Note an item as finished. Write its files first: then a kill loses work, but never leaves a gap."""
        line = f"{json.dumps(dict(record))}\n".encode()
        with file_errors(self.path, "write"):
            try:
                written = 0
                while written < len(line):
                    written += self._file.write(line[written:])
            except OSError:
                self._file.truncate(self._size)
                raise
        self._count, self._size = self._count + 1, self._size + len(line)

    def close(self) -> None:
        self._file.close()

    def remove(self) -> None:
        """Close and delete the record, so that nothing is left to carry on from."""
        self.close()
        with file_errors(self.path, "remove"):
            self.path.unlink(missing_ok=True)

    def _lock(self) -> None:
        """The system lets go when the process ends, however it does."""
        with suppress(OSError):  # Some clusters' file systems have no locks.
            try:
                if sys.platform == "win32":
                    import msvcrt

                    self._file.seek(2**31 - 2)  # Locked bytes cannot be read there, so lock one past the end.
                    msvcrt.locking(self._file.fileno(), msvcrt.LK_NBLCK, 1)
                else:
                    import fcntl

                    fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError) as error:
                raise FileError(f"{self.folder}: another run is using this folder") from error

    def _take_up(self, settings: dict[str, Any]) -> None:
        for record, size in self._lines():
            if not self._count:
                self._check(record, settings)
            self._count, self._size = self._count + 1, self._size + size

    def _check(self, header: dict[str, Any], settings: dict[str, Any]) -> None:
        version, earlier = header.get("version"), header.get("settings")
        if not (isinstance(version, int) and isinstance(earlier, dict)):
            raise self.damaged()
        if version > VERSION:
            raise FileError(f"{self.path}: job format {version} is newer than {VERSION}; upgrade Limbal")
        for name in settings | earlier:
            if earlier.get(name) != settings.get(name):
                was, now = (json.dumps(side.get(name), ensure_ascii=False) for side in (earlier, settings))
                raise FileError(f"{self.folder}: holds a job with {name} {was}, not {now}; {START_AGAIN}")

    def _lines(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each line's record and length. A last line with no end was torn by a kill or a full disk."""
        with file_errors(self.path, "read"), self.path.open("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    return
                try:
                    record = json.loads(line)
                except ValueError as error:
                    raise self.damaged() from error
                if not isinstance(record, dict):
                    raise self.damaged()
                yield record, len(line)

    def damaged(self) -> FileError:
        return FileError(f"{self.path}: the record of the job is damaged; {START_AGAIN}")


def settings_in(folder: str | Path, name: str = NAME) -> dict[str, Any]:
    """The settings of the job that a folder holds. There are none if it holds none, or `Journal` will refuse it."""
    with suppress(FileError, KeyError, TypeError, ValueError), reading(Path(folder, name)) as lines:
        return dict(json.loads(lines.readline())["settings"])
    return {}


def described(stage: object) -> str:
    """As a setting: the name of a function or an object's class, and a digest of any networks that it holds."""
    words = [getattr(stage, "__name__", type(stage).__name__)]
    for network in getattr(stage, "__dict__", {}).values():
        if isinstance(network, nn.Module):
            weights = b"".join(tensor.numpy().tobytes() for tensor in network.state_dict().values())
            words.append(short_digest(weights))
    return " ".join(words)
