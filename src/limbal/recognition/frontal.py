"""`frontalize`: the picture that a camera in front of the eye would have taken."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from limbal.analysis.examination import Examination, Eye, examine
from limbal.analysis.inputs import as_greys, naming_file
from limbal.analysis.lifting import lift
from limbal.analysis.resampling import to_array
from limbal.analysis.segmentation import Segmentation
from limbal.errors import LimbalError
from limbal.eye.render import invented, render
from limbal.eye.scene import Camera
from limbal.io.notebook import card
from limbal.recognition.pictures import strip_picture
from limbal.recognition.recogniser import Recogniser

REACH = 4.0  # iris radii from its centre, past which there is only face
LEAST_REACH = 800  # pixels, so that an ordinary frame is lifted whole
LARGEST_WINDOW = 20_000_000  # pixels


@dataclass(frozen=True, eq=False)
class Frontal:
    """An eye as seen from the front. Its pictures are uint8: (H, W), and (64, 512) for the strip."""

    image: np.ndarray
    unseen: np.ndarray  # 255 where `image` shows something that the photograph did not
    strip: np.ndarray
    strip_unseen: np.ndarray  # 255 where `strip` shows no iris
    gaze: float  # of the photograph
    gaze_vertical: float

    @property
    def strip_picture(self) -> np.ndarray:
        """The strip in RGB, to be looked at."""
        return strip_picture(self.strip, self.strip_unseen > 0)

    def _repr_html_(self) -> str:
        figures = {"gaze": f"{self.gaze:.0f}°", "gaze vertical": f"{self.gaze_vertical:.0f}°"}
        return card("Frontal", {"Seen from the front": self.image, "Strip": self.strip_picture}, figures)


@torch.no_grad()
def frontalize(image: Eye, *, recogniser: Recogniser | None = None) -> Frontal:
    """Lift the image and render it with no gaze. Of a large frame only the part round the eye is lifted.

    Args:
        image: A path, a uint8 array (H, W), a Pillow image, a tensor or an `Examination`.
        recogniser: Its segmenter finds the eye, and the result's strip is the likeliest of its unwrapper's.
    """
    recogniser = recogniser or Recogniser()
    greys, window = to_array(image.original) if isinstance(image, Examination) else as_greys(image), np.s_[0:, 0:]
    with naming_file(image):
        seen = image if isinstance(image, Examination) else examine(greys, recogniser.segmenter)
        if greys[part := _window(seen.found)].shape != greys.shape and seen is not image:
            seen, window = examine(greys[part], recogniser.segmenter), part
    found = seen.found
    scene, strip = lift(seen.original, found), recogniser.unwrap(seen.image, seen)[0]

    width, room = scene.camera.width, float(1.2 * found.iris.radius)
    x = float(np.clip(scene.camera.x, min(room, width / 2), max(width - room, width / 2)))  # it is about to widen
    camera = replace(scene.camera, x=x, face=0.0, face_vertical=0.0)
    frontal = replace(scene, state=replace(scene.state, gaze=0.0, gaze_vertical=0.0), camera=camera)
    picture, unseen = _frontal_face(greys, scene.camera, x, window)
    picture[window], unseen[window] = to_array(render(frontal)), to_array(invented(frontal).float())
    return Frontal(picture, unseen, to_array(strip.pixels), to_array((strip.mask < 0.5).float()), *found.gaze.tolist())


def _window(found: Segmentation) -> tuple[slice, slice]:
    """The rows and columns to lift."""
    reach, (height, width) = max(round(REACH * float(found.iris.radius)), LEAST_REACH), found.shape
    x, y = found.iris.centre.round().int().tolist()
    top, bottom, left, right = max(y - reach, 0), min(y + reach, height), max(x - reach, 0), min(x + reach, width)
    if (size := (bottom - top) * (right - left)) > LARGEST_WINDOW:
        raise LimbalError(
            f"the eye and its surroundings take {size:,} pixels, and at most {LARGEST_WINDOW:,} can be frontalised; "
            "shrink the image"
        )
    return np.s_[top:bottom, left:right]


def _frontal_face(image: np.ndarray, camera: Camera, x: float, window: tuple[slice, slice]) -> tuple[np.ndarray, ...]:
    """The whole frame as a plane that turns to the camera while the iris moves to `x`, and where that is unseen."""
    across, down = np.cos(np.radians([float(camera.face), float(camera.face_vertical)]))
    top, left = (side.start for side in window)
    to_source = np.array(
        [[across, 0, left + float(camera.x) - across * (left + x)], [0, down, (1 - down) * (top + float(camera.y))]]
    )
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    face = cv2.warpAffine(image, to_source, image.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    unseen, columns = np.zeros_like(image), across * np.arange(image.shape[1]) + to_source[0, 2]
    unseen[:, (columns < -0.5) | (columns > image.shape[1] - 0.5)] = 255
    return face, unseen
