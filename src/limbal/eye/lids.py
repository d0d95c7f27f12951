"""The plane of the face, and how the lids move in it."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.eye import optics
from limbal.eye.scene import Camera, Scalar, Scene, State, as_tensor, is_nought

PIVOT_DEPTH = 10.5  # from the limbus back to the centre of rotation
# Chosen by eye, on edits of real images:
FOLLOWING = 0.75  # the share of an upward or downward turn of the eye that the lids follow
LID_WIDTH = 14.0  # a lid moves in proportion to its gap from the other, and fades to the sides over this distance
LID_HEIGHT = 9.0  # and up the skin over this one
CORE = 1.5  # iris radii, within which a photograph's face moves truly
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
    x, y = face_plane(scene.state, scene.camera, x, y)
    if source := scene.source:
        taken = State(gaze=source.face, gaze_vertical=source.face_vertical)
        edges, wanted = _sides(taken, source), _sides(scene.state, scene.camera)
        core = CORE * float(scene.anatomy.limbus_radius)
        x, y = (_filling(*axis, core) for axis in zip((x, y), edges, wanted, strict=True))
    if is_nought(scene.state.upper_lid) and is_nought(scene.state.lower_lid):
        return x, y
    upper, lower = curves(scene.anatomy.lids, x)
    widest = (scene.anatomy.lids[1, 0] - scene.anatomy.lids[0, 0]).clamp(min=1)
    share = F.softplus((lower - upper) / widest, beta=8).clamp(max=1.3) * torch.exp(-((x / LID_WIDTH) ** 4))
    rise, drop = scene.state.upper_lid * share, scene.state.lower_lid * share
    upper, lower = upper - rise, lower + drop
    shift = torch.lerp(rise, -drop, smoothstep((y - upper) / (lower - upper).clamp(min=1.0)))
    y = y + shift * _following_lid(torch.maximum(upper - y, y - lower))
    if source:  # Closing lids draw skin in from the top and the bottom.
        closing = (
            -torch.stack([as_tensor(scene.state.upper_lid), as_tensor(scene.state.lower_lid)]).detach().clamp(max=0)
        )
        room = torch.tensor(edges[1]) - scene.anatomy.lids[:, 0].abs()  # With little, only lashes would be stretched.
        drawn = closing * _following_lid(room + closing) * smoothstep(room / 2 - 1.2)
        y = _filling(y, edges[1], (torch.tensor(edges[1]) + drawn).tolist(), core)
    return x, y


def _following_lid(distance: Tensor) -> Tensor:
    """The share of a lid's move that skin makes at this distance from its margin."""
    return 1 - smoothstep(distance / LID_HEIGHT - 0.2)


@torch.no_grad()
def _sides(state: State, camera: Camera) -> list[list[float]]:
    """How far a frame reaches over the face: to the left and the right, and then up and down."""
    x, y = torch.tensor([[0.0, camera.width - 1]]), torch.tensor([[0.0], [camera.height - 1]])
    corners = face_plane(state, camera, (x - camera.x) / camera.scale, (y - camera.y) / camera.scale)
    return [[max(-float(axis.min()), 1.0), max(float(axis.max()), 1.0)] for axis in corners]


def _filling(x: Tensor, edges: list[float], wanted: list[float], core: float) -> Tensor:
    """A photograph has no more face than its `edges`, so beyond the `core` it is stretched as far as is `wanted`."""
    for side, edge, reach in zip((-1, 1), edges, wanted, strict=True):
        if reach > 1.001 * edge:
            knee = min(0.8 * edge, core)
            inner, inner_reach = (value / (1 + (value / knee) ** 6) ** (1 / 6) for value in (x, reach))
            slope = max((edge - inner_reach) / (reach - inner_reach), LEAST_SLOPE)
            x = torch.where(side * x > 0, torch.lerp(inner, x, slope), x)
    return x


def smoothstep(t: Tensor) -> Tensor:
    t = t.clamp(0, 1)
    return t * t * (3 - 2 * t)
