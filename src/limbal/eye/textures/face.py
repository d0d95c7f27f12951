"""What lies in front of one person's eyeball, before any light falls on it: skin, lid margins, lashes and brow."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from limbal.eye.textures.canvas import Array, Canvas, Window, bump, soft_max, step
from limbal.eye.textures.fissure import Fissure
from limbal.eye.textures.hair import Lashes, grow_lower_lashes, grow_upper_lashes, paint_brow
from limbal.eye.textures.skin import paint_folds, paint_grain, paint_relief


@dataclass(frozen=True)
class Face:
    fissure: Fissure
    canvas: Canvas
    skin: Array  # its grey, and 0 where the eyeball shows
    sheen: Array  # how strongly it mirrors a lamp that it faces
    slopes: Array  # (2, h, w) of its relief, across and down, on the coarse canvas
    near: Canvas  # the part that the lashes can reach, on which the next three lie
    window: Window
    opening: Array  # the share of the eyeball's light that passes the lids and their shadows
    caruncle: Array  # the opacity of the flesh between the lids, in the inner corner
    unhooded: Array  # where no fold hides the upper lashes
    lashes: tuple[Lashes, Lashes]
    lash_grey: float = 0.07


def paint_face(rng: Generator, canvas: Canvas, lids: Array, grey: float) -> Face:
    """One person's face round these lids. `grey` is that of the skin."""
    fissure, coarse = Fissure.of(lids), canvas.coarse
    hooded = rng.random() < 0.3  # a fold of skin hides the roots of the upper lashes
    lashes = grow_upper_lashes(rng, fissure, hooded), grow_lower_lashes(rng, fissure)
    down, across = np.gradient(paint_relief(rng, coarse, fissure), coarse.pitch)
    hollow = step((np.gradient(down, axis=0) + np.gradient(across, axis=1)) / coarse.pitch - 0.08, 0.05)
    shadows = np.exp(-0.5 * coarse.blur(lashes[0].depth(coarse, np.array([0, 0.05])), 0.45))
    tone = grey * paint_folds(rng, coarse, fissure, hooded) * (1 - 0.05 * hollow) * (1 if hooded else shadows)
    oil = rng.uniform(0.35, 1.0) * np.exp(0.2 * coarse.noise(rng, 4.0, 2.5) + 0.2 * coarse.noise(rng, 0.8, 0.4))
    oil *= step(fissure.outside(coarse) - (0.6 if hooded else 1.3), 0.25) * (1 - 0.6 * hollow)

    grain, bare = paint_grain(rng, canvas, fissure), np.exp(-canvas.blur(paint_brow(rng, canvas, fissure), 0.06))
    skin = canvas.enlarge(tone) * (1 + rng.uniform(0.004, 0.008) * grain) * bare
    sheen = canvas.enlarge(oil) * (0.12 + 0.1 * soft_max(grain - 0.4, 0, 1.5) * (1.5 + 0.6 * grain)) * bare

    half = abs(fissure.reach) + 6.5
    near, window = canvas.part(fissure.middle - half, lids[0, 0] - 6, fissure.middle + half, lids[1, 0] + 6)
    above, below = fissure.distances(near)
    above, below = (side + 0.025 * near.noise(rng, 1.3, 9.0) for side in (above, below))
    edge = np.maximum(above, below)
    lake, flesh = _inner_corner(rng, near, fissure)
    rim = -soft_max(-edge, -lake, 0.9)  # the margins part again round the inner corner
    softness = 0.3 * near.pitch + (0.02 if hooded else 0.05) + 0.04 * step(below - above, 1.0)
    softness = softness + 0.12 * step(-fissure.along(near.x) - 0.9, 0.05)  # the outer corner is a shallow fold
    between, inside_rim = step(-edge, softness), step(-rim, softness)
    caruncle = between * step(-lake, 0.22)
    shade = _shade(rng, near, fissure, rim, above, below, hooded) * canvas.enlarge(shadows)[window]
    margins = _margins(rng, near, fissure, rim, above, below, hooded)
    skin[window] *= (1 - inside_rim) * margins + (inside_rim - between + caruncle) * flesh * shade**0.3
    unhooded = 1 - hooded * step(above, softness) * step(fissure.along(near.x) + 0.85, 0.04)
    opening = (between - caruncle) * shade
    slopes = np.stack([across, down])
    return Face(fissure, canvas, skin, sheen, slopes, near, window, opening, caruncle, unhooded, lashes)


