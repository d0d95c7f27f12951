"""The plane of the face, and how the lids move in it."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.eye import optics
from limbal.eye.scene import Camera, Scalar, Scene, State, is_nought

PIVOT_DEPTH = 10.5  # from the limbus back to the centre of rotation
# Chosen by eye, on edits of real images:
FOLLOWING = 0.75  # the share of an upward or downward turn of the eye that the lids follow
LID_WIDTH = 14.0  # a lid moves in proportion to its gap from the other, and fades to the sides over this distance
LID_HEIGHT = 9.0  # and up the skin over this one
CORE = 1.5  # iris radii, within which a photograph's face foreshortens truly
LEAST_SLOPE = 0.3  # and it is nowhere stretched by more than the inverse of this


def following(camera: Camera, gaze: Scalar, gaze_vertical: Scalar, moved: bool) -> Camera:
    """The camera after a change of gaze: the whole face turns if the camera `moved`, and otherwise the lids follow."""
    up = gaze_vertical * (1.0 if moved else FOLLOWING)
    return replace(camera, face=camera.face + gaze * moved, face_vertical=camera.face_vertical + up)


def curves(lids: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The heights at x of the upper and the lower of two quadratics."""
    upper, lower = (a + (b + c * x) * x for a, b, c in lids)
    return upper, lower


def face_origin(state: State, camera: Camera) -> Tensor:
    """Where the limbus would be seen, from where it is, if the eye looked the way that the face does."""
    straight, turned = optics.axis(camera.face, camera.face_vertical), optics.axis(state.gaze, state.gaze_vertical)
    return PIVOT_DEPTH * (straight - turned)


def face_plane(state: State, camera: Camera, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The points of the face that the camera sees at (x, y) from the centre of the limbus."""
    origin = face_origin(state, camera)
    x = (x - origin[0]) / optics.radians(camera.face).cos()
    y = (y - origin[1]) / optics.radians(camera.face_vertical).cos()
    if is_nought(state.roll):  # A row and a column then stay one.
        return x, y
    roll = optics.radians(state.roll)
    return x * roll.cos() - y * roll.sin(), x * roll.sin() + y * roll.cos()


def face_at_rest(scene: Scene, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The points of the face seen at (x, y), traced back to where they lay before the lids moved.

    Everything near a margin moves with it as one piece, so lashes keep their shape.
    """
    if source := scene.source:
        core = CORE * float(scene.anatomy.limbus_radius)
        x = _filling(x, source.face, scene.camera.face, source.x / source.scale, source.width / source.scale, core)
        y = _filling(
            y,
            source.face_vertical,
            scene.camera.face_vertical,
            source.y / source.scale,
            source.height / source.scale,
            core,
        )
    x, y = face_plane(scene.state, scene.camera, x, y)
    if is_nought(scene.state.upper_lid) and is_nought(scene.state.lower_lid):
        return x, y
    upper, lower = curves(scene.anatomy.lids, x)
    widest = (scene.anatomy.lids[1, 0] - scene.anatomy.lids[0, 0]).clamp(min=1)
    share = F.softplus((lower - upper) / widest, beta=8).clamp(max=1.3) * torch.exp(-((x / LID_WIDTH) ** 4))
    rise, drop = scene.state.upper_lid * share, scene.state.lower_lid * share
    upper, lower = upper - rise, lower + drop
    shift = torch.lerp(rise, -drop, smoothstep((y - upper) / (lower - upper).clamp(min=1.0)))
    return x, y + shift * (1 - smoothstep(torch.maximum(upper - y, y - lower) / LID_HEIGHT - 0.2))


def _filling(x: Tensor, before: Scalar, after: Scalar, middle: Scalar, size: Scalar, core: float) -> Tensor:
    """A photograph has no more face to give as it foreshortens, so beyond the `core` it is stretched to fill the frame.

    `middle` is the eye's place along this axis, and `size` the frame's.
    """
    squeeze = math.cos(math.radians(before)) / math.cos(math.radians(after))
    if squeeze < 1.001:
        return x
    edge = torch.where(x < 0, float(middle), float(size - middle)).clamp(min=1)
    knee = (0.8 * edge).clamp(max=core) / squeeze
    inner, inner_edge = (value / (1 + (value / knee) ** 6) ** (1 / 6) for value in (x, edge))
    slope = ((0.99 * edge - squeeze * inner_edge) / (edge - inner_edge)).clamp(min=LEAST_SLOPE)
    return torch.lerp(inner, x, slope / squeeze)


def smoothstep(t: Tensor) -> Tensor:
    t = t.clamp(0, 1)
    return t * t * (3 - 2 * t)
