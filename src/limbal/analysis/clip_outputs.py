"""What `measure` can write for a clip: an overlay video, a mask for each frame, and a plot over time."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np

from limbal.analysis.overlay import EYELIDS, mask_image, overlay
from limbal.analysis.segmenter import Segmenter
from limbal.analysis.tracking import Frame, track
from limbal.errors import FileError
from limbal.io.clips import Clip, writing_video
from limbal.io.files import write_file
from limbal.io.images import write_image
from limbal.io.notes import EDITED
from limbal.jobs.parallel import Runner

PANELS = {"Pupil radius, pixels": ("pupil_radius",), "Gaze, degrees": ("gaze", "gaze_vertical")}


@dataclass(frozen=True)
class ClipJob:
    """A clip to measure, and where to write its video, its folder of masks and its plot, if anywhere."""

    path: Path
    overlay: Path | None = None
    masks: Path | None = None
    plot: Path | None = None

    def run(self, segmenter: Segmenter, runner: Runner, force: bool = False) -> Iterator[Frame]:
        """Each frame as it is measured. Those of a clip that is cut off are written too, before its error."""
        clip, course, failure = Clip.open(self.path), _Course(), None
        pictures = clip.frames()
        with ExitStack() as files:
            if self.overlay:
                add = files.enter_context(writing_video(self.overlay, clip.rate, f"Overlay. {EDITED}", force))
            try:
                for frame in track(clip, segmenter=segmenter, runner=runner):
                    if self.overlay or self.masks:
                        image, eyes = next(pictures).image, [eye.found for eye in frame.eyes]
                    if self.overlay:
                        add(_captioned(overlay(image, *eyes) if eyes else np.dstack([image] * 3), frame))
                    if self.masks:
                        mask = mask_image(*eyes) if eyes else 0 * image
                        write_image(self.masks / f"{frame.number:06}.png", mask, note=f"Mask. {EDITED}", force=force)
                    course.add(frame)
                    yield frame
            except FileError as error:
                if not course.times:
                    raise
                failure = error
        if self.plot:
            write_file(self.plot, course.plot("Page" if clip.pages else "Seconds"), force=force)
        if failure:
            raise failure


def _captioned(picture: np.ndarray, frame: Frame) -> np.ndarray:
    size, text = len(picture) / 600, f"{frame.number} {'blink' * frame.blink}"
    return cv2.putText(picture, text, (4, round(30 * size)), cv2.FONT_HERSHEY_SIMPLEX, size, EYELIDS, 1, cv2.LINE_AA)


class _Course:
    """A few numbers of each frame. Of several eyes, they are those of the one on the image's left."""

    def __init__(self) -> None:
        self.times, self.blinks = array("d"), array("b")
        self.values: dict[str, array[float]] = defaultdict(lambda: array("f"))

    def add(self, frame: Frame) -> None:
        self.times.append(frame.number if frame.time is None else frame.time)
        self.blinks.append(frame.blink)
        figures = frame.eyes[0].figures if frame.eyes and not frame.blink else {}
        for name in (name for names in PANELS.values() for name in names):
            self.values[name].append(math.nan if (value := figures.get(name)) is None else value)

    def plot(self, unit: str) -> bytes:
        from matplotlib.figure import Figure  # slow to import

        figure, blinks = Figure((10, 5), layout="constrained"), np.array(self.blinks, bool)
        for axes, (label, names) in zip(figure.subplots(len(PANELS), sharex=True), PANELS.items(), strict=True):
            for name in names:
                axes.plot(self.times, self.values[name], linewidth=1, label=name.replace("_", " "))
            shading = {"color": "0.8", "step": "mid", "transform": axes.get_xaxis_transform()}
            axes.fill_between(self.times, 0, blinks, label="blink", linewidth=0, **shading)
            axes.set_ylabel(label)
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        figure.supxlabel(unit)
        figure.savefig(stream := BytesIO(), format="png", dpi=120, metadata={"Comment": f"Overlay. {EDITED}"})
        return stream.getvalue()
