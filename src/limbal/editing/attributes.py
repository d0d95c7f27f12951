"""One record for each thing that an edit can change: its measurement, its control, its limits and what follows it.

The editor, the commands, `augment`, `sweep` and the studio all read `ATTRIBUTES`, so a new one is added here alone.
The command line imports this for its help, so nothing here may import PyTorch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from torch import Tensor

    from limbal.analysis.attributes import Measure
    from limbal.analysis.measurement import Measurement
    from limbal.editing.scene_decoder import SceneDecoder
    from limbal.eye.scene import Scalar, Scene

    Move = Callable[[SceneDecoder, Scene, Any], Scene]

Range = tuple[float, float]


class Targets(TypedDict, total=False):
    """The keywords of `edit`, for type checkers. A test holds them to `ATTRIBUTES`."""

    pupil_ratio: float | None
    pupil_radius: float | None
    iris_radius: float | None
    sharpness: float | None
    eyelid_opening: float | None
    gaze: float | None
    gaze_vertical: float | None
    roll: float | None
    defocus: float | None
    motion_blur: float | None
    motion_angle: float | None
    noise: float | None
    exposure: float | None
    glare: float | None
    printed_lens: float | None


@dataclass(frozen=True, eq=False)
class Control:
    """One coordinate of a scene's latent, which a solver moves until the image measures as asked."""

    unit: float  # how much of it one unit of the latent is
    limits: Callable[[SceneDecoder], tuple[Scalar, Scalar]]
    move: Move
    is_geometric: bool = True


@dataclass(frozen=True)
class Attribute:
    """It has a `control` if the image must be measured to tell how far to move, and else an exact `setting`."""

    name: str
    unit: str
    help: str
    limits: Range  # of what may be asked for
    reach: Callable[[Measurement], Range]  # what an ordinary image with these starting values should be able to take
    follows: frozenset[str] = frozenset()  # the readings that it changes too
    equation: str | None = None  # the function of `limbal.analysis.attributes` that measures it
    is_relative: bool = False  # whether it counts from the starting image, which `equation` is given first
    control: Control | None = None
    expected: Callable[[SceneDecoder, Scene], Scalar] | None = None  # its value in a moved scene, up to a constant
    saturates: bool = False  # whether it runs from 0 to 100 like a logistic curve; `expected` is then rough log-odds
    setting: Move | None = None

    def measure(self, *start: Any) -> Measure:
        """Its function of an image and a segmentation, given those of the starting image."""
        equation = resolve_name(f"limbal.analysis.attributes:{self.equation}")
        return equation(*start) if self.is_relative else equation


def _adding(part: str, field: str) -> Move:
    def move(decoder: SceneDecoder, scene: Scene, amount: Scalar) -> Scene:
        return _with(scene, part, **{field: getattr(getattr(scene, part), field) + amount})

    return move


def _with(scene: Scene, part: str, **fields: Any) -> Scene:
    return replace(scene, **{part: replace(getattr(scene, part), **fields)})


def _shifting(axis: str) -> Move:
    return lambda decoder, scene, millimetres: _adding("camera", axis)(decoder, scene, millimetres * scene.camera.scale)


def _zoom(decoder: SceneDecoder, scene: Scene, logarithm: Tensor) -> Scene:
    return _with(scene, "camera", scale=scene.camera.scale * logarithm.exp())


def _amplify(decoder: SceneDecoder, scene: Scene, logarithm: Scalar) -> Scene:
    return _with(scene, "camera", gain=scene.camera.gain * math.e**logarithm)


def _open(decoder: SceneDecoder, scene: Scene, millimetres: Tensor) -> Scene:
    upper, lower = decoder.lid_moves(millimetres)
    return _with(scene, "state", upper_lid=scene.state.upper_lid + upper, lower_lid=scene.state.lower_lid + lower)


def _blurring(field: str, amount: Callable[[float], float], passed: Callable[[float], float]) -> Move:
    """A lens blurs before the sensor adds noise, so a photograph gets back the share of its own that the blur takes."""

    def move(decoder: SceneDecoder, scene: Scene, size: float) -> Scene:
        scene = _adding("camera", field)(decoder, scene, amount(size))
        lost, left = scene.grain * math.sqrt(1 - passed(size)), scene.grain * math.sqrt(passed(size))
        return replace(_add_noise(decoder, scene, 255 * lost), grain=left)

    return move


