"""`export`: a data set's labels as COCO, or its irises as strips with their masks."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from os.path import relpath
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_array
from limbal.analysis.segmentation import IRIS, PUPIL, SCLERA
from limbal.analysis.segments import segment
from limbal.datasets.sources import named_sources, read_sources
from limbal.errors import LimbalError, naming
from limbal.io.files import write_file
from limbal.io.folders import MANIFEST
from limbal.io.images import read_first
from limbal.io.label_maps import LabelMap
from limbal.io.manifests import Entry, manifest_of
from limbal.io.masks import OPENEDS, read_mask, visible_iris
from limbal.io.notes import edited_note
from limbal.io.outputs import check_outputs, inside
from limbal.io.permissions import derived_from
from limbal.io.pixels import encode
from limbal.io.tables import write_table
from limbal.jobs.journal import settings_in
from limbal.jobs.parallel import Runner
from limbal.jobs.progress import tracked
from limbal.recognition.recogniser import Recogniser

CATEGORIES = {SCLERA: "sclera", IRIS: "iris", PUPIL: "pupil"}
STRIPS = "strips.csv"


@dataclass(frozen=True)
class Export:
    """What `export_coco` or `export_strips` wrote."""

    path: Path
    images: int
    left_out: tuple[str, ...]  # a line for each image that could not be used


def export_coco(
    data: str | Path,
    output: str | Path,
    *,
    pattern: str | None = None,
    recogniser: Recogniser | None = None,
    runner: Runner | None = None,
    force: bool = False,
) -> Export:
    """Write the sclera, iris and pupil of each image to a COCO file, as run lengths.

    Args:
        data: A folder or a manifest. Its `classes` column gives the labels, or else its `mask`, or else the segmenter.
        output: The JSON file. Its images' names are relative to its folder. A manifest's paths may hold real names, so
            unless Limbal made the set, its images are copied to a folder named like this file.
        pattern: How paths give identities.
        recogniser: Its segmenter labels the images that have no labels.
        runner: Where to run.
        force: Whether to overwrite `output`.
    """
    data, output, left_out = Path(data), Path(output), list[str]()
    entries, manifest = read_sources(data, pattern), manifest_of(data, pattern)
    images, annotations, copies = list[Any](), list[Any](), dict[Entry, Path]()
    if manifest and not (manifest.name == MANIFEST and settings_in(manifest.parent)):
        folder = output.with_name(f"{output.stem}-images")
        copies = {each.entry: inside(folder, Path(f"{each.name}.png")) for each in named_sources(entries, by_rows=True)}
    check_outputs([output, *copies.values()], _inputs(manifest, entries), force)
    results = (runner or Runner()).each(partial(_regions, recogniser or Recogniser(), bool(copies)), entries)
    for entry, (size, regions, copy) in _usable(entries, results, left_out):
        if copy:
            with derived_from([entry.path]):
                write_file(copies[entry], copy, force=force)
        name, number = Path(relpath(copies.get(entry, entry.path), output.parent)).as_posix(), len(images) + 1
        images.append({"id": number, "file_name": name, **size, "subject": entry.subject, "eye": entry.eye})
        annotations += [{"id": len(annotations) + k, "image_id": number, **each} for k, each in enumerate(regions, 1)]
    categories = [{"id": number, "name": name, "supercategory": "eye"} for number, name in CATEGORIES.items()]
    coco = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    with derived_from([manifest, *(entry.path for entry in entries)]):
        write_file(output, json.dumps(coco).encode(), force=force)
    return Export(output, len(images), tuple(left_out))


def export_strips(
    data: str | Path,
    output: str | Path,
    *,
    pattern: str | None = None,
    recogniser: Recogniser | None = None,
    runner: Runner | None = None,
    force: bool = False,
) -> Export:
    """Write each iris as a 64×512 strip and a mask, which is 255 on iris texture, and list them in `strips.csv`.

    Args:
        data: A folder or a manifest.
        output: The folder to write.
        pattern: How paths give identities.
        recogniser: Each strip is the likeliest of its unwrapper's.
        runner: Where to run.
        force: Whether to overwrite earlier strips.
    """
    data, output, left_out, rows = Path(data), Path(output), list[str](), []
    entries, manifest = read_sources(data, pattern), manifest_of(data, pattern)
    sources = {source.entry: source for source in named_sources(entries, by_rows=manifest is not None)}
    names = {entry: [f"{kind}/{source.name}.png" for kind in ("strips", "masks")] for entry, source in sources.items()}
    paths = [output / STRIPS, *(inside(output, Path(name)) for pair in names.values() for name in pair)]
    check_outputs(paths, _inputs(manifest, entries), force)
    results = (runner or Runner()).each(partial(_strip, recogniser or Recogniser()), entries)
    for entry, files in _usable(entries, results, left_out):
        with derived_from([entry.path]):
            for name, content in zip(names[entry], files, strict=True):
                write_file(output / name, content, force=force)
        rows.append([*names[entry], entry.subject, entry.eye, entry.session, sources[entry].label])
    with derived_from([manifest, *(entry.path for entry in entries)]):
        write_table(output / STRIPS, ["path", "mask", "subject", "eye", "session", "source"], rows, force=force)
    return Export(output / STRIPS, len(rows), tuple(left_out))


def run_lengths(region: np.ndarray) -> list[int]:
    """COCO's uncompressed run lengths: down each column in turn, starting with a run of zeros.

    >>> run_lengths(np.array([[1, 0], [1, 1]], bool))
    [0, 2, 1, 1]
    """
    changes = np.flatnonzero(np.diff(region.ravel("F"), prepend=False))
    return np.diff(changes, prepend=0, append=region.size).tolist()


def _inputs(manifest: Path | None, entries: list[Entry]) -> list[Path | None]:
    return [manifest, *(path for each in entries for path in (each.path, each.mask, each.classes))]


def _usable(entries: list[Entry], results: Iterator[Any], left_out: list[str]) -> Iterator[tuple[Entry, Any]]:
    for entry, result in zip(entries, tracked(results, "Exporting", len(entries)), strict=True):
        if isinstance(result, LimbalError):
            left_out.append(str(result))
        else:
            yield entry, result


def _regions(recogniser: Recogniser, copies: bool, entry: Entry) -> tuple[dict[str, int], list[dict[str, Any]], bytes]:
    """The image's size, its annotations, and any copy of it."""
    image = (source := read_first(entry.path)).image
    if not (path := entry.classes or entry.mask):
        with naming(entry.path):
            classes = segment(image, segmenter=recogniser.segmenter).classes
    else:
        classes = LabelMap.read(path, image.shape).values
        if not (entry.classes or (classes.max() > 1 and np.isin(classes, list(OPENEDS.values)).all())):
            classes = IRIS * visible_iris(read_mask(path), None)
    regions = [
        {
            "category_id": category,
            "segmentation": {"size": image.shape, "counts": run_lengths(region)},
            "area": int(region.sum()),
            "bbox": cv2.boundingRect(region.view(np.uint8)),
            "iscrowd": 0,
        }
        for category in CATEGORIES
        if (region := classes == category).any()
    ]
    return (
        {"height": image.shape[0], "width": image.shape[1]},
        regions,
        encode(image, "PNG", source.note) if copies else b"",
    )


def _strip(recogniser: Recogniser, entry: Entry) -> tuple[bytes, bytes]:
    source = read_first(entry.path)
    with naming(entry.path):
        seen = examine(source.image, recogniser.segmenter)
    strip, note = recogniser.unwrap(seen.image, seen)[0], edited_note(source.note)
    mask = to_array((strip.mask > 0.5).float())
    return encode(to_array(strip.pixels), "PNG", f"Strip. {note}"), encode(mask, "PNG", f"Mask. {note}")
