"""A scene: everything that decides one picture of an eye.

Lengths are millimetres. The origin is the centre of the limbus, with x to the right, y down and z into the eye.
A field of type `Scalar` may be a tensor, and `render` is differentiable in it.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from limbal.eye.layer import Layer

Scalar = float | Tensor


def as_tensor(value: Scalar) -> Tensor:
    """In the precision of the textures, whatever kind of number it is."""
    return torch.as_tensor(value, dtype=torch.float32)


def is_nought(value: Scalar) -> bool:
    """Whether it is 0 and no gradient is wanted of it, so that whatever it does can be skipped."""
    return not (value or (isinstance(value, Tensor) and value.requires_grad))


@dataclass(frozen=True)
class Anatomy:
    """The shape of one eye. The defaults are Navarro's schematic eye at 850 nm, with a single corneal surface."""

    cornea_radius: Scalar = 7.72
    asphericity: Scalar = -0.26
    refractive_index: Scalar = 1.33
    limbus_radius: Scalar = 5.92
    limbus_aspect: float = 1.0  # its height over its width: the sclera overlaps a real cornea above and below
    limbus_softness: Scalar = 0.1
    iris_depth: Scalar = 3.6  # behind the corneal apex, 2 mm from the axis
    iris_cone: Scalar = 8.3  # degrees; the pupil's margin stands in front of the root
    pupil_offset: Tensor = field(default_factory=lambda: torch.zeros(2))
    pupil_shape: Tensor = field(default_factory=lambda: torch.ones(8))  # relative radius at equal steps of angle
    ripple_limit: float = 10.0  # past this radius of the pupil, the ripples of its shape grow no more
    pupil_softness: Scalar = 0.03
    # Each lid's margin is y = a + bx + cx² in the plane of the face. The rows are the upper and the lower lid.
    lids: Tensor = field(default_factory=lambda: torch.tensor([[-4.5, 0.0, 0.03], [5.5, 0.0, -0.02]]))


@dataclass(frozen=True)
class State:
    """What an eye can change. Angles are degrees."""

    pupil_ratio: Scalar = 40.0  # as seen from the front, through the cornea
    gaze: Scalar = 0.0
    gaze_vertical: Scalar = 0.0
    roll: Scalar = 0.0
    upper_lid: Scalar = 0.0  # how far each lid has opened from its place in the anatomy
    lower_lid: Scalar = 0.0


@dataclass(frozen=True)
class Camera:
    """A distant camera and its light."""

    height: int = 480
    width: int = 640
    x: Scalar = 319.5  # the pixel at the centre of the limbus
    y: Scalar = 239.5
    scale: Scalar = 18.0  # pixels a millimetre
    # Where the face points, in degrees: 0 if the eye turned under still lids, and the gaze if the camera moved.
    face: Scalar = 0.0
    face_vertical: Scalar = 0.0
    defocus: Scalar = 0.0  # the blur's variance in pixels²; below 0 it sharpens
    smear: float = 0.0  # the length of a motion blur's streak, in pixels
    smear_angle: float = 0.0  # counter-clockwise from level
    gain: Scalar = 1.0
    offset: Scalar = 0.0
    noise: Scalar = 0.0  # the standard deviation at white
    noise_seed: int = 0
    clumping: float = 0.0  # from 0 to 1: how much of the noise neighbouring pixels share
    vignetting: float = 0.0  # the corners get exp(−vignetting) of the light
    gamma: float = 1.0  # the tone curve's exponent
    sharpening: float = 0.0  # the strength of the camera's own unsharp mask
    stuck: Tensor | None = None  # (H, W): the greys of a sensor's dead lines, and NaN elsewhere


@dataclass(frozen=True)
class Textures:
    """The greys of a scene, from back to front."""

    pupil: float | Layer  # a photograph's has shading and grain, about the cornea's centre of curvature
    iris: Tensor  # (rows, angles), in tissue coordinates
    sclera: Layer  # on the eyeball, seen along its axis
    glints: Layer  # the opacity of white reflections, about the cornea's centre of curvature; above 1 they burn out
    face: Layer  # two channels: the share of the eyeball's light that passes lids and lashes, and the skin's own
    lashes: Layer | None = None  # the opacity of what the face holds between the lids: lashes, sparks, the caruncle
    contact_lens: Layer | None = None  # the share of light that a printed lens passes, seen along the eye's axis
    glare: Layer | None = None  # light that spectacles add, in the view plane


@dataclass(frozen=True)
class Scene:
    """Everything that decides one picture of an eye. Change a part with `dataclasses.replace`."""

    anatomy: Anatomy
    state: State
    camera: Camera
    textures: Textures
    # For a scene lifted from a photograph: textures that are 1 wherever the others had to be made up.
    invented: Textures | None = None
    source: Camera | None = None  # and the camera that took it
    grain: float = 0.0  # the standard deviation of the noise that its textures hold

    def is_posed_as(self, other: "Scene") -> bool:
        """Whether all but their pupils lie at the same pixels, with no gradient wanted of where that is."""
        pairs = zip(self._pose, other._pose, strict=True)
        return self.anatomy is other.anatomy and all(is_nought(one - another) for one, another in pairs)

    @property
    def _pose(self) -> tuple[Scalar, ...]:
        state, camera = self.state, self.camera
        eye = state.gaze, state.gaze_vertical, state.roll, state.upper_lid, state.lower_lid
        return *eye, camera.height, camera.width, camera.x, camera.y, camera.scale, camera.face, camera.face_vertical
