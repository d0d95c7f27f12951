"""Editing the probes. The edits are files in a private folder, so that any matcher can read them and a job carry on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from limbal.analysis.segmenter import Segmenter
from limbal.datasets.variation import Spread
from limbal.editing.attributes import ATTRIBUTES
from limbal.editing.choices import Turn
from limbal.editing.editor import Editor
from limbal.editing.result import Edit
from limbal.errors import LimbalError
from limbal.evaluation.samples import Sample
from limbal.io.digests import file_digest, short_digest
from limbal.io.files import write_file
from limbal.io.images import read_image
from limbal.io.manifests import Entry
from limbal.io.notes import EDITED
from limbal.io.pixels import encode
from limbal.jobs.journal import Journal
from limbal.jobs.parallel import Runner
from limbal.jobs.progress import tracked

STEPS = 20  # an edit that can be made seldom needs half as many
EDIT_COST = 0.15  # CPU-seconds


@dataclass(frozen=True)
class Edited:
    """One edit of a probe. Values are in the unit of the attribute's grid."""

    probe: int
    path: Path
    attribute: str
    value: float  # the point of the grid that is nearest to `applied`
    applied: float  # the probe's own value, moved by the true change of the editor's control
    own: float


@dataclass(frozen=True)
class Edits:
    made: list[Edited]
    refused: list[tuple[str, float]]  # the attribute and the value that an edit could not reach
    failures: list[Sample]  # probes that could not be edited at all


def edit_probes(
    probes: Sequence[Sample],
    grids: Sequence[Spread],
    folder: Path,
    segmenter: Segmenter,
    turn: Turn,
    runner: Runner,
    journal: Journal,
) -> Edits:
    """The edits in the journal are used again, if their source has not changed and they are all still there."""
    earlier = {record["edits of"]: record for record in journal if "edits of" in record}
    keys = [_key(probe.entry, number) for number, probe in enumerate(probes)]
    records = {
        number: earlier[key]
        for number, key in enumerate(keys)
        if key in earlier and all(_file(folder, key, index).is_file() for index in range(len(earlier[key]["made"])))
    }
    left, failures = [number for number in range(len(probes)) if number not in records], []
    cost = EDIT_COST * sum(len(grid.values) for grid in grids)
    results = runner.each(partial(_edit, grids, segmenter, turn), [probes[number].entry for number in left], cost)
    for number, result in zip(left, tracked(results, "Editing", len(left)), strict=True):
        if isinstance(result, LimbalError):
            cause = str(result).removeprefix(f"{probes[number].entry.path}: ")
            failures.append(replace(probes[number], failure=cause))
            continue
        records[number], pictures = result
        for index, picture in enumerate(pictures):
            write_file(_file(folder, keys[number], index), picture, force=True, private=True)
        journal.add({"edits of": keys[number], **records[number]})
    made = [
        Edited(number, _file(folder, keys[number], index), *values)
        for number, record in sorted(records.items())
        for index, values in enumerate(record["made"])
    ]
    return Edits(made, [(name, value) for record in records.values() for name, value in record["refused"]], failures)


def _edit(grids: Sequence[Spread], segmenter: Segmenter, turn: Turn, entry: Entry) -> tuple[dict, list[bytes]]:
    editor = Editor(read_image(entry.path), turn=turn, segmenter=segmenter)
    made, refused, pictures = [], [], []
    for grid in grids:
        measured = asdict(editor.measured).get(grid.name, 0.0)  # What is not measured counts from the image as it is.
        unit = measured / 100 if grid.is_relative else 1.0
        own = entry.gaze if grid.name == "gaze" and entry.gaze is not None else measured
        for value in grid.values:
            target: dict[str, Any] = {grid.name: value * unit + measured - own}
            try:
                result = editor.edit(**target, max_steps=STEPS, explain=False)
                applied = (own + _change(result, grid.name, measured)) / unit
            except (LimbalError, ZeroDivisionError):
                refused.append((grid.name, value))
                continue
            nearest = grid.values[np.abs(np.subtract(grid.values, applied)).argmin()]
            made.append((grid.name, nearest, applied, own / unit))
            pictures.append(encode(result.image, "PNG", EDITED))
    return {"made": made, "refused": refused}, pictures


def _change(result: Edit, name: str, measured: float) -> float:
    """As applied, but for a score such as sharpness, which has no true value beside its reading."""
    return result.reached[name] - measured if ATTRIBUTES[name].saturates else result.applied[name]


def _key(entry: Entry, number: int) -> str:
    try:
        return f"{number}-{short_digest(f'{file_digest(entry.path)} {entry.gaze}'.encode())}"
    except LimbalError:  # It is reported when it is read.
        return ""


def _file(folder: Path, key: str, index: int) -> Path:
    return folder / f"{key}-{index}.png"
