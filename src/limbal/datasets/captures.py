"""Captures of a new identity, from the eye model or from any decoder of seeds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
from limbal.jobs.batching import lazy

Decoders = Callable[[int], Decoder]  # from a seed to the decoder that starts at its image
Pose = tuple[float, float]  # gaze and vertical gaze

FRONTAL = 0.0, 0.0
POSE = "gaze", "gaze_vertical", "pupil_ratio"
LABELS = *POSE, *ELLIPSES


@dataclass(frozen=True)
class Capture:
    image: np.ndarray
    truth: Scene | None = None  # if the eye model drew it

    def mask(self, found: Segmentation) -> np.ndarray:
        """255 on the visible iris: exact if there is a `truth`."""
        return 255 * visible_iris(self.truth).byte().numpy() if self.truth else mask_image(found)

    def labels(self, found: Segmentation) -> dict[str, float]:
        """The `LABELS`: exact if there is a `truth`, and otherwise as they were `found`."""
        if self.truth:
            state, edges = self.truth.state, [Ellipse.fit(points) for points in outlines(self.truth)]
            figures = [state.gaze, state.gaze_vertical, state.pupil_ratio]
        else:
            figures, edges = [*found.gaze, 100 * found.pupil_radius / found.iris.radius], [found.pupil, found.iris]
        return dict(zip(POSE, map(float, figures), strict=True)) | ellipse_figures(*map(Boundary.of, edges))


class ModelEye:
    """The eye model's identity with this seed, painted once."""

    def __init__(self, seed: int, moved: bool, look: str) -> None:
        self.seed, self.moved, self.look, self.person = seed, moved, look_named(look), person_of(seed)

    def capture(self, number: int, pose: Pose) -> Capture:
        scene = photograph(self.person, moment_of(self.seed, number), self.look, *pose, self.moved)
        return Capture(to_array(render(scene)), scene)


class DecodedEye:
    """A decoder's identity with this seed. It has one image, and every other capture is an edit of that."""

    def __init__(self, seed: int, moved: bool, decoders: Decoders, segmenter: SegmenterLike) -> None:
        decoder = decoders(seed)
        self.seed, self.moved, self.segmenter, self.first = seed, moved, segmenter, to_array(decoder(decoder.start))

    @lazy
    def lifted(self) -> SceneDecoder:
        image = to_tensor(self.first)
        return SceneDecoder(lift(image, self.segmenter(image), whole_eye=not self.moved), self.moved)

    def capture(self, number: int, pose: Pose) -> Capture:
        if not number:
            return Capture(self.first)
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
