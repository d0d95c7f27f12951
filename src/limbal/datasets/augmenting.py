"""`augment`: variants of every image of a data set."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from limbal.analysis.attributes import MEASURES
from limbal.analysis.segmenter import Segmenter, SegmenterLike
from limbal.datasets.folder import IMAGES, MASKS, Part, Row, SetFolder, Summary
from limbal.datasets.resuming import as_begun
from limbal.datasets.sources import check_counts, number_of, read_sources
from limbal.datasets.variants import draw_variant
from limbal.datasets.variation import Values, Variation
from limbal.editing.choices import Turn, check_turn
from limbal.editing.editor import Edit, Editor
from limbal.errors import FileError, LimbalError
from limbal.io.digests import file_digest, short_digest
from limbal.io.folders import MANIFEST
from limbal.io.images import read_image
from limbal.io.manifests import Entry, manifest_of, row_label
from limbal.io.notes import EDITED
from limbal.io.outputs import check_outputs, picture_names
from limbal.io.permissions import derived_from
from limbal.jobs.journal import described, settings_in
from limbal.jobs.parallel import Runner
from limbal.jobs.progress import tracked
from limbal.recognition.recogniser import Recogniser

FAILURES = "failures.csv"
USUAL_COUNT = 8
MOST_VARIANTS = 100_000  # of one image
SHARE = 8  # variants to an item of the job: enough to pay for lifting the image
VARIANT_COST = 0.15  # CPU-seconds


@dataclass(frozen=True)
class _Source:
    entry: Entry
    label: str  # in the tables
    name: str  # of its variants: below the folder of images, and without a suffix


Item = tuple[_Source, int]  # an image, and the first of a share of its variants


def augment(
    data: str | Path,
    output: str | Path,
    *,
    per_image: int | None = None,
    vary: Mapping[str, Values] | None = None,
    seed: int = 0,
    turn: Turn = "camera",
    masks: bool = False,
    pattern: str | None = None,
    segmenter: Segmenter | None = None,
    runner: Runner | None = None,
    force: bool = False,
) -> Summary:
    """Write variants of each image of a folder or a manifest, with `manifest.csv` and `failures.csv`.

    `vary` gives each attribute a range ("25:65"), a grid ("-50:50:10") or a list. There are `per_image` variants: by
    default one for each point of the grid, or 8 if there is none. The same call carries on from where it stopped.
    """
    data, output, variation = Path(data), Path(output), Variation.of(vary)
    count = _count(variation, per_image)
    check_counts(seed, per_image=count)
    check_turn(turn)
    _keep_apart(data, output)
    entries, manifest = read_sources(data, pattern), manifest_of(data, pattern)
    check_outputs([output / MANIFEST, output / FAILURES], [manifest], force=True)
    earlier = {} if force else settings_in(output)
    by_rows = manifest is not None and (not earlier or "names" in earlier)  # Release 0.1 named them by their paths.
    sources = _named(entries, output, by_rows)
    if not entries[0].subject:
        logging.getLogger(__name__).warning(
            "%s: the paths do not tell the identities, so the manifest will name none; "
            "give --pattern or a CSV manifest if you need them",
            data,
        )
    task = _Task(variation, count, seed, turn, masks, as_begun(Recogniser(segmenter=segmenter), earlier).segmenter)
    labels = repr([(entry.key, *entry.identity, entry.session, entry.gaze) for entry in entries])
    settings = {"command": "augment", "vary": variation.settings, "per-image": count, "seed": seed, "turn": turn}
    settings |= {"masks": masks, "segmenter": described(task.segmenter)}
    settings |= {"data": f"{len(entries)} images, {short_digest(labels.encode())}"} | (
        {"names": "rows"} if by_rows else {}
    )
    asked = [f"asked_{name}" for name in variation.settings]
    columns = ["path", "subject", "eye", "session", "gaze", *["mask"] * masks, "source", "identity_distance", *asked]
    columns += [f"measured_{name}" for name in dict.fromkeys([*MEASURES, *variation.settings])]
    items = [(source, first) for source in sources for first in range(0, count, SHARE)]
    keys = {source.label: source.entry.key for source in sources}
    with SetFolder(output, settings, columns, FAILURES, ["source", "variant", *asked, "error"], force) as folder:
        _run(task, items, folder, runner or Runner())
        with derived_from([manifest, *(entry.path for entry in entries)]):
            return folder.finish(lambda miss: f"{keys[miss['source']]}: {miss['error']}")


def _run(task: "_Task", items: Sequence[Item], folder: SetFolder, runner: Runner) -> None:
    """Do the items that are new, have lost a file, or whose source has changed. One that failed is tried again."""
    done, failed, lost, outdated, digest_of = set(), {}, {}, [], lru_cache(1)(file_digest)
    for record in folder.records():
        if "unusable" in record:
            failed[record["item"]] = record["misses"]
            continue
        with suppress(FileError):  # A source that cannot be read just now keeps its variants.
            if record["sha256"] != digest_of(items[record["item"]][0].entry.path):
                outdated.append(record)
                continue
        if folder.is_whole(record):
            done.add(record["item"])
        else:
            lost[record["item"]] = record
    for record in outdated:
        folder.discard(record)
    todo = [number for number in range(len(items)) if number not in done]
    results = runner.each(task, [items[number] for number in todo], VARIANT_COST * min(task.count, SHARE))
    for number, result in zip(todo, tracked(results, "Augmenting", len(todo)), strict=True):
        source, first = items[number]
        if not isinstance(result, LimbalError):
            part, digest = result
            with derived_from([source.entry.path]):
                if number in lost:
                    folder.restore(lost[number], part)
                else:
                    folder.add(number, part, sha256=digest)
            continue
        if number in lost:  # Listed as unusable, it would lose the variants that are left.
            raise FileError(f"{source.entry.path}: its lost variants cannot be made again: {_cause(source, result)}")
        misses = [] if first else [{"source": source.label, "error": _cause(source, result)}]
        if misses != failed.get(number):
            folder.add(number, Part(misses=misses), unusable=True)


def _cause(source: _Source, error: LimbalError) -> str:
    return str(error).removeprefix(f"{source.entry.path}: ")


@dataclass(frozen=True)
class _Task:
    """Makes a share of one image's variants. They depend on its label and the seed, and on no other image."""

    variation: Variation
    count: int
    seed: int
    turn: Turn
    masks: bool
    segmenter: SegmenterLike

    def __call__(self, item: Item) -> tuple[Part, str]:
        """The variants, and the digest that their source had before it was read."""
        source, first = item
        entry, part, digest = source.entry, Part(), file_digest(source.entry.path)
        editor = Editor(read_image(entry.path), turn=self.turn, segmenter=self.segmenter)
        seeds = number_of(source.label), self.seed
        points = self.variation.plan(np.random.default_rng([0, *seeds]), self.count)
        for number in range(first, min(first + SHARE, self.count)):
            variant = draw_variant(editor, self.variation, np.random.default_rng([1 + number, *seeds]), points[number])
            row = {"source": source.label} | {f"asked_{key}": value for key, value in variant.asked.items()}
            if isinstance(result := variant.result, LimbalError):
                part.misses.append(row | {"variant": number, "error": str(result)})
            else:
                row |= _described(entry, variant.asked, result)
                mask, digits = result.mask if self.masks else None, len(str(self.count - 1))
                part.add(f"{source.name}_{number:0{digits}}", result.image, mask, EDITED, row)
        return part, digest


