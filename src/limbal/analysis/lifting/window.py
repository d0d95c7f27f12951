"""The part of a photograph round the iris, and what each of its pixels shows."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor

from limbal.analysis.lifting.filling import (
    Array,
    blur,
    extend_frame,
    push_pull_inpaint,
    quilt,
    ramp,
    ring_greys,
    robust_deviation,
)
from limbal.analysis.segmentation import Segmentation, pixel_grid
from limbal.eye import optics
from limbal.eye.layer import Layer
from limbal.eye.scene import Scene
from limbal.eye.tissue import Annulus

# Chosen by eye, on edits of real images:
ZOOM_ROOM = 0.55  # how far the picture is carried on past its edges, as a share of their distance from the iris
CORNER = 2.4  # the lids have met by this many iris radii from its centre
MOTTLES = 0.06, 0.15, 0.4  # the sizes of a sclera's blotches, in iris radii


@dataclass(frozen=True)
class Window:
    frame: Layer  # the whole picture in the view plane, carried on past its edges
    photograph: tuple[slice, slice]  # where the picture itself lies in that frame
    place: tuple[slice, slice]  # and where this window does
    x: Tensor  # the view plane's millimetres, (1, w) and (h, 1)
    y: Tensor

    hit: optics.Hit  # where their rays meet the eye
    depth: Array  # in the iris's tissue coordinates
    past_pupil: Array  # the distance outside the pupil, in widths of its margin's blur

    # From 0 to 1:
    skin: Array  # lids, and any sclera that is not lifted
    veil: Array  # lids, and the eyeball behind lashes, at the very edge of a lid or away from the limbus
    glint: Array
    beyond: Array  # outside the photograph

    grain: Array  # like the sclera's, at every pixel
    light: Array  # the lamps' shading of the eyeball, about 1, which stays put when that turns

    @cached_property
    def pixels(self) -> Array:
        """As they would be under even light."""
        return self.frame.pixels.numpy()[self.place] / self.light

    @property
    def inside(self) -> Array:
        """The distance inside the limbus, in millimetres."""
        return self.hit.inside.numpy()

    @cached_property
    def clear(self) -> Array:
        return (1 - self.veil) * (1 - self.glint) * (1 - self.beyond)

    def layer(self, values: Array, origin: Tensor | tuple[float, float] = (0.0, 0.0)) -> Layer:
        left, top = float(self.x[0, 0] - origin[0]), float(self.y[0, 0] - origin[1])
        return Layer(torch.from_numpy(values), left, top, self.frame.pitch)


def open_window(image: Tensor, found: Segmentation, scene: Scene, reach: float) -> Window:
    """The pixels within `reach` iris radii of the centre of the limbus."""
    anatomy, camera = scene.anatomy, scene.camera
    cx, cy, pitch = float(camera.x), float(camera.y), 1 / float(camera.scale)
    radius = float(anatomy.limbus_radius) / pitch
    half = math.ceil(reach * radius)
    sides = cy, camera.height - cy, cx, camera.width - cx
    top, bottom, left, right = (math.ceil(max(ZOOM_ROOM * side, half + 2 - side, 1)) for side in sides)
    frame = torch.from_numpy(extend_frame(image.numpy(), top, bottom, left, right))
    rows, columns = slice(round(cy) - half, round(cy) + half), slice(round(cx) - half, round(cx) + half)
    px, py = pixel_grid(rows, columns)
    x, y = (px - cx) * pitch, (py - cy) * pitch

    hit = optics.trace(anatomy, optics.pose(scene.state), x, y)
    depth, _, distance = Annulus.of(anatomy, scene.state.pupil_ratio).to_tissue(hit.iris)
    within = torch.minimum(torch.minimum(px, camera.width - 1 - px), torch.minimum(py, camera.height - 1 - py))
    place = np.s_[rows.start + top : rows.stop + top, columns.start + left : columns.stop + left]
    (skin, veil, glint), beyond = _occluders(found, px, py, radius, reach), ramp(within.numpy(), 0, -1)
    inside = hit.inside.numpy()
    sclera = ramp(inside, -0.7, -1.1) * (1 - veil) * (1 - glint) * (1 - beyond)
    return Window(
        Layer(frame, (-left - cx) * pitch, (-top - cy) * pitch, pitch),
        np.s_[top:-bottom, left:-right],
        place,
        x,
        y,
        hit,
        depth.numpy(),
        (distance / anatomy.pupil_softness).numpy(),
        skin,
        np.maximum(veil, ramp(inside, -0.6, -1.2)),  # or lashes that the segmenter missed would turn with the sclera
        glint,
        beyond,
        _grain(pixels := frame.numpy()[place], sclera, radius),
        _shading(pixels, sclera, (py - found.eyelids.at(px)[0]).numpy() / radius, radius),
    )


def _grain(pixels: Array, sclera: Array, radius: float) -> Array:
    """The sclera's own noise, and new mottling as strong as its own."""
    fine = blur(pixels, 1.5)
    bound = 2.5 * robust_deviation((pixels - fine)[sclera > 0.9])
    mottling = robust_deviation((fine - push_pull_inpaint(fine, sclera, smoothing=3))[sclera > 0.9])
    rng, blotches = np.random.default_rng(0), np.zeros_like(pixels)
    for size in MOTTLES:
        noise = rng.standard_normal([math.ceil(side / radius / size) for side in pixels.shape], np.float32)
        blotches += cv2.resize(noise, pixels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return quilt((pixels - fine).clip(-bound, bound), sclera, pixels.shape) + min(mottling, 0.02) / 2 * blotches


def _shading(pixels: Array, sclera: Array, below_lid: Array, radius: float) -> Array:
    """The sclera's own greys against their mean, carried along the upper lid's shadow and across the iris."""
    if sclera.sum() < 0.02 * radius**2:
        return np.ones_like(pixels)
    greys = blur(ring_greys(pixels, sclera, below_lid / 6, max(1, round(math.log2(radius / 10)))), radius / 25)
    return (greys / max(np.average(pixels, weights=sclera), 0.01)).clip(0.6, 1.5).astype(np.float32)


def _occluders(found: Segmentation, x: Tensor, y: Tensor, radius: float, reach: float) -> tuple[Array, Array, Array]:
    """The skin, the veil and the glints. The last two err on the large side, or their fringes would move."""
    unit, centre = radius / 100, found.iris.centre
    upper, lower = found.eyelids.at(x)
    corners = found.eyelids.at(centre[0] + CORNER * radius * (x - centre[0]).sign())
    aside = (((x - centre[0]).abs() / radius - 1.3) / (CORNER - 1.3)).clamp(min=0)
    opening = (
        torch.minimum(y - upper, lower - y) - aside**2 * (corners[1] - corners[0]).clamp(min=0) / 2
    ).numpy() / unit
    far = found.iris.distance(x, y).numpy() / radius + 1
    skin = np.maximum(ramp(opening, 2, -2), ramp(far, reach - 0.15, reach - 0.03))

    lash, glint = found.clutter.at(x, y, "bilinear").numpy() * (far < 1.3)
    grow = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(1.5 * unit) + 1,) * 2)
    lash = ramp(blur(cv2.dilate(ramp(lash, 0.1, 0.3), grow), unit), 0.05, 0.7)
    veil = np.maximum.reduce([ramp(opening, 10, 4), lash, ramp(far, 1.25, 1.55)])
    return skin, veil, ramp(blur(cv2.dilate(ramp(glint, 0.2, 0.5), grow), 1.5 * unit), 0.05, 0.6)
