"""Histograms, ROC, DET and CMC plots of one or several labelled curves."""

import math
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.special import ndtri

from limbal.evaluation.metrics import Curve
from limbal.evaluation.summary import percent

BARS = 80
LONGEST_LABEL = 40  # characters
LINES = "-", "--", "-.", ":"  # so that curves can be told apart without colour

_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}  # so that the same figure gives the same bytes
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plot_histograms(curves: Mapping[str, Curve], threshold: float | None = None, *, log: bool = False) -> Figure:
    """The share of each kind of pair at each score. Failed pairs are left out, and `log` shows the tails."""
    scale = next(iter(curves.values())).scale
    figure, axes = new_figure(scale.name.capitalize(), "Share of pairs")
    measured = {label: slice(curve.distances.searchsorted(curve.scale.failed)) for label, curve in curves.items()}
    scores = {label: curve.scale.score(curve.distances[measured[label]]) for label, curve in curves.items()}
    edges = np.histogram_bin_edges([end for values in scores.values() for end in (*values[:1], *values[-1:])], BARS)
    for index, (label, curve) in enumerate(curves.items()):
        for kind, counts in (("mated", curve.mated), ("non-mated", curve.non_mated)):
            if counts[measured[label]].any():
                shares = np.histogram(scores[label], edges, weights=counts[measured[label]])[0] / counts.sum()
                if len(curves) == 1:
                    axes.stairs(shares, edges, fill=True, alpha=0.6, label=kind)
                else:
                    style = "-" if kind == "mated" else "--"
                    axes.stairs(shares, edges, color=f"C{index}", linestyle=style, label=f"{label}, {kind}")
    if log and axes.patches:
        axes.set_yscale("log")
        axes.set_ylim(top=1)
        _in_powers(axes.yaxis)
    if threshold is not None:
        axes.axvline(threshold, color="0.2", linestyle=":", label="threshold")
    return with_legend(figure, "upper right" if scale.similarity else "upper left")


def plot_roc(curves: Mapping[str, Curve]) -> Figure:
    """The true match rate against FMR, on a logarithmic axis. A curve starts at its first false match."""
    figure, axes = new_figure("False match rate", "True match rate (1 − FNMR)")
    worst = 0.005
    for index, (label, curve) in enumerate(curves.items()):
        if curve.eer is not None:
            fmr, fnmr = _corners(curve, curve.false_matches > 0)
            axes.plot(fmr, 1 - fnmr, **style_of(index, label, f": EER {percent(curve.eer)}"))
            worst = max(worst, fnmr[0])
    least = _least_rate([curve.non_mated_pairs for curve in curves.values()])
    axes.set(xscale="log", xlim=(least, 1), ylim=(max(0, 1 - 2 * worst), 1 + worst / 20))
    _in_powers(axes.xaxis)
    return with_legend(figure, "lower right")


def plot_det(curves: Mapping[str, Curve], *, identification: bool = False) -> Figure:
    """FNMR against FMR, or FNIR against FPIR, on normal-deviate axes.

    A rate of zero has no place on those, so a curve ends with a dot at its last error of each kind.
    """
    names = ("positive identification", "negative identification") if identification else ("match", "non-match")
    figure, axes = new_figure(*(f"False {name} rate" for name in names))
    for index, (label, curve) in enumerate(curves.items()):
        if curve.eer is not None:
            rates = _corners(curve, (curve.false_matches > 0) & (curve.false_non_matches > 0))
            remark = ("" if identification else f": EER {percent(curve.eer)}") if rates.size else ": no errors to draw"
            ends = [0, -1] if rates.size else None
            axes.plot(*ndtri(rates.clip(max=0.99)), marker="o", ms=4, markevery=ends, **style_of(index, label, remark))
    least_fmr = _least_rate([curve.non_mated_pairs for curve in curves.values()])
    least_fnmr = _least_rate([curve.mated_pairs for curve in curves.values()])
    for axis, least, limit in ((axes.xaxis, least_fmr, axes.set_xlim), (axes.yaxis, least_fnmr, axes.set_ylim)):
        powers = range(round(math.log10(least)), -1)
        labels = [_power_of_ten(10.0**power) for power in powers] + ["0.1", "0.5", "0.9"]
        axis.set_ticks(ndtri([10.0**power for power in powers] + [0.1, 0.5, 0.9]), labels)
        limit(ndtri(least) - 0.1, ndtri(0.9))
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8, linestyle=":")
    return with_legend(figure, "best")


