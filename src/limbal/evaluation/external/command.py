"""A program that compares two image files and prints a score."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from limbal.errors import LimbalError

_FIELD = re.compile(r"\{(probe|reference)\}")
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])")


@dataclass(frozen=True)
class Command:
    """A command line with {probe} and {reference}, which stand for absolute paths. No shell sees it.

    The last line that it prints must hold one number.
    """

    line: str

    def __post_init__(self) -> None:
        if {*_FIELD.findall(self.line)} != {"probe", "reference"}:
            raise LimbalError(f"expected a command with {{probe}} and {{reference}}, got {self.line!r}")
        if not shutil.which(self.words[0]):
            raise LimbalError(f"{self.words[0]}: there is no such program, or it may not be run")

    @property
    def words(self) -> list[str]:
        try:
            return shlex.split(self.line.replace("\\", "\\\\") if os.name == "nt" else self.line)
        except ValueError as error:
            raise LimbalError(f"cannot split the command {self.line!r} into words: {str(error).lower()}") from error

    @property
    def programs(self) -> list[Path]:
        """The files among its words that hold code."""
        files = [Path(word) for word in self.words if os.path.isfile(word)]  # noqa: PTH113 (a word may be too long)
        return [file for file in files if file.suffix in (".py", ".sh", ".jar") or os.access(file, os.X_OK)]

    def __call__(self, probe: Path, reference: Path) -> float:
        paths = {"probe": probe, "reference": reference}
        words = [_FIELD.sub(lambda field: str(paths[field[1]].absolute()), word) for word in self.words]
        ended = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if ended.returncode:
            raise LimbalError(f"{ending(ended.returncode)}: {_last_line(ended.stderr)}".removesuffix(": "))
        if len(numbers := _NUMBER.findall(line := _last_line(ended.stdout))) != 1:
            raise LimbalError(f"expected one number in the last line that it printed, got {line!r}")
        return float(numbers[0])


def ending(status: int) -> str:
    return f"crashed with signal {-status}" if status < 0 else f"ended with exit status {status}"


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
