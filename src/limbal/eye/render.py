"""From a scene to its image, and to the exact boundaries and masks of that image."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from limbal.errors import LimbalError
from limbal.eye import lids, optics, sensor
from limbal.eye.layer import Layer, look_up_ring
from limbal.eye.scene import Anatomy, Camera, Scene, as_tensor, is_nought
from limbal.eye.tissue import DEEPEST, Annulus
from limbal.jobs.devices import offloaded

HIDING = 0.2  # the opacity at which a lash or a glint hides the iris
BAND = 160_000  # pixels of the face that are drawn at a time, so that the work stays in the processor's cache


@offloaded
def render(scene: Scene) -> Tensor:
    """The image of a scene: a tensor (H, W) from 0 to 1, differentiable in each of its `Scalar` fields."""
    return sensor.capture(light(scene), scene.camera)


def light(scene: Scene) -> Tensor:
    """What reaches the camera, before its lens and sensor."""
    return Surround.of(scene).light(scene)


@dataclass(frozen=True)
class Surround:
    """All of a scene's light but that of its iris and pupil. It stays as it is while the pupil changes."""

    rest: Tensor  # (H, W)
    window: tuple[slice, slice]  # where the iris shows, and there:
    share: Tensor  # of its light that arrives
    points: Tensor  # (2, h, w) at which rays meet it
    pupil: Tensor  # the greys that a pupil would have

    @classmethod
    @offloaded
    def of(cls, scene: Scene) -> "Surround":
        x, y = view_plane(scene.camera)
        bands = y.split(2 * max(BAND // (2 * scene.camera.width), 1))
        passed, skin = torch.cat([scene.textures.face.at(*lids.face_at_rest(scene, x, band)) for band in bands], dim=1)
        if scene.textures.glare:
            skin = skin + scene.textures.glare.at(x, y, "bilinear")
        rows, columns = opening = _bounds(passed > 1e-3)
        x, y, passed = x[:, columns], y[rows], passed[opening]
        hit, reflections = optics.trace(scene.anatomy, optics.pose(scene.state), x, y), glints(scene, x, y)
        if scene.source:  # A photograph's are all the cornea's, and end where it does.
            reflections = reflections * (2 + hit.inside / 0.3).clamp(0, 1)
        sclera, share = _sclera(scene, x, y, hit)
        share = share * (1 - reflections) * passed
        down, across = _bounds(share.abs() > 2e-4)
        return cls(
            _added(skin, torch.lerp(sclera, torch.ones(()), reflections) * passed, opening),
            (_within(rows, down), _within(columns, across)),
            share[down, across],
            hit.iris[:, down, across],
            _pupil(scene, x[:, across], y[down]),
        )

    @offloaded
    def light(self, scene: Scene) -> Tensor:
        """That of a scene which differs at most in its pupil ratio, lens and sensor."""
        return _added(self.rest, self.share * _iris(scene, self.points, self.pupil), self.window)


class LastLight:
    """`light`, with what it can reuse of the last scene's. Many steps of an edit change only pupil or focus."""

    def __init__(self) -> None:
        self._last: tuple[Scene, Surround, Tensor] | None = None

    def __call__(self, scene: Scene) -> Tensor:
        if (last := self._last) and last[0].textures is scene.textures and scene.is_posed_as(last[0]):
            if is_nought(scene.state.pupil_ratio - last[0].state.pupil_ratio):
                return last[2]
            surround = last[1]
        else:
            surround = Surround.of(scene)
        image = surround.light(scene)
        if not (image.requires_grad or image.is_inference()):
            self._last = scene, surround, image
        return image


def invented(scene: Scene) -> Tensor:
    """The pixels (H, W) of a scene's image that show something its photograph did not."""
    if scene.invented is None:
        return torch.zeros(scene.camera.height, scene.camera.width, dtype=torch.bool)
    return light(replace(scene, textures=scene.invented)) > 0.5


def eyeball(scene: Scene, x: Tensor, y: Tensor, hit: optics.Hit | None = None) -> Tensor:
    """The pupil, iris and sclera at (x, y) in the view plane, with nothing in front of them."""
    hit = hit or optics.trace(scene.anatomy, optics.pose(scene.state), x, y)
    sclera, share = _sclera(scene, x, y, hit)
    return sclera + share * _iris(scene, hit.iris, _pupil(scene, x, y))


def _sclera(scene: Scene, x: Tensor, y: Tensor, hit: optics.Hit) -> tuple[Tensor, Tensor]:
    """The sclera's light, and the share of the iris's that passes the limbus and any contact lens."""
    anatomy, textures = scene.anatomy, scene.textures
    share = torch.sigmoid(hit.inside / anatomy.limbus_softness)
    sclera = textures.sclera.at(*optics.trace_sclera(anatomy, optics.pose(scene.state), x, y))
    lens = textures.contact_lens.at(hit.cornea[0], hit.cornea[1], "bilinear") if textures.contact_lens else 1.0
    return sclera * (1 - share) * lens, share * lens


def _iris(scene: Scene, points: Tensor, pupil: Tensor) -> Tensor:
    depth, turn, outside = Annulus.of(scene.anatomy, scene.state.pupil_ratio).to_tissue(points)
    iris = look_up_ring(scene.textures.iris, turn, depth / DEEPEST * (len(scene.textures.iris) - 1))
    return pupil + (iris - pupil) * torch.sigmoid(outside / scene.anatomy.pupil_softness)


def _pupil(scene: Scene, x: Tensor, y: Tensor) -> Tensor:
    pupil = scene.textures.pupil
    return _reflected(scene, pupil, x, y) if isinstance(pupil, Layer) else as_tensor(pupil)


def glints(scene: Scene, x: Tensor, y: Tensor) -> Tensor:
    """The opacity of the reflections at (x, y) in the view plane."""
    return _reflected(scene, scene.textures.glints, x, y)


def _reflected(scene: Scene, layer: Layer, x: Tensor, y: Tensor) -> Tensor:
    centre = cornea_centre(scene.anatomy, optics.pose(scene.state))
    return layer.at(x - centre[0], y - centre[1])


def cornea_centre(anatomy: Anatomy, pose: Tensor) -> Tensor:
    """The cornea's centre of curvature in the view plane, which is where a light beside the camera reflects."""
    return pose[:2, 2] * (anatomy.cornea_radius - optics.sag(anatomy))


def view_plane(camera: Camera) -> tuple[Tensor, Tensor]:
    """Millimetres from the centre of the limbus for each column (1, W) and each row (H, 1)."""
    x, y = torch.arange(camera.width).float()[None], torch.arange(camera.height).float()[:, None]
    return (x - camera.x) / camera.scale, (y - camera.y) / camera.scale


@dataclass(frozen=True)
class Regions:
    """Exact masks (H, W), with edges one pixel wide. The discs include their hidden parts."""

    pupil: Tensor
    iris: Tensor
    below_upper_lid: Tensor
    above_lower_lid: Tensor


def regions(scene: Scene) -> Regions:
    return _regions_at(scene, *view_plane(scene.camera))


def _regions_at(scene: Scene, x: Tensor, y: Tensor) -> Regions:
    hit = optics.trace(scene.anatomy, optics.pose(scene.state), x, y)
    *_, outside = Annulus.of(scene.anatomy, scene.state.pupil_ratio).to_tissue(hit.iris)
    across, down = lids.face_at_rest(scene, x, y)
    upper, lower = lids.curves(scene.anatomy.lids, across)
    distances = torch.minimum(-outside, hit.inside), hit.inside, down - upper, lower - down
    return Regions(*((distance * scene.camera.scale + 0.5).clamp(0, 1) for distance in distances))


def lashes(scene: Scene, x: Tensor, y: Tensor) -> Tensor:
    """The opacity of a sampled scene's lashes, wet sparks and caruncle at (x, y) in the view plane."""
    if scene.textures.lashes is None:
        raise LimbalError("only a sampled scene knows where its lashes are")
    return scene.textures.lashes.at(*lids.face_at_rest(scene, x, y), "bilinear")


def visible_iris(scene: Scene) -> Tensor:
    """The pixels (H, W) of a sampled scene's image that show iris, and no lid, lash, glint or glare."""
    camera = scene.camera
    x, y = view_plane(camera)
    rows, columns = (_extent(place.flatten().abs() < scene.anatomy.limbus_radius + 0.5) for place in (y, x))
    x, y = x[:, columns], y[rows]
    parts = _regions_at(scene, x, y)
    between = (parts.iris - parts.pupil) * parts.below_upper_lid * parts.above_lower_lid
    mask = torch.zeros(camera.height, camera.width, dtype=torch.bool)
    in_front = torch.maximum(lashes(scene, x, y), glints(scene, x, y))
    if scene.textures.glare:
        in_front = torch.maximum(in_front, scene.textures.glare.at(x, y, "bilinear"))
    mask[rows, columns] = (between > 0.5) & (in_front < HIDING)
    return mask


def outlines(scene: Scene, points: int = 64) -> tuple[Tensor, Tensor]:
    """The exact pupil margin and limbus, each as pixel positions (2, points)."""
    anatomy, camera, pose = scene.anatomy, scene.camera, optics.pose(scene.state)
    turn = torch.arange(points)[None] / points
    margin = Annulus.of(anatomy, scene.state.pupil_ratio).from_tissue(torch.zeros(()), turn)
    pupil = optics.project(anatomy, pose, margin)[:, 0]
    rim = torch.cat([(math.tau * turn).cos(), anatomy.limbus_aspect * (math.tau * turn).sin()])
    limbus = anatomy.limbus_radius * pose[:2, :2] @ rim
    centre = torch.stack([as_tensor(camera.x), as_tensor(camera.y)])[:, None]
    return centre + camera.scale * pupil, centre + camera.scale * limbus


def _added(image: Tensor, part: Tensor, window: tuple[slice, slice]) -> Tensor:
    image = image.clone()
    image[window] += part
    return image


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)


def _bounds(present: Tensor) -> tuple[slice, slice]:
    return _extent(present.view(torch.uint8).amax(1)), _extent(present.view(torch.uint8).amax(0))


def _extent(present: Tensor) -> slice:
    where = present.nonzero()
    return slice(int(where[0]), int(where[-1]) + 1) if len(where) else slice(0, 1)
