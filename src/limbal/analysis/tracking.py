"""Following the eyes through a clip: each frame is looked at where the last one had them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from limbal.analysis.attributes import MEASURES
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import EASY, SEARCH_SIZES, Circle, Segmenter, default_segmenter
from limbal.analysis.utility import defocus, score
from limbal.errors import FileError, LimbalError, NoIrisError
from limbal.io.clips import Clip, Picture
from limbal.jobs.parallel import Runner

RUN = 32  # frames that one worker follows at a time; the first of each is searched afresh
RUN_PIXELS = 12_000_000  # the most in one run
AHEAD = 4  # frames that share a pass of the network
FRAME_COST = 0.016  # CPU-seconds
SHUT = 0.5  # the share of the pupil that must lie between the lids, or the frame is a blink


@dataclass(frozen=True)
class TrackedEye:
    """One eye in one frame."""

    found: Segmentation = field(repr=False)
    figures: Mapping[str, float | None]  # by their columns in `limbal measure`
    blink: bool  # whether the lids hide most of its pupil

    @classmethod
    def of(cls, image: Tensor, found: Segmentation) -> "TrackedEye":
        figures = {name: float(measure(image, found)) for name, measure in MEASURES.items() if name != "sharpness"}
        for name, edge in ("pupil", found.pupil), ("iris", found.iris):
            figures[f"{name}_x"], figures[f"{name}_y"] = edge.centre.tolist()
        quality = {"defocus": (blur := defocus(image, found)), "quality_score": score(found, blur)}
        return cls(found, {**figures, **quality, "confidence": found.confidence}, _pupil_shown(found) < SHUT)


@dataclass(frozen=True)
class Frame:
    """What one frame of a clip shows."""

    number: int  # from 0
    time: float | None  # seconds from the start; pages have none
    eyes: tuple[TrackedEye, ...]  # from the image's left to its right
    blink: bool
    error: str | None = None  # why there is no eye, unless that is a blink


def track(
    clip: str | Path | Clip, *, segmenter: Segmenter | None = None, runner: Runner | None = None
) -> Iterator[Frame]:
    """Measure each frame of a video, or each page of a picture, as it is read.

    Args:
        clip: Its path. If the file is cut off, a `FileError` follows the frames that it has.
        segmenter: Another than the shipped one.
        runner: Where to run. The figures do not depend on it.
    """
    runs = _Runs(clip if isinstance(clip, Clip) else Clip.open(clip))
    for frames in (runner or Runner()).each(partial(follow, segmenter or default_segmenter()), runs, RUN * FRAME_COST):
        if isinstance(frames, LimbalError):
            raise frames
        yield from frames
    if runs.error:
        raise runs.error


@torch.inference_mode()
def follow(segmenter: Segmenter, pictures: Sequence[Picture]) -> list[Frame]:
    """The frames of one run. Those before the first eye are judged where that is found."""
    frames, places = list[Frame](), list[Circle]()
    images = [to_tensor(picture.image) for picture in pictures]
    while ahead := images[len(frames) : len(frames) + AHEAD]:
        followed = list(zip(*(segmenter.near(ahead, place) for place in places), strict=False))
        for eyes in followed:
            frames.append(_frame(pictures[len(frames)], images[len(frames)], eyes))
        if not followed:
            frames.append(_searched(segmenter, pictures[len(frames)], ahead[0], places))
        is_first, places = not places, [Circle.round(eye.found) for eye in frames[-1].eyes] or places
        if is_first and places:
            for index, (frame, image) in enumerate(zip(frames[:-1], images, strict=False)):
                frames[index] = replace(frame, blink=True, error=None) if _is_shut(segmenter, image, places) else frame
    return frames


def _searched(segmenter: Segmenter, picture: Picture, image: Tensor, places: Sequence[Circle]) -> Frame:
    is_shut = _is_shut(segmenter, image, places)
    try:
        eyes = segmenter.eyes(image, SEARCH_SIZES[:1] if is_shut else SEARCH_SIZES)
        if places and any(_has_jumped(found, places[0]) for found in eyes):
            raise NoIrisError.because("no clear limbus can be made out")
    except NoIrisError as error:
        return Frame(picture.number, picture.time, (), is_shut, None if is_shut else str(error))
    return _frame(picture, image, eyes)


def _frame(picture: Picture, image: Tensor, eyes: Sequence[Segmentation]) -> Frame:
    tracked = tuple(TrackedEye.of(image, found) for found in eyes)
    return Frame(picture.number, picture.time, tracked, all(eye.blink for eye in tracked))


def _has_jumped(found: Segmentation, before: Circle) -> bool:
    """An iris keeps its size from frame to frame, so one that does not must be beyond doubt."""
    return found.confidence < EASY and not 0.85 < found.iris.radius / before.radius < 1 / 0.85


def _pupil_shown(found: Segmentation) -> float:
    """The share of its height that lies between the lids."""
    (x, y), radius = found.pupil.centre, found.pupil.stretch[1].norm()
    upper, lower = found.eyelids.at(x)
    return float((torch.minimum(lower, y + radius) - torch.maximum(upper, y - radius)) / (2 * radius))


def _is_shut(segmenter: Segmenter, image: Tensor, places: Sequence[Circle]) -> bool:
    return bool(places) and all(segmenter.is_shut(image, place) for place in places)


class _Runs(Iterable[list[Picture]]):
    """A clip's frames, a run at a time. An error in reading them waits until those before it are done."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.error: FileError | None = None

    def __length_hint__(self) -> int:
        return -(-self.clip.length // RUN) or 1000

    def __iter__(self) -> Iterator[list[Picture]]:
        run: list[Picture] = []
        try:
            for picture in self.clip.frames():
                run.append(picture)
                if len(run) >= min(RUN, RUN_PIXELS / picture.image.size):
                    yield run
                    run = []
        except FileError as error:
            self.error = error
        if run:
            yield run
