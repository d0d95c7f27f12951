"""The record of what made a template: a name for each stage of recognition."""

from functools import partial
from typing import NamedTuple


class Pipeline(NamedTuple):
    """A stage that is None is unknown, as in a file of version 1, and agrees with any other."""

    matcher: str  # its settings
    segmenter: str | None = None
    unwrapper: str | None = None

    def difference(self, other: "Pipeline") -> tuple[str, str, str] | None:
        """The first stage that both know and that differs, with its name here and in `other`.

        >>> Pipeline("gabor-1", None, "circular").difference(Pipeline("gabor-1", "0123456789ab", "ray-traced"))
        ('unwrapper', 'circular', 'ray-traced')
        """
        for stage, ours, theirs in zip(self._fields, self, other, strict=True):
            if ours and theirs and ours != theirs:
                return stage, ours, theirs
        return None

    def completed_by(self, other: "Pipeline") -> "Pipeline":
        """With each unknown stage taken from `other`."""
        return Pipeline(self.matcher, self.segmenter or other.segmenter, self.unwrapper or other.unwrapper)

    @property
    def is_intact(self) -> bool:
        """Whether the names that a file gave are text that fits on one line."""
        known = self.matcher, *(name for name in self[1:] if name is not None)
        return all(isinstance(name, str) and name and name.isprintable() for name in known)


def qualified_name(stage: object) -> str:
    """The name of a user's function or class. It has no module, which changes when a script is imported.

    >>> qualified_name(partial(round, ndigits=2))
    'round()'
    """
    while isinstance(stage, partial):
        stage = stage.func
    return f"{getattr(stage, '__qualname__', type(stage).__qualname__)}()"
