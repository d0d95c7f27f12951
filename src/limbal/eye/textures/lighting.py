"""One capture's light on a face: shading, the sheen of the skin, and sparks on the wet margins."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from limbal.eye.layer import Layer
from limbal.eye.scene import Camera
from limbal.eye.textures.canvas import Array, bump
from limbal.eye.textures.face import Face

LAMP_SLOPE = 0.13  # the tilt of a surface that mirrors a lamp, for each millimetre that its glint is off centre


@dataclass(frozen=True)
class Lamps:
    """The lamps as the cornea mirrors them, in millimetres from its centre of curvature."""

    places: Array  # (n, 2)
    size: tuple[float, float]


def light_face(rng: Generator, face: Face, lamps: Lamps, camera: Camera) -> tuple[Layer, Layer]:
    """The face layer of a scene, and the opacity of what hides the eyeball between the lids."""
    canvas, coarse, window = face.canvas, face.canvas.coarse, face.window
    turn = np.sin(np.radians([float(camera.face), -float(camera.face_vertical)]))
    right, down = (LAMP_SLOPE * lamps.places.mean(0) - 0.35 * turn + rng.normal(0, 0.05, 2)).tolist()
    across, along = face.slopes
    facing = (1 - 2 * right * across - 2 * down * along) / np.sqrt(1 + across**2 + along**2)
    x, y = rng.normal(0, 4, 2).tolist()
    beam = (0.3 + 0.7 * bump(coarse.x - x, rng.uniform(22, 40))) * bump(coarse.y - y, rng.uniform(30, 50))
    mirrored = beam / (1 + ((across + right) ** 2 + (along + down) ** 2) / 0.09) ** 3
    light = canvas.enlarge(beam * (0.22 + 0.8 * np.maximum(facing, 0)))  # skin scatters light into its own shadows

    passed, own = layers = np.zeros((2, *canvas.shape), np.float32)
    np.multiply(face.skin, light, out=own)
    own += face.sheen * canvas.enlarge(mirrored)
    clear, sparks = _past_lashes(rng, face, 0.5 * turn), _sparks(rng, face, lamps)
    own[window] = (own[window] + sparks) * clear + face.lash_grey * (1 - clear)
    passed[window] = face.opening * clear * (0.75 + 0.25 * light[window])
    return canvas.layer(layers), face.near.layer(np.minimum(1 - clear + sparks + face.caruncle, 1))


def _past_lashes(rng: Generator, face: Face, lean: Array) -> Array:
    """The share of light that gets past the lashes, which never lie quite the same twice."""
    lean = lean + rng.normal(0, (0.04, 0.05))
    upper, lower = (
        fringe.depth(face.near, lean + rng.normal(0, 0.02, (len(fringe.widths), 1, 2))) for fringe in face.lashes
    )
    return np.exp(-1.15 * face.near.blur(upper * face.unhooded + lower, rng.uniform(0.02, 0.04)))


def _sparks(rng: Generator, face: Face, lamps: Lamps) -> Array:
    """The lamps again, mirrored by the tears along each margin and on the caruncle."""
    fissure, spots = face.fissure, []
    for lid, inset, chance in ((1, -0.08, 0.95), (1, 0.2, 0.35), (0, 0.0, 0.25)):
        x = rng.normal(0, 0.7) + rng.uniform(1.0, 1.9) * lamps.places[:, 0].repeat(5)
        x += rng.normal(0, rng.uniform(0.08, 0.3), len(x))
        y = fissure.height(lid, x) + inset + rng.normal(0, 0.02, len(x))
        spots.append([x, y, (rng.random() < chance) * rng.exponential(0.018, len(x)) / len(x) ** 0.6])
    x, y = rng.normal(np.add(fissure.point(0, 0.9), fissure.point(1, 0.9)) / 2, (0.7, 0.3), (5, 2)).T
    spots.append([x, y, 0.012 * rng.exponential(1, 5)])
    return face.near.blur(face.near.dots(*np.concatenate(spots, axis=1)), 0.035)
