"""How a threshold tightens as a gallery grows."""

import math


def stricter(threshold: float, gallery_size: int, spread: float) -> float:
    """The threshold that a whole gallery passes as rarely as one non-mated pair passes this, for a Gaussian tail."""
    return 0.5 - math.sqrt((0.5 - threshold) ** 2 + 2 * spread**2 * math.log(max(gallery_size, 1)))
