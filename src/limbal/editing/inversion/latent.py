"""An inversion's result, and its file."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from limbal.editing.choices import Fit, Space
from limbal.editing.stylegan.decoder import StyleGANDecoder
from limbal.editing.stylegan.files import generator_from
from limbal.editing.stylegan.generator import Generator
from limbal.errors import FileError, LimbalError, naming
from limbal.io.weights import load_weights, save_weights

KIND = "latent"


class Latent(StyleGANDecoder):
    """A generator's decoder that starts from a given latent, with any tuned noise. `edit` takes it as its source."""

    seeded = False

    def __init__(
        self,
        generator: Generator,
        start: Tensor | None = None,
        noise: Sequence[Tensor] = (),
        *,
        space: Space = "w",
        label: int | None = None,
        fit: Fit = "stretch",
    ) -> None:
        """With no `start`, that is the generator's mean w, or in Z the z of seed 0."""
        super().__init__(generator, space=space, truncation=float(space == "z"), label=label, fit=fit)
        sizes = [tuple(part.shape) for part in noise]
        if sizes not in ([], generator.shape.noise_sizes) or not (start is None or start.shape == self.start.shape):
            raise LimbalError("the latent does not fit its generator")
        self.start, self.noise, self.label = self.start if start is None else start, noise, label

    def save(self, path: str | Path, *, force: bool = False) -> None:
        settings = {"generator": self.generator.digest(), "space": self.space, "label": self.label, "fit": self.fit}
        noise = {f"noise/{index:02}": part for index, part in enumerate(self.noise)}
        save_weights(path, {"latent": self.start} | noise, KIND, settings=settings, force=force)

    @classmethod
    def load(cls, path: str | Path, generator: Generator | str | Path | None = None) -> "Latent":
        """Read a latent, with the generator that it was made for: by default the shipped one."""
        (tensors, settings), generator = load_weights(path, KIND), generator_from(generator)
        if settings.get("generator") != generator.digest():
            raise FileError(f"{path}: this latent was made with another generator; give that one as --weights")
        label, values = settings.get("label"), [tensors[name].float() for name in sorted(tensors)]
        if "latent" not in tensors or not isinstance(label, int | None) or not all(v.isfinite().all() for v in values):
            raise FileError(f"{path}: the latent is damaged")
        with naming(path):
            space, fit = settings.get("space", ""), settings.get("fit", "")
            return cls(generator, values[0], values[1:], space=space, label=label, fit=fit)
