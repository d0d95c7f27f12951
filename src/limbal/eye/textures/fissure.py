"""The opening between the lids, which everything on the face is placed by."""

from dataclasses import dataclass

import numpy as np

from limbal.eye.textures.canvas import Array, Canvas, soft_max, step


@dataclass(frozen=True)
class Fissure:
    lids: Array  # as in `Anatomy`
    middle: float
    reach: float  # from the middle to the inner corner, so its sign tells where the nose is

    @classmethod
    def of(cls, lids: Array) -> "Fissure":
        """The inner corner is the lower of the two."""
        corners = np.roots((lids[1] - lids[0])[::-1]).real
        outer, inner = corners[np.polyval(lids[0, ::-1], corners).argsort()].tolist()
        return cls(lids, (inner + outer) / 2, (inner - outer) / 2)

    @property
    def nasal(self) -> float:
        return float(np.sign(self.reach))

    def along(self, x: Array) -> Array:
        """From −1 at the outer corner to 1 at the inner one."""
        return (x - self.middle) / self.reach

    def height(self, lid: int, x: Array) -> Array:
        """Of the upper (0) or the lower (1) margin."""
        a, b, c = self.lids[lid].tolist()
        return a + (b + c * x) * x

    def point(self, lid: int, along: float) -> tuple[float, float]:
        x = self.middle + along * self.reach
        return x, float(self.height(lid, np.array(x)))

    def distances(self, canvas: Canvas) -> tuple[Array, Array]:
        """How far each pixel is above the upper margin, and below the lower one."""
        upper, lower = (
            (canvas.y - self.height(lid, canvas.x)) / np.hypot(1, b + 2 * c * canvas.x)
            for lid, (_, b, c) in enumerate(self.lids.tolist())
        )
        return -upper, lower

    def contours(self, canvas: Canvas) -> Array:
        """A height that stays the same along the lines of the skin: they arch with the lids, and flatten far off."""
        x = self.middle + 1.5 * self.reach * np.tanh(self.along(canvas.x) / 1.5)
        upper, lower = (self.height(lid, x) - self.point(lid, 0)[1] for lid in (0, 1))
        level = canvas.y - self.point(0, 1)[1]
        arch = upper + (lower - upper) * step(level, 2.5)
        return canvas.y - arch / (1 + (level / 16) ** 2)

    def outside(self, canvas: Canvas) -> Array:
        """The distance from the opening, with rounded corners."""
        return soft_max(*self.distances(canvas), 3.0)
