"""Captures of a new identity, from the eye model or from any decoder of seeds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limbal.analysis.lifting import lift
from limbal.analysis.overlay import mask_image
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import SegmenterLike
from limbal.analysis.segments import Boundary
from limbal.analysis.shapes import Ellipse
from limbal.datasets.geometry import ELLIPSES, ellipse_figures
from limbal.editing.decoders import Decoder
from limbal.editing.scene_decoder import SceneDecoder
from limbal.eye.looks import look_named
from limbal.eye.render import outlines, render, visible_iris
from limbal.eye.sampling import moment_of, person_of, photograph
from limbal.eye.scene import Scene
from limbal.eye.sessions import HARDSHIPS, in_session

Decoders = Callable[[int], Decoder]  # from a seed to the decoder that starts at its image
Pose = tuple[float, float]  # gaze and vertical gaze

FRONTAL = 0.0, 0.0
POSE = "gaze", "gaze_vertical", "pupil_ratio"
LABELS = *POSE, *ELLIPSES


@dataclass(frozen=True)
class Shot:
    """The conditions of one capture."""

    pose: Pose
    session: int  # from 0, which is the eye as `sample` gives it
    look: str
    hardship: str = ""  # one of `HARDSHIPS`


@dataclass(frozen=True)
class Capture:
    """Its mask and labels are exact if there is a `truth`, and otherwise as they were `found`."""

    image: np.ndarray
    truth: Scene | None = None  # if the eye model drew it
    found: Segmentation | None = None

    def mask(self) -> np.ndarray:
        """255 on the visible iris."""
        if self.truth:
            return 255 * visible_iris(self.truth).byte().numpy()
        assert self.found
        return mask_image(self.found)

    def labels(self) -> dict[str, float]:
        """The `LABELS`."""
        if self.truth:
            state, edges = self.truth.state, [Ellipse.fit(points) for points in outlines(self.truth)]
            figures = [state.gaze, state.gaze_vertical, state.pupil_ratio]
        else:
            found = self.found
            assert found
            figures, edges = [*found.gaze, 100 * found.pupil_radius / found.iris.radius], [found.pupil, found.iris]
        return dict(zip(POSE, map(float, figures), strict=True)) | ellipse_figures(*map(Boundary.of, edges))


class ModelEye:
    """The eye model's identity with this seed, or that person's other eye, painted once."""

    def __init__(self, seed: int, moved: bool, is_other: bool) -> None:
        self.seed, self.moved, self.is_other, self.person = seed, moved, is_other, person_of(seed, is_other)
        self.side = "L" if self.person.face.fissure.nasal < 0 else "R"  # A left eye has the nose on the image's left.

    def capture(self, number: int, shot: Shot) -> Capture:
        person, look, moment = self.person, look_named(shot.look), moment_of(self.seed, number, self.is_other)
        if shot.session:
            person, look = in_session(np.random.default_rng([self.seed, shot.session, 4]), person, look)
        scene = photograph(person, moment, look, *shot.pose, self.moved)
        if shot.hardship:
            scene = HARDSHIPS[shot.hardship](moment, scene)
        return Capture(to_array(render(scene)), scene)


class DecodedEye:
    """A decoder's identity with this seed. It has one image, and every other capture is an edit of that."""

    side = ""

    def __init__(self, seed: int, moved: bool, decoders: Decoders, segmenter: SegmenterLike) -> None:
        decoder = decoders(seed)
        self.seed, self.moved, self.segmenter, self.first = seed, moved, segmenter, to_array(decoder(decoder.start))

    @cached_property
    def lifted(self) -> SceneDecoder:
        image = to_tensor(self.first)
        return SceneDecoder(lift(image, self.segmenter(image), whole_eye=not self.moved), self.moved)

    def capture(self, number: int, shot: Shot) -> Capture:
        if not number:
            return Capture(self.first)
        pose = shot.pose
        rng, state = np.random.default_rng([number, self.seed]), self.lifted.scene.state
        turn = (0.0, 0.0) if pose == FRONTAL else (pose[0] - float(state.gaze), pose[1] - float(state.gaze_vertical))
        moves = {
            "dilation": rng.uniform(-6, 6),
            "zoom": rng.uniform(0.04, 0.12),  # always nearer, so that a shift and a roll uncover little past the frame
            "opening": -abs(rng.normal(0, 0.4)),
            "focus": rng.uniform(-0.2, 0.6),
        }
        posed = self.lifted.set({"gaze": turn[0], "gaze_vertical": turn[1], "roll": rng.normal(0, 2)})
        moves |= {"gain": rng.normal(0, 0.05), "right": rng.normal(0, 0.4), "down": rng.normal(0, 0.3)}
        scene = posed.scene_at(posed.latent_of(**moves))
        camera = replace(scene.camera, noise=rng.uniform(0.006, 0.012), noise_seed=int(rng.integers(2**31)))
        return Capture(to_array(render(replace(scene, camera=camera))))
