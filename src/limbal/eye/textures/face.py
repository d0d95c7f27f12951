"""What lies in front of the eyeball: skin, lid margins, lashes and brows, and the light that falls on them."""

import numpy as np
from numpy.random import Generator

from limbal.eye.layer import Layer
from limbal.eye.textures.canvas import Array, Canvas, bump, step


def paint_face(rng: Generator, lighting: Generator, canvas: Canvas, lids: Array, grey: float) -> tuple[Layer, Layer]:
    """The face layer of a scene, and the opacity of its lashes alone.

    `rng` decides the person and `lighting` the capture. `grey` is that of the skin.
    """
    upper, lower = (np.polyval(curve[::-1], canvas.x) for curve in lids)
    above, below = upper - canvas.y, canvas.y - lower
    corners = np.sort(np.roots((lids[1] - lids[0])[::-1]).real)
    along = (canvas.x - float(corners.mean())) / float(np.ptp(corners) / 2)  # −1 and 1 at the corners
    hooded = rng.random() < 0.4  # a fold of skin hides the roots of the upper lashes

    cover = step(np.maximum(above, below), max(0.3 * canvas.pitch, rng.uniform(0.02, 0.1)))
    skin = grey * _skin(rng, canvas, above, below, along) * _margins(rng, canvas, above, below, along, hooded)
    shadow = 1 - rng.uniform(0, 0.6) * np.exp(np.minimum(above, 0) / rng.uniform(0.3, 2.2))
    meniscus = bump(below + 0.05, rng.uniform(0.05, 0.3)) * bump(canvas.x, rng.choice([3.5, 5.0, 12.0]))
    shadow *= 1 - rng.uniform(0, 0.55) * meniscus * np.clip(1 + 0.3 * canvas.noise(rng, 1.5), 0, 1.5)
    shadow *= 1 - step(np.abs(along) - rng.uniform(0.6, 0.9), 0.06) * (0.2 + 0.08 * canvas.noise(rng, 0.9, 2.5))
    wet = step(canvas.noise(lighting, 0.5, 0.2) - lighting.uniform(0.3, 3.0), 0.15)
    wet *= bump(below + 0.05, rng.uniform(0.06, 0.18)) * bump(canvas.x - lighting.normal(0, 2), lighting.uniform(1, 6))

    lashes = _upper_lashes(rng, canvas, lids[0], corners)
    if hooded:
        lashes *= step(0.2 - above, 0.08)
    lashes = np.maximum(lashes, _lower_lashes(rng, canvas, lids[1], corners))
    lashes = canvas.blur(lashes, rng.uniform(0.01, 0.07)) * rng.uniform(0.55, 0.95)

    light = _lighting(lighting, canvas) * (1 - np.maximum(lashes, _brow(rng, canvas, float(lids[0, 0]))))
    passed = (1 - cover) * shadow * light * (1 - wet)
    own = (cover * skin * (1 - wet) + 1.3 * wet) * light + lashes * rng.uniform(0, 0.12)
    return canvas.layer(np.stack([passed, own])), canvas.layer(np.maximum(lashes, wet))


def _skin(rng: Generator, canvas: Canvas, above: Array, below: Array, along: Array) -> Array:
    """Pores, sheen, and the creases that follow each lid."""
    broad, fine = canvas.noise(rng, 6.0), canvas.noise(rng, rng.uniform(0.2, 0.5), rng.uniform(0.12, 0.25))
    away = step(np.maximum(above, below) - 1.5, 0.5)
    skin = 1 + rng.uniform(0.02, 0.09) * broad + rng.uniform(0.005, 0.03) * (fine + canvas.noise(rng, 1.6, 0.45))
    skin += rng.uniform(0, 0.35) * away * step(broad - 0.5, 0.3) * step(fine - 1, 0.25)
    for distance, strength in ((above, 0.5), (above, 0.2), (below, 0.15)):
        offset = distance - rng.uniform(1.2, 5.5) * (1 + rng.uniform(-0.4, 0.3) * along**2) + 0.15 * broad
        crease = bump(offset, rng.uniform(0.08, 0.35)) + 0.4 * bump(offset + 0.6, 0.8)
        skin *= 1 - rng.uniform(0, strength) * crease * bump(along - rng.normal(0, 0.3), 0.8)
    return skin * (1 - rng.uniform(0, 0.35) * bump(np.abs(along) - 1.1, 0.25) * bump(canvas.y - 1, 5.0))


