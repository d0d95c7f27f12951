"""Templates: what is kept of an iris in order to recognise it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Template:
    settings: str  # of the matcher that made it
    features: np.ndarray
