"""Where a study's starting images come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from limbal.editing.choices import Space
from limbal.editing.editor import Source
from limbal.editing.stylegan.decoder import StyleGANDecoder
from limbal.io.folders import find_images
from limbal.io.images import read_image
from limbal.io.notes import EDITED

ONLY_SPACE = "latent"


@dataclass(frozen=True)
class Sources:
    """A decoder's `name`, and for each of its latent spaces a function from a seed to what `Editor` takes."""

    name: str
    spaces: Mapping[str, Callable[[int], Source]]
    photographs: Sequence[Path] = ()  # if there are any, a seed is an index into them

    @classmethod
    def eye(cls) -> "Sources":
        return cls("eye", {ONLY_SPACE: int})

    @classmethod
    def stylegan(cls, weights: str | Path | None = None, **options: Any) -> "Sources":
        """In Z and W. The `options` are those of `StyleGANDecoder`."""

        def decoder(space: Space, seed: int) -> StyleGANDecoder:
            return StyleGANDecoder(weights, seed, space=space, **options)

        decoder("z", 0)  # a bad file or option is an error, not a seed to skip
        return cls("stylegan", {"Z": partial(decoder, "z"), "W": partial(decoder, "w")})

    @classmethod
    def photo(cls, folder: str | Path) -> "Sources":
        """In a fixed random order, since neighbouring files tend to show one eye."""
        found = find_images([Path(folder)])
        paths = [found[index] for index in np.random.default_rng(0).permutation(len(found))]
        return cls("photo", {ONLY_SPACE: lambda index: read_image(paths[index])}, paths)

    @property
    def note(self) -> str:
        """For the metadata of the study's images."""
        return EDITED if self.photographs else "Synthetic: generated and edited by Limbal"

    def label(self, seed: int) -> str:
        return str(self.photographs[seed]) if self.photographs else f"seed {seed}"
