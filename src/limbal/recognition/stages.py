"""How each stage of recognition is named in a record, and built again from that name."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, TypeVar

from limbal.analysis.segmenter import Segmenter, SegmenterLike
from limbal.recognition.generations import generation, is_latest, load_generation
from limbal.recognition.matchers import matcher_recorded
from limbal.recognition.pipeline import qualified_name
from limbal.recognition.unwrapping import unwrapper_name, unwrapper_recorded

T = TypeVar("T")


@dataclass(frozen=True)
class Stage(Generic[T]):
    argument: str  # of `Recogniser`, and the commands' option
    kind: str  # of its weights
    name: Callable[[T], str]
    rebuild: Callable[[str], T | None]  # None unless it ships with Limbal. A recorded name is never imported.

    def following(self, own: T, recorded: str | None, given: bool) -> T:
        """The recorded stage in place of `own`, if it ships and `own` was not given.

        Given, the latest shipped weights stand for all their generations, as the name `learned` does.
        """
        if recorded is None or recorded == self.name(own) or (rebuilt := self.rebuild(recorded)) is None:
            return own
        is_generation = is_latest(self.kind, self.name(own)) and generation(self.kind, recorded)
        return rebuilt if is_generation or not given else own

    def advice(self, recorded: str) -> str:
        """What to pass in order to get the recorded stage."""
        option, keyword = f"--{self.argument}", f"Recogniser({self.argument}=...)"
        if self.rebuild(recorded) is not None:
            return f"leave out {option}, or {keyword} in Python, and the recorded one is used"
        if recorded.endswith("()"):
            return f"pass {recorded.removesuffix('()')} from Python, as {keyword}"
        return f"pass the one that made it, as {option} FILE or {keyword}"


def segmenter_name(segmenter: SegmenterLike) -> str:
    return segmenter.digest if isinstance(segmenter, Segmenter) else qualified_name(segmenter)


def segmenter_recorded(name: str) -> Segmenter | None:
    return load_generation(Segmenter, "segmenter", name)


STAGES: dict[str, Stage] = {  # by the fields of `Pipeline`
    "matcher": Stage("matcher", "matcher", attrgetter("settings"), matcher_recorded),
    "segmenter": Stage("segmenter", "segmenter", segmenter_name, segmenter_recorded),
    "unwrapper": Stage("unwrap", "frontalizer", unwrapper_name, unwrapper_recorded),
}