def _described(entry: Entry, asked: Mapping[str, float], result: Edit) -> Row:
    labels = {"subject": entry.subject, "eye": entry.eye, "session": entry.session}
    measured = {f"measured_{name}": value for name, value in {**asdict(result.measured), **result.reached}.items()}
    return labels | measured | {"gaze": asked.get("gaze", entry.gaze), "identity_distance": result.identity_distance}


def _count(variation: Variation, per_image: int | None) -> int:
    if per_image is None:
        per_image = USUAL_COUNT if variation.is_random and variation.points == 1 else variation.points
    if per_image > MOST_VARIANTS:
        raise LimbalError(f"expected at most {MOST_VARIANTS:,} variants of an image, got {per_image:,}")
    if per_image > variation.points and not variation.is_random:
        raise LimbalError(
            f"these values give only {variation.points} different variants, not {per_image}; "
            "leave out --per-image, or vary a range too"
        )
    return per_image


def _keep_apart(data: Path, output: Path) -> None:
    """Variants must never turn up among the sources of a later run, nor replace their manifest."""
    source, target = data.resolve(), output.resolve()
    if source == target / MANIFEST or (source.is_dir() and target.is_relative_to(source)):
        raise FileError(f"{output}: cannot write among the sources; choose a folder outside {data}")


def _named(entries: Sequence[Entry], output: Path, by_rows: bool) -> list[_Source]:
    """By their paths, or by their identities and rows: a manifest may give pseudonyms where paths have real names."""
    names = picture_names([entry.path for entry in entries])
    ours = output.resolve() / IMAGES, output.resolve() / MASKS
    for entry in entries:
        if any(map(entry.path.resolve().is_relative_to, ours)):
            raise FileError(f"{output}: cannot write among the sources, such as {entry.path}; choose another folder")
        if entry.path not in names:
            raise FileError(f"{entry.path}: this file is listed twice, under different paths")
    if by_rows:
        labels = [row_label(entry, row) for row, entry in enumerate(entries, 1)]
        return [_Source(entry, label, label) for entry, label in zip(entries, labels, strict=True)]
    return [_Source(entry, entry.key, names[entry.path].as_posix().removesuffix(".png")) for entry in entries]
