"""`frontalize`: the picture that a camera in front of the eye would have taken."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from limbal.analysis.examination import examine
from limbal.analysis.lifting import lift
from limbal.analysis.resampling import to_array, to_tensor
from limbal.eye.render import invented, render
from limbal.io.notebook import card
from limbal.recognition.pictures import strip_picture
from limbal.recognition.recogniser import Recogniser


@dataclass(frozen=True, eq=False)
class Frontal:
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
def frontalize(image: np.ndarray, *, recogniser: Recogniser | None = None) -> Frontal:
    """Lift the image and render it with no gaze. The strip is the likeliest of the recogniser's unwrapping."""
    recogniser, pixels = recogniser or Recogniser(), to_tensor(image)
    seen = examine(pixels, recogniser.segmenter)
    scene, strip = lift(pixels, seen.found), recogniser.unwrap(seen.image, seen)[0]

    width, room = scene.camera.width, float(1.2 * seen.found.iris.radius)
    x = float(np.clip(scene.camera.x, min(room, width / 2), max(width - room, width / 2)))  # it is about to widen
    camera = replace(scene.camera, x=x, face=0.0, face_vertical=0.0)
    scene = replace(scene, state=replace(scene.state, gaze=0.0, gaze_vertical=0.0), camera=camera)
    picture, unseen = to_array(render(scene)), to_array(invented(scene).float())
    return Frontal(
        picture, unseen, to_array(strip.pixels), to_array((strip.mask < 0.5).float()), *seen.found.gaze.tolist()
    )
