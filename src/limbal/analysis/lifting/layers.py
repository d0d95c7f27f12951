"""Peeling a photograph into the layers of a scene.

The eyeball is taken first, with whatever hides it filled in. The layers in front are then whatever turns its render
back into the photograph. So lashes, shadows and glints stay put when the tissue behind them moves.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.lifting.filling import Array, blur, extend_frame, fill_eyeball, spread
from limbal.analysis.segmentation import Segmentation, pixel_grid
from limbal.eye import lids, optics
from limbal.eye.layer import Layer
from limbal.eye.render import cornea_centre, eyeball
from limbal.eye.scene import Scene, Textures
from limbal.eye.tissue import DEEPEST, Annulus

REACH = 1.3  # how far the eyeball is lifted, in iris radii; the sclera beyond goes with the skin
ZOOM_ROOM = 0.55  # how far the picture is carried on past its edges, as a share of their distance from the iris


@dataclass(frozen=True)
class Zones:
    """What each pixel round the iris shows, from 0 to 1."""

    skin: Array  # lids, and the sclera far from the iris
    veil: Array  # the eyeball behind lashes, or at the very edge of a lid
    glint: Array
    beyond: Array  # outside the frame

    @property
    def clear(self) -> Array:
        return (1 - self.veil) * (1 - self.glint) * (1 - self.beyond)


def take_textures(image: Tensor, found: Segmentation, scene: Scene) -> tuple[Textures, Textures]:
    """The textures that make `scene` look like the image, and those that mark what in them is invented."""
    anatomy, camera, pose = scene.anatomy, scene.camera, optics.pose(scene.state)
    cx, cy, pitch = float(camera.x), float(camera.y), 1 / float(camera.scale)
    radius = float(anatomy.limbus_radius) / pitch
    half = math.ceil(REACH * radius)
    top, bottom, left, right = (
        math.ceil(max(ZOOM_ROOM * side, half + 2 - side)) for side in (cy, camera.height - cy, cx, camera.width - cx)
    )
    frame = extend_frame(image.numpy(), top, bottom, left, right)
    rows, columns = slice(round(cy) - half, round(cy) + half), slice(round(cx) - half, round(cx) + half)
    window = np.s_[rows.start + top : rows.stop + top, columns.start + left : columns.stop + left]
    pixels = frame[window]
    px, py = pixel_grid(rows, columns)
    x, y = (px - cx) * pitch, (py - cy) * pitch

    def in_view(values: Array, origin: Tensor | tuple[float, float] = (0.0, 0.0)) -> Layer:
        return Layer(torch.from_numpy(values), float(x[0, 0] - origin[0]), float(y[0, 0] - origin[1]), pitch)

    annulus = Annulus.of(anatomy, scene.state.pupil_ratio)
    depth, _, distance = (part.numpy() for part in annulus.to_tissue(optics.trace(anatomy, pose, x, y).iris))
    edge = distance / float(anatomy.pupil_softness)  # from the pupil's margin, in widths of its blur
    zones = _zones(pixels, found, px, py, radius)
    rim = (edge < -3) & (edge > -10) & (zones.clear > 0.9)
    pupil = float(np.median(pixels[rim]) if rim.any() else np.quantile(pixels, 0.02))

    tissue = pupil + (pixels - pupil) * (1 + np.exp(-np.clip(edge, 1, 20)))  # with the margin's blur divided out
    centre = found.pupil.centre - torch.tensor([columns.start, rows.start])
    known = zones.clear * _ramp(edge, 1.5, 2.5)
    tissue = _mix(fill_eyeball(tissue, known, depth, tuple(centre.tolist()), radius), tissue, zones.clear)
    iris, sclera = _wrap_eyeball(in_view(np.stack([tissue, 1 - zones.clear])), scene, annulus)
    ball = replace(scene.textures, pupil=pupil, iris=iris[0], sclera=replace(sclera, pixels=sclera.pixels[0]))
    passed, own, glints = _in_front(pixels, eyeball(replace(scene, textures=ball), x, y).numpy(), zones, edge)

    face, made_up = np.zeros((2, 2, *frame.shape), np.float32)
    face[1], made_up[1] = frame, 1
    made_up[1, top:-bottom, left:-right] = 0
    face[0][window], face[1][window], made_up[0][window] = passed, own, (1 - zones.veil) * (1 - zones.glint)
    corner = lids.face_plane(scene.state, camera, *(torch.tensor([-left - cx, -top - cy]) * pitch))
    face_layer, made_up_layer = (Layer(torch.from_numpy(a), *map(float, corner), pitch) for a in (face, made_up))  # type: ignore[call-arg]
    return (
        replace(ball, glints=in_view(glints, cornea_centre(anatomy, pose)), face=face_layer),
        replace(scene.textures, iris=iris[1], sclera=replace(sclera, pixels=sclera.pixels[1]), face=made_up_layer),
    )


def _zones(pixels: Array, found: Segmentation, x: Tensor, y: Tensor, radius: float) -> Zones:
    unit = radius / 100
    upper, lower = found.eyelids.at(x)
    opening = torch.minimum(y - upper, lower - y).numpy() / unit
    outside = found.iris.distance(x, y).numpy() / radius
    skin = np.maximum(_ramp(opening, 2, -2), _ramp(outside, REACH - 1.15, REACH - 1.03))
    lash, glint = found.clutter.at(x, y, "bilinear").numpy()
    grow = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(1.5 * unit) + 1,) * 2)
    lash = blur(cv2.dilate(_ramp(lash, 0.1, 0.3), grow), unit)
    veil = np.maximum(np.maximum(skin, _ramp(opening, 10, 4)), _ramp(lash, 0.05, 0.7))
    glint = _ramp(blur(cv2.dilate(_ramp(glint, 0.2, 0.5), grow), 1.5 * unit), 0.05, 0.6)
    height, width = found.shape
    inside = torch.minimum(torch.minimum(x, width - 1 - x), torch.minimum(y, height - 1 - y)).numpy()
    return Zones(skin, veil, glint, _ramp(inside, 0, -1))


def _wrap_eyeball(seen: Layer, scene: Scene, annulus: Annulus) -> tuple[Tensor, Layer]:
    """Carry channels from the view plane to the iris's tissue coordinates and to the sclera."""
    anatomy, pose = scene.anatomy, optics.pose(scene.state)
    width = float(annulus.root_radius - annulus.pupil_radius)
    rows, angles = (
        math.ceil(2 * DEEPEST * width / seen.pitch) + 8,
        2 * math.ceil(3.2 * anatomy.limbus_radius / seen.pitch),
    )
    # The blurred margin holds no texture of its own, so it repeats the tissue just outside it.
    depth = torch.linspace(0, DEEPEST, rows - rows % 2)[:, None]
    points = annulus.from_tissue(depth, torch.arange(angles)[None] / angles, clearance=2 * anatomy.pupil_softness)
    steps = torch.linspace(-7.5, 7.5, 51)
    projected = optics.project(anatomy, pose, torch.stack(torch.meshgrid(steps, steps, indexing="xy")))
    iris = seen.at(*Layer(projected, -7.5, -7.5, 0.3).at(*points, "bilinear"))  # type: ignore[call-arg]

    half = seen.pixels.shape[-1] // 2
    steps = torch.arange(-half, half) * seen.pitch
    sclera = seen.at(*optics.project_sclera(anatomy, pose, steps[None], steps[:, None]))
    return iris, Layer(sclera, float(steps[0]), float(steps[0]), seen.pitch)


