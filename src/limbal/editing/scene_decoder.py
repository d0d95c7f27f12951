"""The `photo` and `eye` decoders: a latent that moves a scene of the eye model."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from types import SimpleNamespace

import torch
from torch import Tensor

from limbal.analysis.shapes import Ellipse
from limbal.editing.decoders import Decoder
from limbal.editing.relations import FOLLOWS, POSE, implied
from limbal.eye import lids
from limbal.eye.render import invented, outlines, render
from limbal.eye.scene import Scene

# A scene's latent: each control, how much of it one unit is, and the attributes that call for it.
CONTROLS = {
    "dilation": (10.0, {"pupil_ratio", "pupil_radius"}),
    "zoom": (0.1, {"iris_radius"}),  # logarithm of the scale
    "opening": (1.0, {"eyelid_opening"}),  # millimetres
    "defocus": (1.0, {"sharpness"}),  # pixels²
    "tissue": (1.0, set()),  # the same, mostly of the iris alone
    "gaze": (10.0, {"gaze"}),  # degrees
    "gaze_vertical": (10.0, {"gaze_vertical"}),
    "roll": (10.0, {"roll"}),
    "gain": (0.4, set()),
    "offset": (0.2, set()),
    "right": (1.0, set()),  # millimetres
    "down": (1.0, set()),
}
# The scene holds its geometry by itself, so a held attribute may only correct the small errors of measuring it.
# Sharpness is another matter: squeezed tissue is finer than the lens could have shown, and stretched tissue coarser.
HOLDS = {
    "pupil_ratio": ("dilation", 3.0),
    "pupil_radius": ("dilation", 3.0),
    "iris_radius": ("zoom", 0.035),
    "eyelid_opening": ("opening", 0.8),
    "sharpness": ("tissue", math.inf),
}
BLUR_SLOPE = 1.4  # about how far the log-odds of an iris's sharpness fall for each pixel² of blur


class SceneDecoder(Decoder):
    """Moves a scene of the eye model. It is `photo` when the scene was lifted, and `eye` when it was sampled.

    Gaze changes because it `moves_camera`, or else because the eye turns under still lids.
    """

    def __init__(self, scene: Scene, moves_camera: bool = True) -> None:
        # No `function`: one that held this decoder would keep its textures until the garbage collector's next round.
        self.start = torch.zeros(len(CONTROLS))
        self.scene, self.moves_camera = scene, moves_camera
        self.units = torch.tensor([unit for unit, _ in CONTROLS.values()])
        self.reach, self.cover = _lid_cover(scene)
        self.opening = float(self.reach.sum())

    def __call__(self, latent: Tensor) -> Tensor:
        return render(self.scene_at(latent))

    def scene_at(self, latent: Tensor, steady: bool = False) -> Scene:
        light, move = self._controls(latent), self._controls(latent.detach() if steady else latent)
        state, camera = self.scene.state, self.scene.camera
        upper, lower = self._lid_moves(move.opening)
        state = replace(
            state,
            pupil_ratio=state.pupil_ratio + move.dilation,
            gaze=state.gaze + move.gaze,
            gaze_vertical=state.gaze_vertical + move.gaze_vertical,
            roll=state.roll + move.roll,
            upper_lid=state.upper_lid + upper,
            lower_lid=state.lower_lid + lower,
        )
        camera = replace(
            lids.following(camera, move.gaze, move.gaze_vertical, self.moves_camera),
            x=camera.x + move.right * camera.scale,
            y=camera.y + move.down * camera.scale,
            scale=camera.scale * move.zoom.exp(),
            defocus=camera.defocus + light.defocus + 0.25 * light.tissue,
            iris_defocus=camera.iris_defocus + 0.75 * light.tissue,
            gain=camera.gain * light.gain.exp(),
            offset=camera.offset + light.offset,
        )
        return replace(self.scene, state=state, camera=camera)

    def bounds(self, targets: Collection[str], held: Collection[str]) -> tuple[Tensor, Tensor]:
        """Only the controls that the goals call for may move. A user's own attribute frees all but the pose."""
        state = self.scene.state
        limits = {
            "dilation": (12 - state.pupil_ratio, 80 - state.pupil_ratio),
            "zoom": (math.log(0.65), math.log(1.6)),
            "opening": (-0.65 * self.opening, self.cover.clamp(min=0).sum() + 1),
            "defocus": (-8, 40),
            "tissue": (-12, 40),
            "gaze": (-70 - state.gaze, 70 - state.gaze),
            "gaze_vertical": (-65 - state.gaze_vertical, 65 - state.gaze_vertical),
            "roll": (-60, 60),
            "gain": (-1.5, 1.5),
            "offset": (-0.5, 0.5),
            "right": (-3, 3),
            "down": (-3, 3),
        }
        low, high = torch.tensor([[float(end) for end in limits[name]] for name in CONTROLS]).T / self.units
        wanted = implied(targets)
        custom = not wanted <= FOLLOWS.keys()
        nudges = dict(HOLDS[name] for name in held)
        if "dilation" in nudges and wanted & {"gaze", "gaze_vertical"}:
            nudges["dilation"] *= 2  # a turned eye is measured less exactly
        if "opening" in nudges and "iris_radius" in wanted:
            nudges["opening"] = math.inf
        free = {name for name, (_, needs) in CONTROLS.items() if needs & wanted or (custom and name not in POSE)}
        reach = torch.tensor([math.inf if name in free else nudges.get(name, 0.0) for name in CONTROLS]) / self.units
        return torch.maximum(low.clamp(max=0), -reach), torch.minimum(high.clamp(min=0), reach)

    def expected(self, latent: Tensor) -> dict[str, Tensor]:
        move = self._controls(latent)
        scale, ratio = self.scene.camera.scale * move.zoom.exp(), self.scene.state.pupil_ratio + move.dilation
        iris = scale * self.scene.anatomy.limbus_radius
        return {
            "pupil_ratio": ratio,
            "pupil_radius": iris * ratio / 100,
            "iris_radius": iris,
            "eyelid_opening": scale * (self.opening + move.opening),
            "gaze": move.gaze,
            "gaze_vertical": move.gaze_vertical,
            "roll": move.roll,
        }

    def latent_of(self, **controls: float) -> Tensor:
        """The latent that moves these `CONTROLS`, each in its own unit, and no others."""
        return torch.tensor([controls.get(name, 0.0) for name in CONTROLS]) / self.units

    def towards(self, now: Mapping[str, float], targets: Mapping[str, float]) -> Tensor:
        """A guess at the latent that takes an image with the attributes `now` to the targets, without rendering."""
        wanted = {**now, **targets}
        if "iris_radius" in implied(targets) - targets.keys():
            wanted["iris_radius"] = 100 * wanted["pupil_radius"] / wanted["pupil_ratio"]
        if "pupil_radius" in targets:
            wanted["pupil_ratio"] = 100 * wanted["pupil_radius"] / wanted["iris_radius"]
        zoom, opening = wanted["iris_radius"] / now["iris_radius"], now["eyelid_opening"]
        odds = torch.tensor([now["sharpness"], wanted["sharpness"]]).div(100).logit(1e-4)
        return self.latent_of(
            dilation=wanted["pupil_ratio"] - now["pupil_ratio"],
            zoom=math.log(zoom),
            opening=(targets.get("eyelid_opening", zoom * opening) / zoom - opening) / float(self.scene.camera.scale),
            defocus=float(odds[0] - odds[1]) / BLUR_SLOPE,
            gaze=wanted["gaze"] - now["gaze"],
            gaze_vertical=wanted["gaze_vertical"] - now["gaze_vertical"],
            roll=targets.get("roll", 0.0),
        )

    def steady(self, latent: Tensor) -> Tensor:
        return render(self.scene_at(latent, steady=True))

    def invented(self, latent: Tensor) -> Tensor:
        return invented(self.scene_at(latent))

    def _controls(self, latent: Tensor) -> SimpleNamespace:
        return SimpleNamespace(**dict(zip(CONTROLS, latent * self.units, strict=True)))

    def _lid_moves(self, opening: Tensor) -> Tensor:
        """Share a change of opening between the lids, so that the visible iris grows or shrinks by just that much."""
        if opening > 0:
            room = self.cover.clamp(min=0) + 1e-3
            return opening * room / room.sum()
        # The lower lid stops well short of the pupil. A lid that is clear of the iris first has to reach it.
        share = (self.reach - torch.tensor([0.3, 2.8])).clamp(min=0.2)
        return opening * share / share.sum() + self.cover.clamp(max=0) * (-opening / 0.5).clamp(max=1)


def _lid_cover(scene: Scene) -> tuple[Tensor, Tensor]:
    """For each lid: how far the iris is seen from its centre, and how much of it is covered, in millimetres."""
    camera, state = scene.camera, scene.state
    x, top, bottom = Ellipse.fit(outlines(scene)[1]).columns(33)
    heights = torch.stack([top, bottom]).clamp(-0.5, camera.height - 0.5)
    x, y = lids.face_plane(state, camera, (x - camera.x) / camera.scale, (heights - camera.y) / camera.scale)
    upper = lids.curves(scene.anatomy.lids, x[0])[0] - state.upper_lid
    lower = lids.curves(scene.anatomy.lids, x[1])[1] + state.lower_lid
    highest, lowest = torch.maximum(y[0], upper).min(), torch.minimum(y[1], lower).max()
    cover = torch.stack([highest - y[0].min(), y[1].max() - lowest])
    clearance = torch.stack([(y[0] - upper).min(), (lower - y[1]).min()]).clamp(min=0)
    middle = lids.face_plane(state, camera, torch.zeros(()), torch.zeros(()))[1]
    return torch.stack([middle - highest, lowest - middle]), cover - clearance