def plot_cmc(shares: Mapping[str, np.ndarray | None]) -> Figure:
    """The share of searches that find a mate within each rank, from 1."""
    figure, axes = new_figure("Rank", "Identification rate")
    for index, (label, values) in enumerate(shares.items()):
        if values is not None:
            style = style_of(index, label, f": rank-1 {percent(values[0])}")
            axes.plot(np.arange(len(values)) + 1, values, marker=".", **style)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 5, 10]))
    lowest = min(axes.get_ylim()[0], 0.99)
    axes.set(xlim=(0.5, None), ylim=(lowest, 1 + (1 - lowest) / 30))
    return with_legend(figure, "lower right")


def pixels(figure: Figure) -> np.ndarray:
    """A figure as an RGB image (H, W, 3), for a page."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def vector(figure: Figure, format: str) -> bytes:
    """A figure as a "pdf" or an "svg" file. Its text is outlines, so that no journal can refuse its fonts."""
    for text in figure.findobj(Text):
        text.set_path_effects([Normal()] if format == "pdf" else [])
    with matplotlib.rc_context({"svg.hashsalt": "limbal"}):
        figure.savefig(stream := BytesIO(), format=format, metadata=_UNDATED[format])
    return stream.getvalue()


def new_figure(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure((5.4, 3.8), dpi=150)
    axes = figure.add_axes((0.15, 0.14, 0.82, 0.83), xlabel=x, ylabel=y, axisbelow=True)
    axes.grid(color="0.9")
    return figure, axes


def style_of(index: int, label: str, remark: str = "") -> dict[str, Any]:
    """Of the line of one of several systems."""
    shown = label.encode(errors="replace").decode().lstrip("_")  # A legend leaves out what starts with an underscore.
    shown = shown if len(shown) <= LONGEST_LABEL else f"…{shown[1 - LONGEST_LABEL :]}"
    return {"color": f"C{index}", "linestyle": LINES[index % len(LINES)], "label": shown + remark}


def with_legend(figure: Figure, corner: Any) -> Figure:
    axes = figure.axes[0]
    if axes.get_legend_handles_labels()[0]:
        for text in axes.legend(loc=corner, fontsize="small").get_texts():
            text.set_parse_math(False)  # Labels are users' text.
    return figure


def _corners(curve: Curve, shown: np.ndarray) -> np.ndarray:
    """FMR and FNMR (2, n) at the ends of the steps that are `shown`, and wherever the curve turns between them."""
    moves = (curve.mated > 0).astype(np.int8) - (curve.non_mated > 0)  # down, across, or 0 for a tie of both kinds
    inner = np.concatenate([[False], (moves[1:] == moves[:-1]) & (moves[1:] != 0) & shown[2:] & shown[:-2], [False]])
    steps = shown & ~inner
    return np.array(
        [curve.false_matches[steps] / curve.non_mated_pairs, curve.false_non_matches[steps] / curve.mated_pairs]
    )


def _in_powers(axis: Axis) -> None:
    """Plain labels on a logarithmic axis: Matplotlib's own take most of the time to draw it."""
    axis.set_major_formatter(lambda value, _: _power_of_ten(value))
    axis.set_minor_locator(NullLocator())


def _power_of_ten(value: float) -> str:
    return "10" + str(round(math.log10(value))).translate(_RAISED)


def _least_rate(pairs: list[int]) -> float:
    """The power of ten at or below one error in the most pairs."""
    return 10.0 ** -math.ceil(math.log10(max(100, *pairs)))