def _add_noise(decoder: SceneDecoder, scene: Scene, greys: float) -> Scene:
    """A camera's `noise` is its standard deviation at white, and at mid-grey there is √0.6 of it."""
    noise = math.hypot(scene.camera.noise, greys / 255 / math.sqrt(0.6))
    return _with(scene, "camera", noise=noise, noise_seed=decoder.seed) if greys else scene


def _wearing(texture: str, paint: str) -> Move:
    def move(decoder: SceneDecoder, scene: Scene, strength: float) -> Scene:
        layer = resolve_name(f"limbal.eye.hard.eyewear:{paint}")(decoder.seed, 1 / float(scene.camera.scale), strength)
        return _with(scene, "textures", **{texture: layer})

    return move


def _iris_radius(decoder: SceneDecoder, scene: Scene) -> Scalar:
    return scene.camera.scale * scene.anatomy.limbus_radius


DILATION = Control(
    10.0, lambda it: (12 - it.scene.state.pupil_ratio, 80 - it.scene.state.pupil_ratio), _adding("state", "pupil_ratio")
)
ZOOM = Control(0.1, lambda it: (math.log(0.65), math.log(1.6)), _zoom)
OPENING = Control(1.0, lambda it: (-0.65 * it.reach.sum(), it.cover.clamp(min=0).sum() + 1), _open)
FOCUS = Control(1.0, lambda it: (-8, 40), _adding("camera", "defocus"), is_geometric=False)  # a variance, in pixels²
# A scene's latent. The last four are only for users' own attributes.
CONTROLS = {
    "dilation": DILATION,
    "zoom": ZOOM,
    "opening": OPENING,
    "focus": FOCUS,
    "gain": Control(0.4, lambda it: (-1.5, 1.5), _amplify, is_geometric=False),
    "offset": Control(0.2, lambda it: (-0.5, 0.5), _adding("camera", "offset"), is_geometric=False),
    "right": Control(1.0, lambda it: (-3, 3), _shifting("x")),
    "down": Control(1.0, lambda it: (-3, 3), _shifting("y")),
}

LENGTH = 1.0, math.inf
WIDEST_TURN = 65.0  # degrees; as far as the segmenter learned
BLUR_SLOPE = 1.4  # about how far the log-odds of an iris's sharpness fall for each pixel² of blur
_WITH_GAZE = frozenset({"pupil_radius", "iris_radius", "sharpness", "eyelid_opening"})
_SHARPNESS = frozenset({"sharpness"})

