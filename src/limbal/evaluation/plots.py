"""Histograms, ROC and DET plots of one or several labelled curves."""

import math
from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.special import ndtri

from limbal.evaluation.metrics import FAILED, Curve
from limbal.evaluation.summary import percent

BARS = 80


def plot_histograms(curves: Mapping[str, Curve], threshold: float | None = None, *, log: bool = False) -> Figure:
    """The share of each kind of pair at each distance. Failed pairs are left out, and `log` shows the tails."""
    figure, axes = _figure("Distance", "Share of pairs")
    measured = {label: curve.distances != FAILED for label, curve in curves.items()}
    edges = np.histogram_bin_edges(
        np.concatenate([curves[name].distances[where] for name, where in measured.items()]), BARS
    )
    for index, (label, curve) in enumerate(curves.items()):
        for kind, counts in (("mated", curve.mated), ("non-mated", curve.non_mated)):
            if counts[measured[label]].any():
                shares = np.histogram(curve.distances, edges, weights=counts * measured[label] / counts.sum())[0]
                if len(curves) == 1:
                    axes.stairs(shares, edges, fill=True, alpha=0.6, label=kind)
                else:
                    style = "-" if kind == "mated" else "--"
                    axes.stairs(shares, edges, color=f"C{index}", linestyle=style, label=f"{label}, {kind}")
    if log and axes.patches:
        axes.set_yscale("log")
    if threshold is not None:
        axes.axvline(threshold, color="0.2", linestyle=":", label="threshold")
    return _with_legend(figure, "upper left")


def plot_roc(curves: Mapping[str, Curve]) -> Figure:
    """The true match rate against FMR, on a logarithmic axis."""
    figure, axes = _figure("False match rate", "True match rate (1 − FNMR)")
    least = _least_rate([curve.non_mated_pairs for curve in curves.values()])
    _draw(axes, curves, lambda fmr, fnmr: (fmr[fmr > 0], 1 - fnmr[fmr > 0]))
    worst = max([0.005, *(np.interp(least, *curve.rates) for curve in curves.values() if curve.rates)])
    axes.set(xscale="log", xlim=(least, 1), ylim=(max(0, 1 - 2 * worst), 1 + worst / 20))
    return _with_legend(figure, "lower right")


def plot_det(curves: Mapping[str, Curve]) -> Figure:
    """FNMR against FMR on normal-deviate axes. A curve ends where a rate reaches zero, which has no place there."""
    figure, axes = _figure("False match rate", "False non-match rate")
    least_fmr = _least_rate([curve.non_mated_pairs for curve in curves.values()])
    least_fnmr = _least_rate([2 * curve.mated_pairs for curve in curves.values()])
    _draw(axes, curves, lambda *rates: tuple(ndtri(np.array(rates)[:, np.all(rates, 0)].clip(max=0.99))))
    for axis, least, limit in ((axes.xaxis, least_fmr, axes.set_xlim), (axes.yaxis, least_fnmr, axes.set_ylim)):
        powers = range(round(math.log10(least)), -1)
        labels = [f"$10^{{{power}}}$" for power in powers] + ["0.1", "0.5", "0.9"]
        axis.set_ticks(ndtri([10.0**power for power in powers] + [0.1, 0.5, 0.9]), labels)
        limit(ndtri(least) - 0.05, ndtri(0.9))
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8, linestyle=":")
    return _with_legend(figure, "upper right")


def pixels(figure: Figure) -> np.ndarray:
    """A figure as an RGB image (H, W, 3), for a page."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def _figure(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure((5.4, 3.8), dpi=150)
    axes = figure.add_axes((0.15, 0.14, 0.82, 0.83), xlabel=x, ylabel=y, axisbelow=True)
    axes.grid(color="0.9")
    return figure, axes


def _draw(
    axes: Axes, curves: Mapping[str, Curve], place: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> None:
    for index, (label, curve) in enumerate(curves.items()):
        if curve.rates and curve.eer is not None:
            axes.plot(*place(*curve.rates), color=f"C{index}", label=f"{label}: EER {percent(curve.eer)}")


def _least_rate(pairs: list[int]) -> float:
    """The power of ten at or below one error in the most pairs."""
    return 10.0 ** -math.ceil(math.log10(max(100, *pairs)))


def _with_legend(figure: Figure, corner: Literal["upper left", "upper right", "lower right"]) -> Figure:
    axes = figure.axes[0]
    if axes.get_legend_handles_labels()[0]:
        for text in axes.legend(loc=corner, fontsize="small").get_texts():
            text.set_parse_math(False)  # Labels are users' text.
    return figure
