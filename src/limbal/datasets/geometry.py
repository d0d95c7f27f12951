"""An eye's ellipses and lid curves, as the columns of a manifest."""

import numpy as np

from limbal.analysis.segments import Boundary, Segments

ELLIPSES = tuple(f"{edge}_{name}" for edge in ("pupil", "iris") for name in ("x", "y", "major", "minor", "angle"))
LIDS = tuple(f"{lid}_lid_{place}" for lid in ("upper", "lower") for place in ("left", "middle", "right"))


def ellipse_figures(pupil: Boundary, iris: Boundary) -> dict[str, float]:
    """Each centre, the semi-axes, and the angle of the major one, from −90° to 90°."""
    figures = [(*edge.centre, *edge.axes, (edge.angle + 90) % 180 - 90) for edge in (pupil, iris)]
    return dict(zip(ELLIPSES, np.ravel(figures).tolist(), strict=True))


def lid_figures(parts: Segments) -> dict[str, float]:
    """Each lid's row at the iris's centre and one major semi-axis to each side, which fix its parabola."""
    x = parts.iris.centre[0] + parts.iris.axes[0] * np.array([-1, 0, 1])
    rows = [np.polynomial.Polynomial.fit(np.arange(len(lid)), lid, 2)(x) for lid in parts.eyelids]
    return dict(zip(LIDS, np.ravel(rows).tolist(), strict=True))