_RECORDS = (
    Attribute(
        "pupil_ratio",
        "%",
        "The pupil's radius as a percentage of the iris's.",
        (1, 100),
        lambda start: (20, 70),
        frozenset({"pupil_radius"}),
        "pupil_ratio",
        control=DILATION,
        expected=lambda it, scene: scene.state.pupil_ratio,
    ),
    Attribute(
        "pupil_radius",
        "px",
        "The pupil's radius, in pixels.",
        LENGTH,
        lambda start: (0.2 * start.iris_radius, 0.7 * start.iris_radius),
        frozenset({"pupil_ratio"}),
        "pupil_radius",
        control=DILATION,
        expected=lambda it, scene: _iris_radius(it, scene) * scene.state.pupil_ratio / 100,
    ),
    Attribute(
        "iris_radius",
        "px",
        "The iris's radius, in pixels.",
        LENGTH,
        lambda start: (0.75 * start.iris_radius, 1.25 * start.iris_radius),
        frozenset({"pupil_radius", "sharpness", "eyelid_opening"}),
        "iris_radius",
        control=ZOOM,
        expected=_iris_radius,
    ),
    Attribute(
        "sharpness",
        "",
        "The sharpness of the iris, from 0 to 100.",
        (0, 100),
        lambda start: (start.sharpness / 4, min(2 * start.sharpness, 90)),
        equation="sharpness",
        control=FOCUS,
        expected=lambda it, scene: -BLUR_SLOPE * scene.camera.defocus,
        saturates=True,
    ),
    Attribute(
        "eyelid_opening",
        "px",
        "The height of the iris between the lids, in pixels.",
        LENGTH,
        lambda start: (0.6 * start.eyelid_opening, min(1.1 * start.eyelid_opening, 2 * start.iris_radius - 1)),
        _SHARPNESS,
        "eyelid_opening",
        control=OPENING,
        expected=lambda it, scene: scene.camera.scale * it.opening_in(scene),
    ),
    Attribute(
        "gaze",
        "°",
        "The gaze, in degrees to the image's right.",
        (-WIDEST_TURN, WIDEST_TURN),
        lambda start: (-60, 60),
        _WITH_GAZE,
        "gaze",
        setting=lambda it, scene, degrees: it.turned(scene, degrees, 0.0),
    ),
    Attribute(
        "gaze_vertical",
        "°",
        "The gaze, in degrees upwards.",
        (-WIDEST_TURN, WIDEST_TURN),
        lambda start: (-30, 30),
        _WITH_GAZE,
        "gaze_vertical",
        setting=lambda it, scene, degrees: it.turned(scene, 0.0, degrees),
    ),
    Attribute(
        "roll",
        "°",
        "Degrees counter-clockwise from the starting image.",
        (-60, 60),
        lambda start: (-45, 45),
        frozenset({"eyelid_opening"}),
        "roll_from",
        is_relative=True,
        setting=_adding("state", "roll"),
    ),
    Attribute(
        "defocus",
        "px",
        "Blur to add: a Gaussian's standard deviation, in pixels.",
        (0, 50),
        lambda start: (0, 0.08 * start.iris_radius),
        _SHARPNESS,
        setting=_blurring("defocus", lambda sigma: sigma**2, lambda sigma: 1 / (1 + 4 * math.pi * sigma**2)),
    ),
    Attribute(
        "motion_blur",
        "px",
        "Motion blur to add: the length of its streak, in pixels.",
        (0, 200),
        lambda start: (0, 0.25 * start.iris_radius),
        _SHARPNESS,
        setting=_blurring("smear", float, lambda length: 1 / max(length, 1)),
    ),
    Attribute(
        "motion_angle",
        "°",
        "The direction of that streak, in degrees counter-clockwise from level.",
        (-180, 180),
        lambda start: (-90, 90),
        setting=_adding("camera", "smear_angle"),
    ),
    Attribute(
        "exposure",
        "stops",
        "A change of exposure, in stops: 1 doubles every grey.",
        (-6, 6),
        lambda start: (-2, 1),
        _SHARPNESS,
        setting=lambda it, scene, stops: _amplify(it, scene, stops * math.log(2)),
    ),
    Attribute(
        "noise",
        "greys",
        "Sensor noise to add: its standard deviation at mid-grey, in 8-bit greys.",
        (0, 64),
        lambda start: (0, 12),
        _SHARPNESS,
        setting=_add_noise,
    ),
    Attribute(
        "glare",
        "",
        "Reflections from spectacles to add: their peak, as a share of white.",
        (0, 4),
        lambda start: (0, 1),
        _SHARPNESS,
        setting=_wearing("glare", "spectacle_glare"),
    ),
    Attribute(
        "printed_lens",
        "",
        "A patterned contact lens to add: the opacity of its ink, from 0 to 1.",
        (0, 1),
        lambda start: (0, 0.7),
        _SHARPNESS,
        setting=_wearing("contact_lens", "printed_lens"),
    ),
)
ATTRIBUTES = {attribute.name: attribute for attribute in _RECORDS}


def reach(start: Measurement) -> dict[str, Range]:
    """The least and greatest value of each attribute that an ordinary image should be able to take."""
    return {name: attribute.reach(start) for name, attribute in ATTRIBUTES.items()}


def implied(names: Collection[str]) -> set[str]:
    """A pupil's radius and ratio together decide the radius of the iris."""
    return set(names) | ({"iris_radius"} if {"pupil_radius", "pupil_ratio"} <= set(names) else set())


def held(targets: Collection[str]) -> set[str]:
    """The readings that these targets should leave as they are."""
    moving = implied(targets)
    moving = moving.union(*(ATTRIBUTES[name].follows for name in moving))
    return {name for name, attribute in ATTRIBUTES.items() if attribute.control} - moving
