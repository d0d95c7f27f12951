"""Where a point of one scene's image lies in that of another scene of the same eye. Points are pixels (h, w)."""

import torch
from torch import Tensor

from limbal.eye import lids, optics
from limbal.eye.render import cornea_centre
from limbal.eye.scene import Camera, Scene
from limbal.eye.tissue import Annulus

NEWTON_STEPS = 6
Points = tuple[Tensor, Tensor]


def on_iris(scene: Scene, other: Scene, x: Tensor, y: Tensor) -> Points:
    """For points of the iris, by the tissue law. Those of the pupil keep their share of its radius."""
    here, there = (Annulus.of(each.anatomy, each.state.pupil_ratio) for each in (scene, other))
    hit = optics.trace(scene.anatomy, optics.pose(scene.state), *_in_view(scene.camera, x, y))
    depth, turn, outside = here.to_tissue(hit.iris)
    centre = scene.anatomy.pupil_offset.view(2, 1, 1)
    radius = (hit.iris - centre).norm(dim=0)
    points = torch.lerp(centre, there.from_tissue(depth, turn), radius / (radius - outside.clamp(max=0) + 1e-9))
    return _in_pixels(other.camera, *optics.project(other.anatomy, optics.pose(other.state), points))


def on_sclera(scene: Scene, other: Scene, x: Tensor, y: Tensor) -> Points:
    points = optics.trace_sclera(scene.anatomy, optics.pose(scene.state), *_in_view(scene.camera, x, y))
    return _in_pixels(other.camera, *optics.project_sclera(other.anatomy, optics.pose(other.state), *points))


def on_cornea(scene: Scene, other: Scene, x: Tensor, y: Tensor) -> Points:
    """For reflections."""
    here, there = (cornea_centre(each.anatomy, optics.pose(each.state)) for each in (scene, other))
    (x, y), (across, down) = _in_view(scene.camera, x, y), there - here
    return _in_pixels(other.camera, x + across, y + down)


def on_face(scene: Scene, other: Scene, x: Tensor, y: Tensor) -> Points:
    """For skin, lids and lashes. The other scene's `lids.face_at_rest` is inverted by Newton's method."""

    def at_rest(of: Scene, points: Tensor) -> Tensor:
        return torch.stack(torch.broadcast_tensors(*lids.face_at_rest(of, points[0], points[1])))

    points = torch.stack(torch.broadcast_tensors(*_in_view(scene.camera, x, y)))
    wanted, nudges = at_rest(scene, points), 0.05 * torch.eye(2)[..., None, None]
    for _ in range(NEWTON_STEPS):
        now = at_rest(other, points)
        if (miss := wanted - now).abs().max() < 1e-3:
            break
        (a, c), (b, d) = ((at_rest(other, points + nudge) - now).detach() / 0.05 for nudge in nudges)
        points = points + torch.stack([d * miss[0] - b * miss[1], a * miss[1] - c * miss[0]]) / (a * d - b * c)
    return _in_pixels(other.camera, *points)


def _in_view(camera: Camera, x: Tensor, y: Tensor) -> Points:
    return (x - camera.x) / camera.scale, (y - camera.y) / camera.scale


def _in_pixels(camera: Camera, x: Tensor, y: Tensor) -> Points:
    return camera.x + camera.scale * x, camera.y + camera.scale * y
