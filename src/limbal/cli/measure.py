import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from limbal.cli.common import AsJson, Force, SegmenterFile, Workers, complain, printable, show
from limbal.errors import LimbalError
from limbal.io.permissions import derived_from

if TYPE_CHECKING:
    from limbal.analysis.measurement import Assessment, MeasuringJob
    from limbal.analysis.segmenter import Segmenter

HEADINGS = {
    "pupil_radius": "pupil",
    "iris_radius": "iris",
    "pupil_ratio": "ratio",
    "sharpness": "sharp",
    "eyelid_opening": "opening",
    "gaze": "gaze",
    "iso_usable_area": "usable",
}


def measure(
    paths: Annotated[list[Path], typer.Argument(help="Images, or folders of them.", metavar="PATH...", readable=False)],
    csv: Annotated[Path | None, typer.Option(help="Also write every figure to this table.", metavar="FILE")] = None,
    overlays: Annotated[Path | None, typer.Option(help="Draw the boundaries, in this folder.", metavar="DIR")] = None,
    masks: Annotated[Path | None, typer.Option(help="Write the iris masks to this folder.", metavar="DIR")] = None,
    segmenter: SegmenterFile = None,
    workers: Workers = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure eyes, and their images' ISO/IEC 29794-6 quality.

    Example: limbal measure eyes/ --csv quality.csv --overlays overlays/
    """
    from limbal.analysis.measurement import COLUMNS, MeasuringJob
    from limbal.analysis.segmenter import Segmenter
    from limbal.io.folders import manifests_in
    from limbal.io.outputs import check_outputs, inside, picture_names
    from limbal.io.tables import write_table
    from limbal.jobs.parallel import run_each
    from limbal.jobs.progress import tracked

    names = picture_names(paths)
    jobs = [
        MeasuringJob(path, overlays and inside(overlays, name), masks and inside(masks, name))
        for path, name in names.items()
    ]
    sources = [*names, *manifests_in(paths)] if csv else [*names]
    check_outputs([csv, *(job.overlay for job in jobs), *(job.mask for job in jobs)], [*sources, segmenter], force)
    results = run_each(partial(_measured, segmenter=Segmenter(segmenter), force=force), jobs, workers)
    if not sys.stdout.isatty():  # on a terminal the rows show the progress, and a bar would tear them
        results = tracked(results, "Measuring", len(jobs))

    width = max(len(printable(str(path))) for path in ["image", *names])
    if not as_json:
        typer.echo(f"{'image':{width}}{''.join(f'{heading:>8}' for heading in HEADINGS.values())}  ISO quality")
    records = []
    for path, result in zip(names, results, strict=True):
        blank: dict[str, Any] = {
            "path": str(path),
            **dict.fromkeys(COLUMNS),
            "passed": False,
            "error": None,
            "place": None,
        }
        if isinstance(result, LimbalError):
            complain(result)
            rows = [blank | {"error": str(result)}]
        else:
            rows = [
                blank | eye.record() | {"place": place} for eye, place in zip(result, _places(len(result)), strict=True)
            ]
        for record in rows:
            show(record, _row(record, width), as_json)
            records.append(record | {"passed": int(record["passed"]), "failures": " ".join(record["failures"] or ())})
    if csv:
        with derived_from(sources):
            write_table(csv, list(records[0]), (record.values() for record in records), force=force)
    if any(record["error"] for record in records):
        raise typer.Exit(1)


def _measured(job: "MeasuringJob", segmenter: "Segmenter", force: bool) -> list["Assessment"]:
    with derived_from([job.path]):
        return job.run(segmenter, force)


def _places(eyes: int) -> Sequence[str | None]:
    """Names for the eyes of one image, from its left to its right."""
    if eyes > 2:
        return [f"place {number + 1} from the left" for number in range(eyes)]
    return ["image left", "image right"] if eyes == 2 else [None]


def _row(record: Mapping[str, Any], width: int) -> str:
    if record["error"]:
        cells, verdict = f"{'-':>8}" * len(HEADINGS), "not measured"
    else:
        cells = "".join(f"{record[name]:z8.1f}" for name in HEADINGS)
        values = {name: record.get(f"iso_{name}", record.get(name)) for name in record["failures"]}
        failures = (f"{name} {'not measured' if value is None else f'{value:.1f}'}" for name, value in values.items())
        verdict = "pass" if record["passed"] else f"fail: {', '.join(failures)}"
    place = f"  (the eye at {record['place']})" if record["place"] else ""
    return f"{printable(record['path']):{width}}{cells}  {verdict}{place}"
