"""What an inversion aims at: a photograph, moved into the generator's frame."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.resampling import view
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import SegmenterLike
from limbal.editing.inversion.latent import Latent
from limbal.editing.stylegan.placement import HEIGHT, POSE, WIDTH, PlacedGenerator, composed, placed
from limbal.errors import LimbalError, NoIrisError
from limbal.jobs.devices import run_network

# From benchmarks/inversion.py:
FEATHER = 24  # pixels at the photograph's edge, over which its say fades
IRIS, LAYERS, PINNED = 4.0, 1.0, 0.002  # weights, against the pixels of the face


@dataclass(frozen=True)
class Target:
    pixels: Tensor  # (480, 640), as are the three masks
    shown: Tensor  # 0 beyond the photograph's edges
    disc: Tensor  # within the limbus
    opening: Tensor  # between the lids
    pose: dict[str, Tensor]  # as far as the boundaries give it

    @classmethod
    @torch.no_grad()
    def of(cls, photograph: Tensor, found: Segmentation, latent: Latent, segmenter: SegmenterLike) -> "Target":
        """Move and scale the photograph until its iris lies where the latent's own image has one."""
        try:
            home = segmenter(latent(latent.start)).iris
        except NoIrisError as error:
            raise LimbalError("the generator's own image shows no iris, so it cannot show this one") from error
        pitch, (height, width) = float(found.iris.radius / home.radius), photograph.shape
        middle = found.iris.centre + pitch * (torch.tensor([WIDTH - 1, HEIGHT - 1]) / 2 - home.centre)
        seen = view(photograph, float(middle[0]), float(middle[1]), pitch, HEIGHT, WIDTH)
        x, y = seen.left + pitch * torch.arange(WIDTH), seen.top + pitch * torch.arange(HEIGHT)[:, None]
        inside = torch.minimum(torch.minimum(x, width - 1 - x), torch.minimum(y, height - 1 - y)) / pitch
        upper, lower = found.eyelids.at(x)
        opening = (torch.minimum(y - upper, lower - y) / pitch / 3).sigmoid()
        offset = (found.pupil.centre - found.iris.centre) / found.iris.radius
        dilation = (found.pupil.mean_radius / found.iris.radius).logit()
        values = *home.centre, home.radius.log(), torch.zeros(()), dilation, *offset
        pose = dict(zip(("x", "y", "size", "roll", "dilation", "pupil_x", "pupil_y"), values, strict=True))
        disc = (found.iris.distance(x, y) < 0).float()
        return cls(seen.pixels, (inside / FEATHER).clamp(0, 1).square(), disc, opening, pose)

    @torch.no_grad()
    def completed(self, latent: Latent) -> "Target":
        """With the latent's own image where the photograph ends, so that tuned noise leaves that part alone."""
        pixels = torch.lerp(latent(latent.start), self.pixels, self.shown)
        return replace(self, pixels=pixels, shown=torch.ones_like(pixels))

    def loss(self, latent: Latent, start: Tensor) -> Tensor:
        """Eq. 1. A generator that paints in layers must also put the lids and the pupil where they were found.

        Otherwise it would paint some of the iris on the face, which stays behind when the pupil moves.
        """
        if not isinstance(latent.generator, PlacedGenerator):
            return self._error(latent(start))
        styles = latent.styles(start)
        pose = latent.generator.placement.pose(styles[0, 0])
        layers = placed(run_network(latent.generator.synthesis, styles, list(latent.noise))[0], pose)
        disc, opening = F.interpolate(torch.stack([self.disc, self.opening])[None], layers.shape[1:])[0]
        veiling = (disc * ((layers[1] - opening).square() + IRIS * (opening * layers[2]).square())).mean()
        straying = sum(((getattr(pose, name) - value) / POSE[name][1]).square() for name, value in self.pose.items())
        return self._error((composed(layers, pose)[0] + 1) / 2) + LAYERS * veiling + PINNED * straying

    def _error(self, image: Tensor) -> Tensor:
        return ((image - self.pixels).square() * self.shown * (1 + (IRIS - 1) * self.disc)).mean()
