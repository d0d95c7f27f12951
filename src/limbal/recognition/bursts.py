"""One template from several captures of an eye: the best frames of a clip, or a list of images."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter

import numpy as np

from limbal.analysis.examination import Examination, examine_found
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmenter import Segmenter, SegmenterLike
from limbal.analysis.tracking import RUN, follow
from limbal.analysis.utility import defocus, score
from limbal.errors import NoIrisError
from limbal.io.clips import Clip
from limbal.recognition.elastic import SECTORS, SLIP
from limbal.recognition.gabor import CODE_ANGLES, packed
from limbal.recognition.hamming import STEP

COMBINED = 5  # captures, at most
EXAMINED = 96  # frames of a longer clip, evenly spaced
LEAD = 1.5  # the best capture's vote; each other has 1


def score_of(seen: Examination) -> float:
    return score(seen.found, defocus(seen.original, seen.found))


def best_of(captures: Iterable[Examination | NoIrisError]) -> list[tuple[float, Examination]]:
    """Those of the highest quality, the best first, with their scores. If none shows an iris, the last says why."""
    refusal = NoIrisError.because("there are no images")

    def scored() -> Iterator[tuple[float, Examination]]:
        nonlocal refusal
        for capture in captures:
            if isinstance(capture, NoIrisError):
                refusal = capture
            else:
                yield score_of(capture), capture

    if best := heapq.nlargest(COMBINED, scored(), key=itemgetter(0)):
        return best
    raise refusal


def examined_frames(clip: Clip, segmenter: SegmenterLike) -> Iterator[Examination | NoIrisError]:
    """Frames from all through a clip. Limbal's own segmenter tracks the eye, and leaves out blinks."""
    pictures = clip.frames(step=max(1, -(-clip.length // EXAMINED)))
    while run := list(islice(pictures, RUN // 4)):
        frames = follow(segmenter, run) if isinstance(segmenter, Segmenter) else [None] * len(run)
        for picture, frame in zip(run, frames, strict=True):
            image = to_tensor(picture.image)
            try:
                if frame and (frame.blink or len(frame.eyes) != 1):
                    eyes = "a blink" if frame.blink else f"{len(frame.eyes)} eyes"
                    raise NoIrisError(frame.error) if frame.error else NoIrisError.because(f"the frames show {eyes}")
                yield examine_found(image, frame.eyes[0].found if frame else segmenter(image))
            except NoIrisError as error:
                yield error


def voted(code: np.ndarray, others: Sequence[tuple[np.ndarray, float]]) -> np.ndarray:
    """The code (2, angles) on which it and others agree. Each comes with its rotation from it, in degrees.

    Each sector of another slips to where it agrees most. Disputed bits are masked, and those that one shows are kept.
    """
    own, slips = _signs(code), np.arange(-SLIP, SLIP + 1)
    votes = LEAD * own
    for other, rotation in others:
        signs, shifts = _signs(other), round(rotation / STEP) + slips
        slipped = np.stack([np.roll(signs, shift, axis=1) for shift in shifts])
        agreement = (slipped * own).reshape(len(shifts), -1, SECTORS, CODE_ANGLES // SECTORS).sum((1, 3))
        chosen = (agreement - np.abs(slips)[:, None]).argmax(0).repeat(CODE_ANGLES // SECTORS)
        votes += slipped[chosen, :, np.arange(CODE_ANGLES)].T
    return packed(votes > 0, np.abs(votes) >= 1)


def _signs(code: np.ndarray) -> np.ndarray:
    """Bits (64, angles) as ±1, and 0 where they are masked."""
    bits, mask = np.unpackbits(code[..., None].view(np.uint8), axis=2, bitorder="little").transpose(0, 2, 1)
    return (2.0 * bits - 1) * mask
