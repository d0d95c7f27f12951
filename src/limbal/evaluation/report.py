"""Writing an evaluation: report.html, metrics.json and scores.csv."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from limbal.errors import FileError
from limbal.evaluation import plots, summary
from limbal.evaluation.metrics import FAILED
from limbal.evaluation.page import write_page
from limbal.evaluation.protocol import Evaluation
from limbal.evaluation.samples import Sample
from limbal.evaluation.scoring import Scores
from limbal.io.files import refuse_overwrite, write_file
from limbal.io.images import read_image
from limbal.io.notebook import shrunk
from limbal.io.tables import write_table
from limbal.jobs.progress import tracked

WORST = 6  # pairs of each kind that are pictured
PICTURE_SIZE = 320  # pixels along the longer side
ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class _Picture:
    sample: Sample
    pixels: np.ndarray | None = None  # None if the file can no longer be read
    shape: tuple[int, ...] = ()  # of the whole image


def check_report(folder: str | Path, force: bool = False) -> list[Path]:
    """The paths of the three files, or the error that writing them would raise."""
    paths = [Path(folder, name) for name in ("report.html", "metrics.json", "scores.csv")]
    for path in paths:
        refuse_overwrite(path, force)
    return paths


def write_report(evaluation: Evaluation, folder: str | Path, *, force: bool = False) -> Path:
    """Write the three files and return the page's path. It shows eyes, so only its owner can read it."""
    page, metrics, table = check_report(folder, force)
    scores, curves = evaluation.scores, {evaluation.matcher: evaluation.curve}
    breakdowns = {
        name: list(map(asdict, getattr(evaluation, name))) for name in ("by_gaze", "by_dilation", "by_subject")
    }
    record = json.dumps(summary.record(evaluation) | breakdowns, indent=2, allow_nan=False)
    write_file(metrics, f"{record}\n".encode(), force=force)
    write_table(table, ("probe", "reference", "mated", "distance"), _rows(scores), force=force)
    figures = {
        "Distances": plots.plot_histograms(curves, evaluation.threshold),
        "Distances, on a logarithmic scale": plots.plot_histograms(curves, evaluation.threshold, log=True),
        "ROC": plots.plot_roc(curves),
        "DET": plots.plot_det(curves),
    }
    mated = scores.pairs[scores.pairs["mated"] & (scores.pairs["distance"] != FAILED)]
    closest = scores.closest[scores.closest["distance"] != FAILED]
    write_page(
        page,
        "report",
        force=force,
        private=True,
        evaluation=evaluation,
        summary=summary,
        plots={title: plots.pixels(figure) for title, figure in figures.items()},
        furthest=_pictured(scores, mated[np.argsort(-mated["distance"], kind="stable")[:WORST]]),
        closest=_pictured(scores, closest[:WORST]),
    )
    return page


def _rows(scores: Scores) -> Iterator[tuple[str, str, int, float]]:
    keys = [sample.entry.key for sample in scores.samples]
    for start in tracked(range(0, len(scores.pairs), ROWS_AT_ONCE), "Writing scores"):
        for probe, reference, mated, distance in scores.pairs[start : start + ROWS_AT_ONCE].tolist():
            yield keys[probe], keys[reference], int(mated), distance


def _pictured(scores: Scores, pairs: np.ndarray) -> list[tuple[float, list[_Picture]]]:
    return [(distance, [_picture(scores.samples[side]) for side in sides]) for *sides, _, distance in pairs.tolist()]


def _picture(sample: Sample) -> _Picture:
    try:
        image = read_image(sample.entry.path)
    except FileError:
        return _Picture(sample)
    return _Picture(sample, shrunk(image, PICTURE_SIZE), image.shape)
