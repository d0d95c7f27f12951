"""Writing a sweep: report.html, sweep.csv, sweep.json and the plots."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from limbal.datasets.variation import Spread
from limbal.evaluation.figures import figure_files, suffix, write_figures
from limbal.evaluation.page import write_page
from limbal.evaluation.plots import new_figure, style_of, with_legend
from limbal.evaluation.studies import write_record
from limbal.evaluation.sweep import summary
from limbal.evaluation.sweep.edits import Edited
from limbal.evaluation.sweep.rates import Robustness, Series, Sweep
from limbal.io.images import read_image
from limbal.io.notebook import shrunk
from limbal.io.tables import write_table

PICTURE_SIZE = 280  # pixels along the longer side
MOST_EXAMPLES = 8  # of one attribute


@dataclass(frozen=True, eq=False)
class _Example:
    applied: float
    pixels: np.ndarray
    decisions: list[tuple[str, float | None, bool]]  # each matcher's name, its score against one mate, and its match


def report_files(folder: Path, grids: Sequence[Spread], matchers: int) -> list[Path]:
    names = [name for grid in grids for name in _plot_names(grid, matchers)]
    return [folder / "report.html", folder / "sweep.csv", folder / "sweep.json", *figure_files(folder, names)]


def write_report(sweep: Sweep, edits: Sequence[Edited], pairs: Sequence[np.ndarray], folder: Path) -> None:
    """`pairs` are each matcher's, with the `edits` as probes. The page shows eyes, so only its owner can read it."""
    page, table, record, *_ = report_files(folder, sweep.grids, len(sweep.matchers))
    write_table(table, summary.COLUMNS, summary.rows(sweep), force=True)
    write_record(record, summary.record(sweep), force=True)
    sections = []
    for index, grid in enumerate(sweep.grids):
        drawn = [_plot_fnmr(sweep, index), *(_plot_scores(one, index, grid) for one in sweep.matchers)]
        uris = write_figures(folder, dict(zip(_plot_names(grid, len(sweep.matchers)), drawn, strict=True)), True)
        sections.append((grid, list(uris.values()), _examples(sweep, grid, edits, pairs)))
    write_page(page, "sweep", force=True, private=True, sweep=sweep, summary=summary, sections=sections)


def _plot_names(grid: Spread, matchers: int) -> list[str]:
    name = grid.name.replace("_", "-")
    return [f"{name}-fnmr", *(f"{name}-scores{suffix(index)}" for index in range(matchers))]


def _plot_fnmr(sweep: Sweep, attribute: int) -> Figure:
    figure, axes = new_figure(summary.title(sweep.grids[attribute]), "False non-match rate")
    for index, one in enumerate(sweep.matchers):
        _draw(axes, one.series[attribute], "fnmr", style_of(index, one.matcher))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_ylim(-0.02, 1.02)
    return with_legend(figure, "best")


def _plot_scores(one: Robustness, attribute: int, grid: Spread) -> Figure:
    figure, axes = new_figure(summary.title(grid), f"Mean {one.scores.system.scale.name}")
    for index, kind in enumerate(("mated", "non_mated")):
        _draw(axes, one.series[attribute], f"{kind}_mean", style_of(index, kind.replace("_", "-")))
    axes.axhline(one.threshold, color="0.2", linestyle=":", label="threshold")
    return with_legend(figure, "best")


def _draw(axes: Axes, series: Series, name: str, style: dict[str, Any]) -> None:
    """A figure against the mean value that was applied, in the band of its interval."""
    points = [point for point in series.points if point.probes]
    x, y = (np.array([getattr(point, column) for point in points], float) for column in ("applied_mean", name))
    ends = np.reshape([getattr(point, f"{name}_interval", None) or (np.nan, np.nan) for point in points], (-1, 2))
    axes.plot(x, y, marker="o", markersize=4, **style)
    axes.fill_between(x, ends[:, 0], ends[:, 1], color=style["color"], alpha=0.15, linewidth=0)


def _examples(sweep: Sweep, grid: Spread, edits: Sequence[Edited], pairs: Sequence[np.ndarray]) -> list[_Example]:
    """The edits of the first probe that has the most values."""
    along = {(edit.probe, edit.value): index for index, edit in enumerate(edits) if edit.attribute == grid.name}
    chosen = dict(Counter(probe for probe, _ in along).most_common(1))
    indices = [index for (probe, _), index in sorted(along.items()) if probe in chosen]
    examples = []
    for place in np.linspace(0, len(indices) - 1, min(len(indices), MOST_EXAMPLES)).round().astype(int):
        edit, decisions = edits[indices[place]], []
        for one, own in zip(sweep.matchers, pairs, strict=True):
            scale, distance = (
                one.scores.system.scale,
                own["distance"][own["mated"] & (own["probe"] == indices[place])][0],
            )
            score = None if distance == scale.failed else scale.score(distance)
            decisions.append((one.matcher, score, distance < scale.score(one.threshold)))
        examples.append(_Example(edit.applied, shrunk(read_image(edit.path), PICTURE_SIZE), decisions))
    return examples
