"""What lies in front of the eyeball: whatever turns its render back into the photograph.

So lashes, shadows and glints stay put when the tissue behind them moves.
"""

import cv2
import numpy as np
import torch

from limbal.analysis.lifting.filling import Array, mix, push_pull_inpaint, ramp
from limbal.analysis.lifting.window import Window
from limbal.eye import lids, optics
from limbal.eye.layer import Layer
from limbal.eye.render import cornea_centre, eyeball
from limbal.eye.scene import Scene


def take_front(window: Window, scene: Scene) -> tuple[Layer, Layer]:
    """The face and the glints, for a scene that already has its eyeball."""
    ball = eyeball(scene, window.x, window.y, window.hit).numpy()
    pixels = mix(window.pixels, ball, window.beyond * (1 - window.skin) * ramp(window.inside, -1, 0))
    veiled = np.minimum(4 * window.veil, 1)
    # Over the dark pupil a lash or a shadow cannot be seen, so it is carried in from the iris beside it.
    lit = ramp(window.past_pupil, 1, 4) * (1 - window.glint)
    # Over the iris, what is brighter than the eyeball is a reflection. Over the sclera it is more light.
    shade = np.minimum(pixels / np.maximum(ball, 0.02), 1 + ramp(window.inside, -0.7, -1.2))
    shade = mix(1 - window.veil * (1 - push_pull_inpaint(shade, lit * (1 - window.skin))), shade, lit)
    shade = 1 - veiled * (1 - shade)

    in_pupil = ramp(window.past_pupil, -3, -12) * (1 - window.veil)
    sparkling = np.minimum(4 * window.glint, 1)
    on_cornea = _wholly_on_cornea(window)
    reflected = np.maximum(sparkling * on_cornea * (1 - window.skin), in_pupil)
    glints = reflected * np.clip((pixels / np.maximum(shade, 0.1) - ball) / np.maximum(1 - ball, 0.02), -0.02, 3)
    rest = np.maximum(pixels - shade * (ball + glints * (1 - ball)), -0.01)
    off_margin = np.maximum(ramp(np.abs(window.past_pupil), 2, 5), window.glint)  # or the pupil would leave a ghost
    rest *= np.maximum(veiled, sparkling * (on_cornea < 1)) * off_margin

    face = np.zeros((2, *window.frame.pixels.shape), np.float32)
    face[1] = window.frame.pixels.numpy()
    face[0][window.place], face[1][window.place] = window.light * np.stack(
        [(1 - window.skin) * shade, mix(rest, pixels, window.skin)]
    )
    return _on_face(face, window, scene), window.layer(glints, cornea_centre(scene.anatomy, optics.pose(scene.state)))


def _wholly_on_cornea(window: Window) -> Array:
    """Each glint is the cornea's, and moves with it, or is not. Half of one would be left behind as a ghost."""
    _, glints = cv2.connectedComponents((window.glint > 0).view(np.uint8))
    inside = np.bincount(glints.ravel(), (window.inside * window.glint).ravel())
    return (inside > 0)[glints.astype(np.intp)] * ramp(window.inside, -0.3, 0)


def invented_face(window: Window, scene: Scene) -> Layer:
    """A face that passes the eyeball only where it is clear, and is itself 1 beyond the photograph."""
    face = np.zeros((2, *window.frame.pixels.shape), np.float32)
    face[0][window.place] = (1 - np.maximum(window.veil, window.skin)) * (1 - window.glint)
    face[1] = 1
    face[1][window.photograph] = 0
    return _on_face(face, window, scene)


def _on_face(channels: Array, window: Window, scene: Scene) -> Layer:
    frame = window.frame
    first_two = torch.tensor([0, frame.pitch], dtype=torch.float64)
    x, y = lids.face_plane(scene.state, scene.camera, frame.left + first_two, frame.top + first_two)
    return Layer(torch.from_numpy(channels), float(x[0]), float(y[0]), float(x.diff()), float(y.diff()))
