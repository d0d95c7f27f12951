"""Rays between a distant camera and the eye, in closed form.

Points are tensors of shape (3, h, w). `pose` turns the eye's own axes into the camera's.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from limbal.eye.scene import Anatomy, Scalar, State, as_tensor

EYEBALL_RADIUS = 12.0  # millimetres, as in Navarro's eye


class Hit(NamedTuple):
    """Where rays meet the eye."""

    iris: Tensor  # (2, h, w): x and y on the iris
    inside: Tensor  # how far inside the limbus each ray meets the cornea; negative outside it
    cornea: Tensor  # (2, h, w): x and y where it does


def radians(degrees: Scalar) -> Tensor:
    return as_tensor(degrees).deg2rad()


def axis(horizontal: Scalar, vertical: Scalar) -> Tensor:
    """The unit vector out of an eye with this gaze."""
    across, up = radians(horizontal), radians(vertical)
    return torch.stack([across.sin() * up.cos(), -up.sin(), -across.cos() * up.cos()])


def pose(state: State) -> Tensor:
    """The rotation that rolls the eye, then turns it to its gaze by the shortest way (Listing's law)."""
    x, y, z = -axis(state.gaze, state.gaze_vertical)
    k = 1 / (1 + z)
    turn = torch.stack([1 - k * x * x, -k * x * y, x, -k * x * y, 1 - k * y * y, y, -x, -y, z])
    cos, sin = radians(state.roll).cos(), radians(state.roll).sin()
    roll = torch.stack([cos, sin, 0 * cos, -sin, cos, 0 * cos, 0 * cos, 0 * cos, 0 * cos + 1])
    return turn.view(3, 3) @ roll.view(3, 3)


def sag(anatomy: Anatomy) -> Scalar:
    """How far the corneal apex stands in front of the limbus."""
    radius, rim = anatomy.cornea_radius, anatomy.limbus_radius
    return rim**2 / (radius + (radius**2 - (1 + anatomy.asphericity) * rim**2) ** 0.5)


def trace(anatomy: Anatomy, pose: Tensor, x: Tensor, y: Tensor) -> Hit:
    """Follow the camera's rays at (x, y) through the cornea to the iris."""
    origin, direction = _rays(pose, x, y)
    point, clearance = _meet_cornea(anatomy, origin + _vector(0.0, 0.0, sag(anatomy)), direction)
    inside = torch.minimum(anatomy.limbus_radius - _length(point[:2] / _vector(1.0, anatomy.limbus_aspect)), clearance)
    return Hit(_meet_iris(anatomy, point, _refract(anatomy, point, direction)), inside, point[:2])


def project(anatomy: Anatomy, pose: Tensor, iris: Tensor) -> Tensor:
    """Where the camera sees points (2, h, w) of the iris: the inverse of `trace`.

    Each round looks back from the iris along the last refracted ray, and cuts the error about eightfold.
    """
    target = torch.cat([iris, (_cone_tip(anatomy) + radians(anatomy.iris_cone).tan() * _length(iris))[None]])
    direction = bent = pose[2].view(3, 1, 1)
    for _ in range(5):
        point, _ = _meet_cornea(anatomy, target, bent)
        bent = _refract(anatomy, point, direction)
    return torch.tensordot(pose[:2], point - _vector(0.0, 0.0, sag(anatomy)), dims=1)


def true_radius(anatomy: Anatomy, apparent: Scalar) -> Tensor:
    """The distance from the axis, on the iris, of what a frontal camera sees at the `apparent` one."""
    x = as_tensor(apparent)
    return trace(anatomy, torch.eye(3), x.view(1, -1), torch.zeros(1, 1)).iris[0].view_as(x)


def apparent_pupil(degrees: Tensor) -> tuple[Tensor, Tensor]:
    """The minor and the major axis of an average eye's pupil from this far aside, against its frontal diameter."""
    squares = (degrees[..., None] / 90) ** torch.tensor([2, 4, 6])
    minor, major = 1 + (squares @ _pupil_series()).movedim(-1, 0)
    return minor, major


@cache
@torch.inference_mode(False)  # whoever asks first, gradients must be able to pass through it later
def _pupil_series() -> Tensor:
    """The coefficients (3, 2) of an even polynomial through the traced axes at three angles."""
    anatomy, angles, diameter = Anatomy(), torch.tensor([25.0, 50, 75]), 4.7
    ends = true_radius(anatomy, diameter / 2) * torch.tensor([[[1.0, -1, 0, 0]], [[0, 0, 1, -1]]])
    x, y = torch.cat([project(anatomy, pose(State(gaze=angle)), ends) for angle in angles], dim=1)
    axes = torch.stack([x[:, 0] - x[:, 1], y[:, 2] - y[:, 3]], dim=1) / diameter
    return torch.linalg.solve((angles[:, None] / 90) ** torch.tensor([2, 4, 6]), axes - 1)


def trace_sclera(anatomy: Anatomy, pose: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """x and y, in the eye's axes, where rays meet the sphere through the limbus."""
    origin, direction = _rays(pose, x, y)
    origin = origin - _vector(0.0, 0.0, (EYEBALL_RADIUS**2 - anatomy.limbus_radius**2) ** 0.5)
    along = (origin * direction).sum(0)
    reach = (along**2 - origin.square().sum(0) + EYEBALL_RADIUS**2).clamp(min=1e-4).sqrt()
    return (origin - (along + reach) * direction)[:2]


def project_sclera(anatomy: Anatomy, pose: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Where the camera sees points of that sphere: the inverse of `trace_sclera`."""
    z = (EYEBALL_RADIUS**2 - anatomy.limbus_radius**2) ** 0.5 - (EYEBALL_RADIUS**2 - x**2 - y**2).clamp(min=0).sqrt()
    return torch.tensordot(pose[:2], torch.stack(torch.broadcast_tensors(x, y, z)), dims=1)


def _rays(pose: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    across, down, direction = pose.view(3, 3, 1, 1)
    return across * x + down * y, direction


def _meet_cornea(anatomy: Anatomy, origin: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
    """Meet x² + y² + (1 + Q)z² = 2Rz, the conic with its apex at 0. Also gives the distance inside its outline."""
    radius, weights = anatomy.cornea_radius, _vector(1.0, 1.0, 1 + anatomy.asphericity)
    a = (weights * direction * direction).sum(0)
    b = (weights * direction * origin).sum(0) - radius * direction[2]
    c = (weights * origin * origin).sum(0) - 2 * radius * origin[2]
    discriminant = b * b - a * c
    return origin - (b + discriminant.clamp(min=1e-4).sqrt()) / a * direction, discriminant / (2 * radius)


def _refract(anatomy: Anatomy, point: Tensor, direction: Tensor) -> Tensor:
    """Snell's law at a point of the cornea."""
    normal = point * _vector(1.0, 1.0, 1 + anatomy.asphericity) - _vector(0.0, 0.0, anatomy.cornea_radius)
    normal = normal / _length(normal)
    ratio = 1 / anatomy.refractive_index
    cosine = -(normal * direction).sum(0)
    return ratio * direction + (ratio * cosine - (1 - ratio**2 * (1 - cosine**2)).sqrt()) * normal


def _meet_iris(anatomy: Anatomy, origin: Tensor, direction: Tensor) -> Tensor:
    """Meet the cone z = tip + r·tan(cone)."""
    slope = radians(anatomy.iris_cone).tan()
    weights = _vector(-(slope**2), -(slope**2), 1.0)
    origin = origin - _vector(0.0, 0.0, _cone_tip(anatomy))
    a = (weights * direction * direction).sum(0).clamp(min=1e-2)
    b = (weights * direction * origin).sum(0)
    c = (weights * origin * origin).sum(0)
    return origin[:2] + ((b * b - a * c).clamp(min=1e-8).sqrt() - b) / a * direction[:2]


def _cone_tip(anatomy: Anatomy) -> Tensor:
    return anatomy.iris_depth - 2 * radians(anatomy.iris_cone).tan()


def _vector(*parts: Scalar) -> Tensor:
    if not any(map(torch.is_tensor, parts)):  # the usual case, in a fifth of the time
        return torch.tensor(parts, dtype=torch.float32).view(-1, 1, 1)
    return torch.stack(torch.broadcast_tensors(*(torch.atleast_2d(as_tensor(part)) for part in parts)))


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(0) + 1e-12).sqrt()
