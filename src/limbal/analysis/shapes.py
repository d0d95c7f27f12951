"""Ellipses and eyelid curves, and differentiable fits of them."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.eye.lids import curves, smoothstep


def headings(count: int) -> Tensor:
    """Unit vectors (2, count), from the image's right and clockwise on screen."""
    angle = torch.arange(count) * (math.tau / count)
    return torch.stack([angle.cos(), angle.sin()])


@dataclass(frozen=True)
class Ellipse:
    """The points `centre + stretch @ u`, for unit vectors u. `stretch` is symmetric."""

    centre: Tensor  # (2,)
    stretch: Tensor  # (2, 2)

    @classmethod
    def circle(cls, x: float, y: float, radius: float) -> "Ellipse":
        return cls(torch.tensor([x, y], dtype=torch.float32), radius * torch.eye(2))

    @classmethod
    def fit(
        cls, points: Tensor, weights: Tensor | None = None, elongation: Tensor | None = None, stiffness: float = 0.0
    ) -> "Ellipse":
        """The least-squares ellipse through points (2, n), held towards an `elongation` with this `stiffness`."""
        weights = torch.ones(points.shape[1]) if weights is None else weights
        middle = points.mean(1)
        size = (points - middle[:, None]).square().sum(0).mean().sqrt() + 1e-6
        x, y = (points - middle[:, None]) / size
        # x² + y² = a(x² − y²) + 2bxy + 2dx + 2ey + f
        terms = torch.stack([x * x - y * y, 2 * x * y, 2 * x, 2 * y, torch.ones_like(x)])
        weighted = terms * weights / weights.sum()
        ridge = torch.diag(torch.tensor([1.0, 1, 0, 0, 0]) * stiffness + 1e-6)
        prior = 0.0 if elongation is None else stiffness * F.pad(elongation, (0, 3))
        a, b, d, e, f = torch.linalg.solve(weighted @ terms.T + ridge, weighted @ (x * x + y * y) + prior)
        determinant = (1 - a * a - b * b).clamp(min=1e-3)
        inverse = torch.stack([1 + a, b, b, 1 - a]).view(2, 2) / determinant
        centre = inverse @ torch.stack([d, e])
        level = (f + d * centre[0] + e * centre[1]).clamp(min=1e-6)
        root = (inverse + determinant.rsqrt() * torch.eye(2)) / (2 / determinant + 2 * determinant.rsqrt()).sqrt()
        return cls(middle + size * centre, size * level.sqrt() * root)

    @property
    def mean_radius(self) -> Tensor:
        return self.stretch.trace() / 2

    @property
    def elongation(self) -> Tensor:
        """(major² − minor²) / (major² + minor²), as a vector at twice the angle of the major axis."""
        (xx, xy), (_, yy) = self.stretch @ self.stretch
        return torch.stack([xx - yy, 2 * xy]) / (xx + yy)

    @property
    def flattening(self) -> Tensor:
        """(major − minor) / (major + minor)."""
        (a, b), (_, d) = self.stretch
        return (((a - d) / 2) ** 2 + b**2 + 1e-8).sqrt() / self.mean_radius

    @property
    def radius(self) -> Tensor:
        """That of the circle which is seen as this ellipse: its longer semi-axis, smoothed where it is round."""
        flattening = self.flattening
        return self.mean_radius * (1 + flattening * smoothstep(flattening / 0.02))

    def points(self, count: int) -> Tensor:
        return self.centre[:, None] + self.stretch @ headings(count)

    def distance(self, x: Tensor, y: Tensor) -> Tensor:
        """About how far outside the ellipse each point is; negative inside."""
        (a, b), (_, d) = torch.linalg.inv(self.stretch)
        x, y = x - self.centre[0], y - self.centre[1]
        return (((a * x + b * y) ** 2 + (b * x + d * y) ** 2 + 1e-12).sqrt() - 1) * self.mean_radius

    def columns(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """x at equal steps across the ellipse, and its top and bottom there."""
        (xx, xy), (_, yy) = self.stretch @ self.stretch
        across = torch.linspace(-0.999, 0.999, count)
        middle, half = self.centre[1] + across * xy / xx.sqrt(), ((yy - xy**2 / xx) * (1 - across**2)).sqrt()
        return self.centre[0] + across * xx.sqrt(), middle - half, middle + half


@dataclass(frozen=True)
class Eyelids:
    """Two curves y = a + b(x − origin) + c(x − origin)². The rows are the upper and the lower lid."""

    origin: Tensor
    coefficients: Tensor  # (2, 3)

    @classmethod
    def fit(cls, origin: Tensor, x: Tensor, heights: Tensor, weights: Tensor) -> "Eyelids":
        """The weighted least-squares curves through heights (2, n) at x (n,)."""
        size = (x - origin).abs().max().detach()
        powers = torch.arange(3)
        terms = ((x - origin) / size) ** powers[:, None]
        solution = torch.linalg.solve((terms * weights) @ terms.T + 1e-6 * torch.eye(3), (terms * weights) @ heights.T)
        return cls(origin, solution.T / size**powers)

    def at(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return curves(self.coefficients, x - self.origin)
