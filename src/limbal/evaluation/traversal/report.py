"""The study's files, and the function that runs it all."""

from collections.abc import Callable
from dataclasses import astuple, fields
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from limbal.evaluation.page import write_page
from limbal.evaluation.plots import pixels
from limbal.evaluation.studies import shipped_digests, study_journal, write_record
from limbal.evaluation.summary import percent
from limbal.evaluation.traversal import figures
from limbal.evaluation.traversal.metrics import AGREEMENT, between_starts, grouped
from limbal.evaluation.traversal.outcomes import Outcome
from limbal.evaluation.traversal.plan import Plan, requests
from limbal.evaluation.traversal.results import Results, run_edits
from limbal.evaluation.traversal.starts import Start, choose_starts
from limbal.io.digests import short_digest
from limbal.io.files import refuse_overwrite, write_file
from limbal.io.pixels import encode
from limbal.io.tables import write_table

VERSION = 1


def study(plan: Plan, folder: str | Path, *, workers: int | None = None, force: bool = False) -> dict[str, Any]:
    """Run or resume the study, write whichever of its files are missing, and return its rates. `force` starts again."""
    folder, drawings = Path(folder), _drawings(plan)
    refuse_overwrite(folder / "report.html", force=True)  # that the folder can be written, before any work
    starts, skipped = choose_starts(plan)
    asked = [request for start in starts for request in requests(plan, start.seed, start.space, start.measured)]
    names = "report.html", "metrics.json", "edits.csv", *(f"{name}.png" for name in drawings)
    outputs = [folder / name for name in (*names, *(request.image for request in asked))]
    settings = _settings(plan, starts)
    with study_journal(folder, settings, outputs, plan.sources.photographs, force) as journal:
        results = Results(plan, folder, starts, run_edits(plan, asked, journal, workers))
        record = {"version": VERSION, "settings": settings, **_record(results), "skipped": skipped}
        if not all((folder / name).exists() for name in names):
            _write_missing(results, record)
    return record


def summary(record: dict[str, Any]) -> str:
    """The main rates, as a table."""
    lines = [("space", "identity loss", "edits", "met and match", "met", "match", "distance")]
    for row in record["overall"]:
        met_and_match, met, match = (percent(row[name]) for name in ("met_and_match", "met", "learned_match"))
        scenario, distance = "with" if row["identity_loss"] else "without", f"{row['mean_learned_distance']:.3f}"
        lines.append((row["space"], scenario, str(row["edits"]), met_and_match, met, match, distance))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def _settings(plan: Plan, starts: list[Start]) -> dict[str, Any]:
    """Everything that decides the results. A decoder, which may be any function, is known by its starting images."""
    return {
        "decoder": plan.sources.name,
        "spaces": list(plan.sources.spaces),
        "scale": plan.scale,
        "targets": plan.targets,
        "solver": plan.solver,
        "max_steps": plan.max_steps,
        "gate": plan.is_gated,
        "starting_images": short_digest(b"".join(b"%d%s" % (start.seed, start.image.tobytes()) for start in starts)),
        **shipped_digests("segmenter", "matcher", "filters"),
    }


def _record(results: Results) -> dict[str, Any]:
    starts = [start for start in results.starts if start.space == results.starts[0].space]
    return {
        "starts": [results.plan.sources.label(start.seed) for start in starts],
        "between_starts": between_starts([start.image for start in starts]),
        "overall": grouped(results.outcomes),
        "by_attribute": grouped(results.outcomes, "attribute"),
        "by_share": grouped(results.outcomes, "share"),
    }


def _drawings(plan: Plan) -> dict[str, Callable[[Results], Figure]]:
    spaces = enumerate(plan.sources.spaces, 4)
    return {
        "figure-2": figures.distances,
        "figure-3": figures.with_and_without,
        **{f"figure-{number}": partial(figures.down_and_up, space=space) for number, space in spaces},
        "pupil-edges": figures.pupil_edges,
    }


def _write_missing(results: Results, record: dict[str, Any]) -> None:
    sources = results.plan.sources
    private = bool(sources.photographs)
    if not (path := results.folder / "edits.csv").exists():
        rows = ((sources.label(outcome.seed), *map(_cell, astuple(outcome))) for outcome in results.outcomes)
        write_table(path, ["source", *(field.name for field in fields(Outcome))], rows)
    if not (path := results.folder / "metrics.json").exists():
        write_record(path, record)
    pictures = {name: pixels(draw(results)) for name, draw in _drawings(results.plan).items()}
    for name, picture in pictures.items():
        if not (path := results.folder / f"{name}.png").exists():
            write_file(path, encode(picture, "PNG", sources.note), private=private)
    if not (path := results.folder / "report.html").exists():
        values = {"record": record, "figures": pictures, "percent": percent, "agreement": AGREEMENT}
        write_page(path, "traversal", force=False, private=private, **values)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4)
    return int(value) if isinstance(value, bool) else value
