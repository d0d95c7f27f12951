"""Writing an evaluation: report.html, metrics.json, scores.csv and the plots."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from limbal.errors import FileError
from limbal.evaluation import plots, summary
from limbal.evaluation.figures import figure_files, suffix, write_figures
from limbal.evaluation.page import write_page
from limbal.evaluation.protocol import Evaluation
from limbal.evaluation.results import Result
from limbal.evaluation.samples import Sample
from limbal.evaluation.score_files import COLUMNS
from limbal.evaluation.scores import Scores
from limbal.evaluation.studies import write_record
from limbal.io.images import read_image
from limbal.io.notebook import shrunk
from limbal.io.outputs import check_outputs
from limbal.io.tables import write_table
from limbal.jobs.progress import tracked

WORST = 6  # pairs of each kind that are pictured
PICTURE_SIZE = 320  # pixels along the longer side
ROWS_AT_ONCE = 100_000
SHARED_PLOTS = "det", "roc", "cmc", "open-set"
OWN_PLOTS = "histogram", "histogram-log", "two-eyes"


@dataclass(frozen=True, eq=False)
class _Picture:
    sample: Sample
    pixels: np.ndarray | None = None  # None if the file can no longer be read
    shape: tuple[int, ...] = ()  # of the whole image


def report_files(folder: Path, matchers: int, score_files: int) -> list[Path]:
    """All that the report of so many systems may write."""
    tables = [folder / f"scores{suffix(index)}.csv" for index in range(matchers)]
    own = [name + suffix(index) for index in range(matchers + score_files) for name in OWN_PLOTS]
    return [folder / "report.html", folder / "metrics.json", *tables, *figure_files(folder, [*SHARED_PLOTS, *own])]


def write_report(evaluation: Evaluation, folder: str | Path, *, force: bool = False) -> Path:
    """Write the files and return the page's path. It may show eyes, so only its owner can read it."""
    folder, systems = Path(folder), evaluation.systems
    matched = [result.scores for result in systems if result.scores.images]
    page, metrics, *others = files = report_files(folder, len(matched), len(systems) - len(matched))
    check_outputs(files, (), force)
    write_record(metrics, summary.record(*systems, breakdowns=True), force=force)
    for table, scores in zip(others, matched, strict=False):
        write_table(table, (*COLUMNS, scores.system.scale.name), _rows(scores), force=force)
    for earlier in others[len(matched) :]:  # This data may not allow a plot that the last report had.
        earlier.unlink(missing_ok=True)
    write_page(
        page,
        "report",
        force=force,
        private=True,
        summary=summary,
        plots=write_figures(folder, _plots(systems), force),
        systems=[(result, suffix(index), *_worst(result.scores)) for index, result in enumerate(systems)],
        shows_eyes=bool(matched),
    )
    return page


def _plots(systems: Sequence[Result]) -> dict[str, Figure | None]:
    curves = {result.matcher: result.curve for result in systems}
    figures: dict[str, Figure | None] = {"det": plots.plot_det(curves), "roc": plots.plot_roc(curves)}
    if any(result.cmc is not None for result in systems):
        figures["cmc"] = plots.plot_cmc({result.matcher: result.cmc for result in systems})
        figures["open-set"] = plots.plot_det({one.matcher: one.open_set for one in systems}, identification=True)
    for index, result in enumerate(systems):
        for name, log in (("histogram", False), ("histogram-log", True)):
            figures[name + suffix(index)] = plots.plot_histograms({"": result.curve}, result.threshold, log=log)
        if result.two_eyes:
            figures["two-eyes" + suffix(index)] = plots.plot_det(result.two_eyes.curves)
    return figures


def _rows(scores: Scores) -> Iterator[tuple[str, str, int, float]]:
    """An external matcher's scores have no limit, so its failures are infinite."""
    keys, scale = [sample.entry.key for sample in scores.samples], scores.system.scale
    failed = math.inf if scores.system.is_external else scale.failed
    for start in tracked(range(0, len(scores.pairs), ROWS_AT_ONCE), "Writing scores"):
        pairs = scores.pairs[start : start + ROWS_AT_ONCE].copy()
        pairs["distance"] = scale.score(np.where(pairs["distance"] == scale.failed, failed, pairs["distance"]))
        for probe, reference, mated, score in pairs.tolist():
            yield keys[probe], keys[reference], int(mated), score


def _worst(scores: Scores) -> list[list[tuple[float, list[_Picture]]]]:
    """The furthest mated pairs and the closest non-mated ones, with their distances."""
    if not scores.images:
        return [[], []]
    mated = scores.mated
    kinds = mated[np.argsort(-mated["distance"], kind="stable")], scores.closest
    return [
        [(distance, [_picture(scores.samples[side]) for side in sides]) for *sides, _, distance in worst.tolist()]
        for worst in (pairs[pairs["distance"] != scores.system.scale.failed][:WORST] for pairs in kinds)
    ]


def _picture(sample: Sample) -> _Picture:
    try:
        image = read_image(sample.entry.path)
    except FileError:
        return _Picture(sample)
    return _Picture(sample, shrunk(image, PICTURE_SIZE), image.shape)
