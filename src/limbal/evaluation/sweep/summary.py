"""A sweep in words for a person, and as a record and a table for a program."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from limbal.datasets.variation import Spread
from limbal.editing.attributes import ATTRIBUTES
from limbal.evaluation.bootstrap import CONFIDENCE, Interval
from limbal.evaluation.summary import FEW_SUBJECTS, NO_ERRORS, Table, aligned, on_failures, percent
from limbal.evaluation.sweep.plan import FALSE_MATCHES
from limbal.evaluation.sweep.rates import BREAK, Point, Robustness, Series, Sweep

VERSION = 1
CAVEAT = (
    "The probes are edits, not captures. Limbal's own matchers share an eye model with them, which favours those. "
    "Check a result that matters on real captures."
)
COLUMNS = (
    *(
        "matcher",
        "attribute",
        "value",
        "mated_mean",
        "fnmr",
        "mated_mean_low",
        "mated_mean_high",
        "fnmr_low",
        "fnmr_high",
    ),
    *("applied_mean", "is_percent", "probes", "mated_pairs", "failed_pairs", "non_mated_mean", "fmr", "threshold"),
)


def record(sweep: Sweep) -> dict[str, object]:
    """The figures, ready for JSON."""
    return {
        "version": VERSION,
        "vary": {grid.name: str(grid) for grid in sweep.grids},
        "target_fmr": sweep.fmr,
        "confidence": CONFIDENCE,
        "matchers": [
            {
                "matcher": one.matcher,
                "score": one.scores.system.scale.name,
                "threshold": one.threshold,
                "non_mated_pairs": one.scores.curve.non_mated_pairs,
                "unedited": asdict(one.unedited),
                "series": list(map(asdict, one.series)),
                "failures": [{"path": image.entry.key, "reason": image.failure} for image in one.scores.failures],
            }
            for one in sweep.matchers
        ],
        "refused_edits": len(sweep.refused),
        "failures": [{"path": probe.entry.key, "reason": probe.failure} for probe in sweep.failures],
        "notes": [CAVEAT, *notes(sweep)],
    }


def rows(sweep: Sweep) -> Iterator[list[object]]:
    """Those of sweep.csv."""
    for one in sweep.matchers:
        for grid, series in zip(sweep.grids, one.series, strict=True):
            for point in series.points:
                cells: dict[str, Any] = asdict(point)
                cells |= {"matcher": one.matcher, "attribute": grid.name, "threshold": one.threshold}
                for name in ("mated_mean", "fnmr"):
                    cells[f"{name}_low"], cells[f"{name}_high"] = cells[f"{name}_interval"] or (None, None)
                yield [(cells | {"is_percent": int(grid.is_relative)})[column] for column in COLUMNS]


def title(grid: Spread) -> str:
    unit = "% of the probe's own" if grid.is_relative else ATTRIBUTES[grid.name].unit
    return grid.name.replace("_", " ").capitalize() + f" ({unit})" * bool(unit)


def headline(sweep: Sweep) -> str:
    first = sweep.matchers[0]
    subjects = {first.scores.samples[probe].entry.subject for probe in first.scores.mated["probe"]}
    return (
        f"{first.unedited.probes:,} probes from {len(subjects):,} subjects, edited and matched against other captures. "
        f"Thresholds give an FMR of at most {sweep.fmr:g} on {first.scores.curve.non_mated_pairs:,} unedited pairs."
    )


def breaks_table(sweep: Sweep) -> Table:
    """A header, then each matcher's threshold, unedited FNMR and breaking points, in a column of its own."""
    table: Table = [("", *(one.matcher for one in sweep.matchers))]
    table.append(("Threshold", *(f"{one.threshold:.4g}" for one in sweep.matchers)))
    table.append(("FNMR, unedited", *(_shown(percent, one.unedited.fnmr) for one in sweep.matchers)))
    for index, grid in enumerate(sweep.grids):
        table.append((title(grid), *(_breaks(one.series[index], one.unedited) for one in sweep.matchers)))
    return table


def points_table(one: Robustness, series: Series) -> Table:
    score, interval = "{:.4g}".format, f"{CONFIDENCE:.0%} interval"
    header = "Value", "Applied", "Probes", "FNMR", interval, "Mean mated", interval, "Failed pairs", "FMR"
    return [header, *(_cells(point, score) for point in (one.unedited, *series.points))]


def text(sweep: Sweep) -> str:
    return "\n\n".join([headline(sweep), aligned(breaks_table(sweep)), "\n".join([CAVEAT, *notes(sweep)])])


def notes(sweep: Sweep) -> Iterator[str]:
    first = sweep.matchers[0]
    yield f"A matcher breaks where its FNMR is {100 * BREAK:g} points or more above that of the unedited probes."
    if (pairs := first.scores.curve.non_mated_pairs) * sweep.fmr < FALSE_MATCHES - 1e-9:
        yield (
            f"The thresholds are rough: {pairs:,} non-mated pairs allow {int(pairs * sweep.fmr + 1e-9)} false matches. "
            f"Firmer ones need {FALSE_MATCHES / sweep.fmr:,.0f} pairs."
        )
    if sweep.refused:
        yield f"{len(sweep.refused):,} edits could not reach their values, and are left out for every matcher."
    if sweep.failures:
        yield f"{len(sweep.failures):,} probes could not be edited, and are left out for every matcher."
    for one in sweep.matchers:
        yield from (f"{one.matcher}: {note}" for note in on_failures(one.scores))
    yield NO_ERRORS if first.unedited.fnmr_interval else FEW_SUBJECTS


def _breaks(series: Series, unedited: Point) -> str:
    if (unedited.fnmr or 0) > 1 - BREAK:
        return "fails unedited"
    ends = [f"{value:g}" for value in (series.breaks_below, series.breaks_above) if value is not None]
    tried = [point.value for point in series.points if point.probes]
    if ends:
        return f"breaks at {' and at '.join(ends)}"
    return f"holds from {tried[0]:g} to {tried[-1]:g}" if tried else "no edit was made"


def _cells(point: Point, score: Callable[[float], str]) -> tuple[str, ...]:
    return (
        "unedited" if point.value is None else f"{point.value:g}",
        _shown("{:.1f}".format, point.applied_mean),
        f"{point.probes:,}",
        _shown(percent, point.fnmr),
        _between(percent, point.fnmr_interval),
        _shown(score, point.mated_mean),
        _between(score, point.mated_mean_interval),
        f"{point.failed_pairs:,} of {point.mated_pairs:,}",
        _shown(percent, point.fmr),
    )


def _shown(form: Callable[[float], str], value: float | None) -> str:
    return "–" if value is None else form(value)


def _between(form: Callable[[float], str], interval: Interval | None) -> str:
    return " to ".join(map(form, interval)) if interval else "–"
