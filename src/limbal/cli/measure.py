import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from limbal.cli.common import AsJson, Force, SegmenterFile, Workers, checking_usage, complain, printable, show
from limbal.errors import LimbalError
from limbal.io.permissions import derived_from

if TYPE_CHECKING:
    from limbal.analysis.clip_outputs import ClipJob
    from limbal.analysis.measurement import Assessment, MeasuringJob
    from limbal.analysis.quality import Limits
    from limbal.analysis.segmenter import Segmenter

Record = dict[str, Any]

HEADINGS = {
    "pupil_radius": "pupil",
    "iris_radius": "iris",
    "pupil_ratio": "ratio",
    "sharpness": "sharp",
    "eyelid_opening": "opening",
    "gaze": "gaze",
    "iso_usable_area": "usable",
    "quality_score": "score",
}


def measure(
    paths: Annotated[
        list[Path], typer.Argument(help="Images, videos, or folders of images.", metavar="PATH...", readable=False)
    ],
    csv: Annotated[Path | None, typer.Option(help="Also write every figure to this table.", metavar="FILE")] = None,
    overlays: Annotated[Path | None, typer.Option(help="Draw the boundaries, in this folder.", metavar="DIR")] = None,
    masks: Annotated[Path | None, typer.Option(help="Write the iris masks to this folder.", metavar="DIR")] = None,
    plots: Annotated[Path | None, typer.Option(help="Plot each video's pupil and gaze here.", metavar="DIR")] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(help="Your own limit for a quality metric, such as score=50.", metavar="NAME=LOW[:HIGH]"),
    ] = None,
    segmenter: SegmenterFile = None,
    workers: Workers = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure eyes and their quality, in images or videos.

    Example: limbal measure eyes/ --csv quality.csv --overlays overlays/
    """
    from limbal.analysis.clip_outputs import ClipJob
    from limbal.analysis.measurement import COLUMNS, MeasuringJob
    from limbal.analysis.segmenter import Segmenter
    from limbal.io.clips import is_clip
    from limbal.io.folders import manifests_in
    from limbal.io.outputs import check_outputs, inside, picture_names
    from limbal.io.tables import write_table

    limits, names, jobs, outputs = _limits(limit or []), picture_names(paths), list[Any](), [csv]
    for path, name in names.items():
        if is_clip(path):
            places = (overlays, name.with_suffix(".avi")), (masks, name.with_suffix("")), (plots, name)
            video, folder, plot = (parent and inside(parent, own) for parent, own in places)
            jobs.append(ClipJob(path, video, folder, plot))
            outputs += [video, folder and folder / "000000.png", plot]
        else:
            jobs.append(MeasuringJob(path, *(pictures := [each and inside(each, name) for each in (overlays, masks)])))
            outputs += pictures
    has_clips = any(isinstance(job, ClipJob) for job in jobs)
    if plots and not has_clips:
        raise typer.BadParameter("--plots is for videos, and none was given")
    sources = [*names, *manifests_in(paths)] if csv else [*names]
    check_outputs(outputs, [*sources, segmenter], force)
    network, failed = Segmenter(segmenter), False
    columns = ["path", *COLUMNS, "error", "place", *["frame", "time", "blink", "confidence"] * has_clips]
    width = max(len(printable(str(path))) for path in ["image", *names]) + 7 * has_clips

    def rows() -> Iterator[list[object]]:
        nonlocal failed
        for record in _records(jobs, network, limits, workers, force):
            if record.get("error") and "frame" not in record:
                complain(record["error"])
                failed = True
            record = dict.fromkeys(columns) | record
            show(record, _row(record, width), as_json)
            cells = record | {"failures": " ".join(record["failures"] or ())}
            yield [int(cell) if isinstance(cell, bool) else cell for cell in cells.values()]

    if not as_json:
        typer.echo(f"{'image':{width}}{''.join(f'{heading:>8}' for heading in HEADINGS.values())}  quality")
    if csv:
        with derived_from(sources):
            write_table(csv, columns, rows(), force=force)
    else:
        for _ in rows():
            pass
    raise typer.Exit(int(failed))


def _limits(options: Sequence[str]) -> "Limits":
    from limbal.analysis.quality import checked_limits

    limits = {}
    for option in options:
        name, _, ends = option.partition("=")
        low, _, high = ends.partition(":")
        try:
            limits[name.replace("-", "_")] = float(low if low or not high else "-inf"), float(high or "inf")
        except ValueError:
            raise typer.BadParameter(f"expected --limit NAME=LOW or NAME=LOW:HIGH, got {printable(option)}") from None
    with checking_usage():
        checked_limits(limits)
    return limits


def _records(
    jobs: Sequence[Any], segmenter: "Segmenter", limits: "Limits", workers: int | None, force: bool
) -> Iterator[Record]:
    from limbal.analysis.measurement import MeasuringJob
    from limbal.jobs.parallel import run_each
    from limbal.jobs.progress import tracked

    for kind, group in groupby(jobs, type):
        alike = list(group)
        if kind is not MeasuringJob:
            for job in alike:
                yield from _frames(job, segmenter, workers, force)
            continue
        results = run_each(partial(_measured, segmenter=segmenter, limits=limits, force=force), alike, workers)
        if not sys.stdout.isatty():  # on a terminal the rows show the progress, and a bar would tear them
            results = tracked(results, "Measuring", len(alike))
        for job, result in zip(alike, results, strict=True):
            if isinstance(result, LimbalError):
                yield {"path": str(job.path), "passed": False, "error": str(result)}
            else:
                for eye, place in zip(result, _places(len(result)), strict=True):
                    yield {"path": str(job.path), **eye.record(), "place": place}


def _measured(job: "MeasuringJob", segmenter: "Segmenter", limits: "Limits", force: bool) -> list["Assessment"]:
    with derived_from([job.path]):
        return job.run(segmenter, force, limits)


def _frames(job: "ClipJob", segmenter: "Segmenter", workers: int | None, force: bool) -> Iterator[Record]:
    """A frame with no eye is a result. A clip with none is an error."""
    from limbal.jobs.parallel import Runner

    shows_eye = False
    try:
        with derived_from([job.path]):
            for frame in job.run(segmenter, Runner(workers), force):
                record = {"path": str(job.path), "frame": frame.number, "time": frame.time, "blink": frame.blink}
                shows_eye |= bool(frame.eyes)
                if not frame.eyes:
                    yield record | {"error": frame.error}
                for eye, place in zip(frame.eyes, _places(len(frame.eyes)), strict=False):
                    yield record | dict(eye.figures) | {"blink": eye.blink, "place": place}
        if not shows_eye:
            raise LimbalError(f"{job.path}: no iris found in any frame")
    except LimbalError as error:
        yield {"path": str(job.path), "passed": False, "error": str(error)}


def _places(eyes: int) -> Sequence[str | None]:
    """Names for the eyes of one image, from its left to its right."""
    if eyes > 2:
        return [f"place {number + 1} from the left" for number in range(eyes)]
    return ["image left", "image right"] if eyes == 2 else [None]


def _row(record: Mapping[str, Any], width: int) -> str:
    from limbal.analysis.measurement import QUALITY_COLUMNS

    cells = "".join(f"{'-':>8}" if record[name] is None else f"{record[name]:z8.1f}" for name in HEADINGS)
    name, verdict = printable(record["path"]), "not measured" if record["error"] else ""
    if record.get("frame") is not None:
        name, verdict = f"{name} {record['frame']}", "blink" if record["blink"] else verdict
    elif not verdict:
        values = {name: record[QUALITY_COLUMNS[name]] for name in record["failures"]}
        failures = (f"{name} {'not measured' if value is None else f'{value:.1f}'}" for name, value in values.items())
        verdict = "pass" if record["passed"] else f"fail: {', '.join(failures)}"
    place = f"  (the eye at {record['place']})" if record["place"] else ""
    return f"{name:{width}}{cells}  {verdict}{place}".rstrip()