def _in_front(pixels: Array, ball: Array, zones: Zones, edge: Array) -> tuple[Array, Array, Array]:
    """The face's two channels and the glints that turn a render of the eyeball into the photograph's pixels."""
    pixels = _mix(pixels, ball, zones.beyond * (1 - zones.skin))
    # Over the dark pupil a lash or a shadow cannot be seen, so it is carried in from the iris beside it.
    lit = _ramp(edge, 1, 4) * (1 - zones.glint)
    shade = np.minimum(pixels / np.maximum(ball, 0.02), 1)
    shade = _mix(np.ones_like(shade), spread(shade, lit * (1 - zones.skin)), zones.veil) * (1 - lit) + shade * lit
    shade = _mix(np.ones_like(shade), shade, np.minimum(4 * zones.veil, 1))
    reflected = np.maximum(np.minimum(4 * zones.glint, 1), _ramp(edge, -3, -12)) * (1 - zones.veil)
    glints = reflected * np.maximum((pixels - ball) / np.maximum(1 - ball, 0.02), -0.02)
    rest = pixels - shade * (ball + glints * (1 - ball))
    kept = np.minimum(4 * zones.veil, 1) * np.maximum(_ramp(np.abs(edge), 2, 5), zones.glint)
    return (1 - zones.skin) * shade, _mix(rest * kept, pixels, zones.skin), glints


def _ramp(values: Array, zero: float, one: float) -> Array:
    return np.clip((values - zero) / (one - zero), 0, 1)


def _mix(first: Array, second: Array, share: Array) -> Array:
    return first + share * (second - first)