def _inner_corner(rng: Generator, canvas: Canvas, fissure: Fissure) -> tuple[Array, Array]:
    """The distance from the bay that holds the caruncle, and the tone of the flesh in it."""
    x, y = fissure.point(0, 1)
    across = (canvas.x - x) * fissure.nasal + 0.9
    down = canvas.y - y - 0.12 * across + 0.1
    length, height = rng.uniform(1.8, 2.6), rng.uniform(0.8, 1.25)
    bay = (np.sqrt((across / length) ** 2 + (down / height) ** 2) - 1) * height
    mound = bump(across - 0.1, 0.45 * length) * bump(down, 0.6 * height)
    return bay, rng.uniform(0.78, 0.88) + mound * (rng.uniform(0.15, 0.35) + 0.04 * canvas.noise(rng, 0.45))


def _shade(
    rng: Generator, canvas: Canvas, fissure: Fissure, rim: Array, above: Array, below: Array, hooded: bool
) -> Array:
    """What dims the eyeball: the upper lid, the corners, the half-moon fold, and the tears along the lower lid."""
    along = fissure.along(canvas.x)
    overhang = rng.uniform(0.25, 0.55) if hooded else rng.uniform(0.08, 0.35)
    shade = 1 - overhang * np.exp(np.minimum(above, 0) / rng.uniform(0.5, 1.4))
    shade *= 1.06 - overhang * 0.6 * np.exp(np.minimum(above, 0) / 4)
    shade *= 1 - rng.uniform(0.0, 0.15) * step(-along - 0.7, 0.1)
    fold = (along - rng.uniform(0.66, 0.76)) * abs(fissure.reach) + 0.1 * (canvas.y - fissure.point(0, 1)[1]) ** 2
    shade *= 1 - rng.uniform(0.03, 0.14) * (bump(fold + 0.3, 0.5) - 0.6 * step(fold, 0.15))
    tears = rng.uniform(0.05, 0.3) * (0.4 + bump(canvas.x, 3.5)) * (1 + 0.3 * canvas.noise(rng, 2.5, 9.0))
    pooled = rng.uniform(0, 0.12) * bump(below + 0.6, 0.35)  # they also gather light on what lies behind them
    return shade * (1 + pooled - tears * bump(rim + 0.12, rng.uniform(0.07, 0.18)))


def _margins(
    rng: Generator, canvas: Canvas, fissure: Fissure, rim: Array, above: Array, below: Array, hooded: bool
) -> Array:
    """The smooth wet edge of each lid, and the darker line from which its lashes grow. Some wear eyeliner."""
    along, upper = fissure.along(canvas.x), step(above - below, 0.4)
    span = step(0.85 - np.abs(along + 0.12), 0.08)
    liner = rng.uniform(0.4, 0.8) if rng.random() < 0.06 else rng.uniform(0.08, 0.3)
    roots = bump(rim - 0.7 + 0.08 * canvas.noise(rng, 0.35), rng.uniform(0.25, 0.5))
    tucked = rng.uniform(0.1, 0.3) * np.exp(-np.maximum(rim, 0) / rng.uniform(0.4, 0.9))  # it turns from the light
    upper_tone = (1 - tucked) * (1 if hooded else 1 - liner * span * roots)
    ledge = rng.uniform(0.02, 0.16) * step(rng.uniform(0.7, 1.2) - rim, 0.12) - 0.14 * bump(rim, 0.14)
    lower_tone = 1 + span * ledge - (0.03 + 0.25 * liner) * span * bump(rim - 1.3, 0.35)
    return lower_tone + upper * (upper_tone - lower_tone)
