"""What a user gives to have a matcher of their own tested."""

import math
import re
from dataclasses import dataclass
from pathlib import PureWindowsPath

from limbal.errors import LimbalError
from limbal.evaluation.external.command import Command

TIME_LIMIT = 60.0
REFERENCE = re.compile(r"(.+):([^\W\d][\w.]*)")  # MODULE:NAME or FILE.py:NAME


@dataclass(frozen=True)
class ImageMatcher:
    """A matcher of whole images, which are `uint8` arrays (H, W).

    `source` is one of:

    - `function(probe, reference)`, which gives a distance;
    - an object or a class with `template(image)`, and `distance(probe, reference)` or `similarity(probe, reference)`
      of two templates;
    - the text "MODULE:NAME" or "FILE.py:NAME" for either;
    - a `Command`.

    With `similarity`, a higher score is a better match. A call fails after `time_limit` seconds. `name` is for reports.
    """

    source: object
    similarity: bool = False
    time_limit: float = TIME_LIMIT
    name: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.source, str) and not REFERENCE.fullmatch(self.source):
            raise LimbalError(f"expected a matcher as MODULE:NAME or FILE.py:NAME, got {self.source!r}")
        if not 0 < self.time_limit < math.inf:
            raise LimbalError(f"expected a time limit above 0 seconds, got {self.time_limit:g}")

    @property
    def label(self) -> str:
        """Its `name`, or one that holds no path."""
        if self.name:
            return self.name
        if isinstance(self.source, Command):
            return " ".join(PureWindowsPath(word).name for word in self.source.words if "{" not in word)[:60]
        if isinstance(self.source, str):
            module, _, name = self.source.rpartition(":")
            return f"{PureWindowsPath(module).name.removesuffix('.py')}:{name}"
        return getattr(self.source, "__name__", type(self.source).__name__)
