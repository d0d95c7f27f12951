"""Clips: videos, and pictures of several pages. Their frames are read one at a time."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import cv2
import numpy as np

from limbal.errors import FileError
from limbal.io.files import file_errors, reading, writing
from limbal.io.foreign import is_video
from limbal.io.pixels import MAX_PIXELS, TOO_LARGE, decode_pages, pages_in

USUAL_RATE = 10.0  # frames a second, at which pages are shown
WHOLE = 0.9  # the least share of the frames that a video declares, which it must have; the count can be an estimate
HEADER = 1024  # bytes


class Picture(NamedTuple):
    """One frame."""

    number: int  # from 0
    time: float | None  # seconds from the start; pages have none
    image: np.ndarray  # uint8 (H, W)


@dataclass(frozen=True)
class Clip:
    path: Path
    length: int  # frames, as the file declares them; 0 if it does not
    rate: float  # frames a second
    pages: Sequence[int] = ()  # of a picture

    @classmethod
    def open(cls, path: str | Path) -> "Clip":
        """A video, or a picture with any number of pages. The content decides, not the name."""
        with reading(path := Path(path)) as stream:
            if not is_video(stream.read(HEADER)):
                pages = pages_in(stream, path)
                return cls(path, len(pages), USUAL_RATE, pages)
        with _capturing(path) as video:
            rate, length = video.get(cv2.CAP_PROP_FPS), video.get(cv2.CAP_PROP_FRAME_COUNT)
            return cls(path, int(length) if 0 < length < 1e9 else 0, rate if 0 < rate < 1e4 else USUAL_RATE)

    def frames(self, step: int = 1) -> Iterator[Picture]:
        """Each `step`th frame. If the file is cut off, a `FileError` follows the frames that it has."""
        if self.pages:
            with reading(self.path) as stream:
                for number, image in zip(count(0, step), decode_pages(stream, self.path, self.pages[::step])):
                    yield Picture(number, None, image)
            return
        with _capturing(self.path) as video:
            for number in count():
                if not video.grab():
                    break
                if number % step == 0 and (colours := video.retrieve()[1]) is not None:
                    seconds = video.get(cv2.CAP_PROP_POS_MSEC) / 1000 or number / self.rate
                    yield Picture(number, round(seconds, 6), cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY))
        if number < max(1, WHOLE * self.length - 1):
            raise FileError(f"{self.path}: the video is damaged or cut off after {number:,} frames")


def is_clip(path: Path) -> bool:
    """Whether a file is a video, or a picture of several pages. A damaged one is reported when it is read."""
    with suppress(FileError), reading(path) as stream:
        return is_video(stream.read(HEADER)) or len(pages_in(stream, path)) > 1
    return False


@contextmanager
def writing_video(path: Path, rate: float, note: str, force: bool) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds an RGB frame to a Motion JPEG AVI, which becomes `path` when the block ends."""
    video = cv2.VideoWriter()

    def add(frame: np.ndarray) -> None:
        codec = cv2.VideoWriter.fourcc(*"MJPG")
        if not (video.isOpened() or video.open(str(draft), cv2.CAP_OPENCV_MJPEG, codec, rate, frame.shape[1::-1])):
            raise FileError(f"{path}: cannot write a video of {frame.shape[1]}×{frame.shape[0]}")
        video.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

    with writing(path, force=force) as stream, TemporaryDirectory(".part", ".limbal-", path.resolve().parent) as folder:
        draft = Path(folder, "video.avi")
        try:
            yield add
        finally:
            video.release()
        with file_errors(path, "write"), draft.open("rb") as made:
            header = bytearray(made.read(HEADER))
            padding = header.index(b"JUNK") + 8  # which readers skip
            header[padding : padding + len(note)] = note.encode()
            stream.write(header)
            shutil.copyfileobj(made, stream)


@contextmanager
def _capturing(path: Path) -> Iterator[cv2.VideoCapture]:
    """FFmpeg could take a name for an address or a pattern, and OpenCV takes only UTF-8, so it gets the open file."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # FFmpeg would print lines of its own.
    with reading(path) as stream:
        name = f"/dev/fd/{stream.fileno()}" if os.name == "posix" else str(path.absolute())
        log: Any = getattr(cv2.utils, "logging", cv2)  # as OpenCV 5 and 4 have it
        level = log.setLogLevel(0)  # So would OpenCV.
        video = cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        log.setLogLevel(level)
    try:
        if not video.isOpened():
            raise FileError(f"{path}: the video is damaged or cut off, or its codec is unknown")
        if video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise FileError(f"{path}: {TOO_LARGE}")
        yield video
    finally:
        video.release()