def _margins(rng: Generator, canvas: Canvas, above: Array, below: Array, along: Array, hooded: bool) -> Array:
    """The dark lash line of the upper lid, and the flat wet edge of the lower one."""
    span = step(1 - np.abs(along - rng.uniform(-0.25, 0.25)), 0.1)
    ragged = 0.08 * canvas.noise(rng, 0.3)
    start = -0.3 if hooded or rng.random() < 0.6 else rng.uniform(0.2, 0.7)
    end = max(start, 0) + rng.uniform(0.15, 1.6) * span
    line = step(above - start, 0.06) * step(end + ragged - above, rng.uniform(0.04, 0.3))
    waterline = step(below, 0.05) * step(rng.uniform(0.7, 2.2) - below, rng.uniform(0.08, 0.6))
    lower_line = rng.choice([0.08, 0.15, 0.5]) * bump(below - 1.3 + ragged, rng.uniform(0.15, 0.5))
    return (1 - rng.uniform(0.1, 0.92) * line * span) * (
        1 + (rng.triangular(-0.45, 0, 0.15) * waterline - lower_line) * span
    )


def _upper_lashes(rng: Generator, canvas: Canvas, lid: Array, corners: Array) -> Array:
    """Lashes that leave the margin downwards, then hang over the eye or curl up."""
    droop = rng.uniform(-0.1, 0.8)
    curl = droop * 1.3 - rng.uniform(0, 1.2) * rng.choice([0.3, 1.0])
    count, length = int(rng.integers(50, 220)), rng.uniform(2.0, 6.0)
    return _lashes(rng, canvas, lid, corners, count, length, -rng.uniform(0.1, 0.7), droop, curl)


def _lower_lashes(rng: Generator, canvas: Canvas, lid: Array, corners: Array) -> Array:
    count, length = int(rng.integers(15, 80)), rng.uniform(1.2, 3.8)
    return _lashes(rng, canvas, lid, corners, count, length, rng.uniform(0.9, 2.0), rng.uniform(-0.3, 0.4), 0.8)


def _lashes(
    rng: Generator,
    canvas: Canvas,
    lid: Array,
    corners: Array,
    count: int,
    length: float,
    root: float,
    droop: float,
    curl: float,
) -> Array:
    """A fan of hairs rooted `root` below a lid's curve. Their middles fall by `droop` and their tips by `curl`."""
    along = rng.uniform(-0.92, 0.92, count) * 0.9 + rng.uniform(-0.1, 0.1)
    x = corners.mean() + along * np.ptp(corners) / 2
    roots = np.stack([x, np.polyval(lid[::-1], x) + root + rng.normal(0, 0.18, count)], axis=1)
    lengths = length * rng.uniform(0.4, 1.2, (count, 1)) * (1 - 0.4 * along[:, None] ** 2)
    clumps = rng.uniform(0, 0.3) * np.sin(x * rng.uniform(2, 5))
    sweep = rng.uniform(0.4, 1.3) * along + rng.normal(0, 0.25) + clumps + rng.normal(0, 0.16, count)
    middles = roots + lengths * np.stack([0.35 * sweep, droop + rng.normal(0, 0.1, count)], axis=1)
    tips = roots + lengths * np.stack([sweep, curl + rng.normal(0, 0.18, count)], axis=1)
    return canvas.hairs(np.stack([roots, middles, tips], axis=1), rng.uniform(0.07, 0.17))


def _brow(rng: Generator, canvas: Canvas, lid_top: float) -> Array:
    count = rng.integers(60, 500)
    x = rng.uniform(-24, 24, count)
    y = lid_top - rng.uniform(9, 17) + 0.008 * (x - rng.normal(0, 5)) ** 2 + rng.normal(0, 2.0, count)
    roots = np.stack([x, y], axis=1)
    lean = np.array([rng.choice([-1, 1]) * 4.5, -1.0]) + rng.normal(0, 0.9, (count, 2))
    hairs = canvas.hairs(np.stack([roots, roots + lean / 2 - (0, 0.6), roots + lean], axis=1), 0.11)
    return rng.uniform(0.4, 0.9) * hairs


def _lighting(rng: Generator, canvas: Canvas) -> Array:
    """A lamp that is brighter on one side, and falls off away from its aim."""
    x, y = rng.normal(0, 4, 2).tolist()
    reach = rng.uniform(12, 45)
    beam = 0.25 + 0.75 * bump(canvas.x - x, reach) * bump(canvas.y - y, reach)
    return beam * (1 + rng.normal(0, 0.1) * np.tanh(canvas.x / 12))
