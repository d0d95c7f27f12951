"""The `photo` and `eye` decoders: a latent that moves a scene of the eye model."""

import math
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace

import torch
from torch import Tensor

from limbal.analysis.shapes import Ellipse
from limbal.editing.attributes import ATTRIBUTES, CONTROLS, implied
from limbal.editing.decoders import Decoder
from limbal.eye import lids, sensor
from limbal.eye.render import LastLight, invented, outlines
from limbal.eye.scene import Scene, as_tensor, is_nought

UNITS = torch.tensor([control.unit for control in CONTROLS.values()])
NEWTON_STEPS = 2


class SceneDecoder(Decoder):
    """Moves a scene of the eye model. It is `photo` when the scene was lifted, and `eye` when it was sampled.

    Gaze changes because it `moves_camera`, or else because the eye turns under still lids.
    """

    fixed = frozenset()
    scene: Scene
    reach: Tensor  # for each lid, in millimetres: how far the iris is seen from its centre
    cover: Tensor  # and how much of it is covered

    def __init__(self, scene: Scene, moves_camera: bool = True) -> None:
        # No `function`: one that held this decoder would keep its textures until the garbage collector's next round.
        self.start = torch.zeros(len(CONTROLS))
        self.moves_camera, self.seed = moves_camera, 0
        self.scene = scene
        self.origin, self.changes = scene, dict[str, float]()  # before `set`, and what that changed
        self.reach, self.cover = _lid_cover(scene)
        self.light = LastLight()  # shared with the decoders that `set` gives

    def __call__(self, latent: Tensor) -> Tensor:
        return self._render(self.scene_at(latent))

    def scene_at(self, latent: Tensor, steady: bool = False) -> Scene:
        """A `steady` one has no gradient in its geometry."""
        scene = self.scene
        for control, amount in zip(CONTROLS.values(), latent * UNITS, strict=True):
            if not is_nought(amount := amount.detach() if steady and control.is_geometric else amount):
                scene = control.move(self, scene, amount)
        return scene

    def set(self, changes: Mapping[str, float], seed: int = 0) -> "SceneDecoder":
        """The decoder with each of these attributes changed by just so much. `seed` draws any noise, glare or lens."""
        decoder = copy(self)
        decoder.origin, decoder.seed = self.scene, seed
        decoder.changes = {name: change for name, change in changes.items() if change}
        for name, attribute in ATTRIBUTES.items():
            if attribute.setting and name in decoder.changes:
                decoder.scene = attribute.setting(decoder, decoder.scene, float(changes[name]))
        if decoder.scene.state is not self.scene.state:
            decoder.reach, decoder.cover = _lid_cover(decoder.scene)
        return decoder

    @property
    def is_moved(self) -> bool:
        return bool(self.changes)

    def applied(self, latent: Tensor) -> dict[str, float]:
        """The true change of each attribute since before `set`. A negative defocus is sharpening."""
        before, after, amounts = (
            self.expected(self.start),
            self.expected(latent),
            dict(zip(CONTROLS, latent * UNITS, strict=True)),
        )
        changes = {name: self.changes.get(name, 0.0) for name, attribute in ATTRIBUTES.items() if attribute.setting}
        variance, stops = changes["defocus"] ** 2 + float(amounts["focus"]), float(amounts["gain"]) / math.log(2)
        changes |= {"defocus": math.copysign(abs(variance) ** 0.5, variance), "exposure": changes["exposure"] + stops}
        return {name: float(after[name] - before[name]) for name in after} | changes

    def turned(self, scene: Scene, across: float, up: float) -> Scene:
        state = replace(scene.state, gaze=scene.state.gaze + across, gaze_vertical=scene.state.gaze_vertical + up)
        camera = lids.following(scene.camera, across, up, self.moves_camera)
        if scene.source:  # A photograph's face stays in its frame, since there is no more of it to bring in.
            right, down, _ = (lids.face_origin(scene.state, scene.camera) - lids.face_origin(state, camera)).tolist()
            camera = replace(camera, x=camera.x + camera.scale * right, y=camera.y + camera.scale * down)
        return replace(scene, state=state, camera=camera)

    def bounds(self, targets: Collection[str], held: Collection[str]) -> tuple[Tensor, Tensor]:
        """Only the controls of the goals may move. A user's own attribute frees them all."""
        wanted = implied([*targets, *held])
        needed = [ATTRIBUTES[name].control for name in wanted] if wanted <= ATTRIBUTES.keys() else CONTROLS.values()
        ends = [control.limits(self) if control in needed else (0, 0) for control in CONTROLS.values()]
        low, high = torch.tensor([[float(end) for end in pair] for pair in ends]).T / UNITS
        return low.clamp(max=0), high.clamp(min=0)

    def expected(self, latent: Tensor, rough: bool = False) -> dict[str, Tensor]:
        """Sharpness depends on the image too, so it is given only among the `rough` values."""
        scene = self.scene_at(latent)
        return {
            name: as_tensor(attribute.expected(self, scene))
            for name, attribute in ATTRIBUTES.items()
            if attribute.expected and (rough or not attribute.saturates)
        }

    @torch.enable_grad()
    def towards(self, changes: Mapping[str, float], bounds: tuple[Tensor, Tensor]) -> Tensor:
        """Newton's method on the scene's own geometry, which needs no image."""
        if not changes or not changes.keys() <= (before := self.expected(self.start, rough=True)).keys():
            return self.start
        latent, wanted = self.start, torch.stack([before[name] + change for name, change in changes.items()])
        for _ in range(NEWTON_STEPS):
            values = self.expected(latent := latent.detach().requires_grad_(), rough=True)
            rows = [torch.autograd.grad(values[name], latent, retain_graph=True)[0] for name in changes]
            residual = wanted - torch.stack([values[name] for name in changes])
            latent = (latent + (torch.stack(rows) * (bounds[0] < bounds[1])).pinverse() @ residual).clamp(*bounds)
        return latent.detach()

    def latent_of(self, **amounts: float) -> Tensor:
        """The latent that moves these `CONTROLS`, each in its own unit, and no others."""
        return torch.tensor([amounts.get(name, 0.0) for name in CONTROLS]) / UNITS

    def steady(self, latent: Tensor) -> Tensor:
        return self._render(self.scene_at(latent, steady=True))

    def invented(self, latent: Tensor) -> Tensor:
        return invented(self.scene_at(latent))

    def _render(self, scene: Scene) -> Tensor:
        return sensor.capture(self.light(scene), scene.camera)

    def lid_moves(self, opening: Tensor) -> Tensor:
        """Share a change of opening between the lids, so that the visible iris grows or shrinks by just that much."""
        if opening > 0:
            room = self.cover.clamp(min=0) + 1e-3
            return opening * room / room.sum()
        # The lower lid stops well short of the pupil. A lid that is clear of the iris first has to reach it.
        share = (self.reach - torch.tensor([0.3, 2.8])).clamp(min=0.2)
        return opening * share / share.sum() + self.cover.clamp(max=0) * (-opening / 0.5).clamp(max=1)

    def opening_in(self, scene: Scene) -> Tensor:
        """The height of the iris between the lids, in millimetres, once they have moved as in this scene."""
        now, before = scene.state, self.scene.state
        moved, slack = as_tensor(now.upper_lid - before.upper_lid + now.lower_lid - before.lower_lid), 0.0
        if moved <= 0:  # Less what `lid_moves` spends on reaching the iris.
            slack = -float(self.cover.clamp(max=0).sum())
        return self.reach.sum() + torch.minimum(moved + slack, moved / (1 + slack / 0.5))


def _lid_cover(scene: Scene) -> tuple[Tensor, Tensor]:
    """For each lid: how far the iris is seen from its centre, and how much of it is covered, in millimetres."""
    camera, state = scene.camera, scene.state
    x, top, bottom = Ellipse.fit(outlines(scene)[1]).columns(33)
    heights = torch.stack([top, bottom]).clamp(-0.5, camera.height - 0.5)
    x, y = (x.expand_as(heights) - camera.x) / camera.scale, (heights - camera.y) / camera.scale
    x, y = lids.face_plane(state, camera, x, y)
    upper = lids.curves(scene.anatomy.lids, x[0])[0] - state.upper_lid
    lower = lids.curves(scene.anatomy.lids, x[1])[1] + state.lower_lid
    highest, lowest = torch.maximum(y[0], upper).min(), torch.minimum(y[1], lower).max()
    cover = torch.stack([highest - y[0].min(), y[1].max() - lowest])
    clearance = torch.stack([(y[0] - upper).min(), (lower - y[1]).min()]).clamp(min=0)
    middle = lids.face_plane(state, camera, torch.zeros(()), torch.zeros(()))[1]
    return torch.stack([middle - highest, lowest - middle]), cover - clearance
