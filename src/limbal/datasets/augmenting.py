"""`augment`: variants of every image of a data set."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from limbal.analysis.attributes import MEASURES
from limbal.analysis.segmenter import SegmenterLike
from limbal.datasets.folder import FOLDERS, Part, Row, SetFolder, Summary
from limbal.datasets.geometry import ELLIPSES, LIDS, ellipse_figures, lid_figures
from limbal.datasets.resuming import as_begun
from limbal.datasets.sources import Source, check_counts, named_sources, number_of, read_sources
from limbal.datasets.variants import draw_variant
from limbal.datasets.variation import Values, Variation
from limbal.editing.attributes import ATTRIBUTES
from limbal.editing.choices import Turn, check_turn
from limbal.editing.editor import Editor
from limbal.editing.result import Edit
from limbal.errors import FileError, LimbalError
from limbal.io.digests import file_digest, short_digest
from limbal.io.folders import MANIFEST
from limbal.io.images import read_first
from limbal.io.label_maps import LabelMap
from limbal.io.manifests import Entry, manifest_of
from limbal.io.notes import edited_note
from limbal.io.outputs import check_outputs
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


Item = tuple[Source, int]  # an image, and the first of a share of its variants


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
    segmenter: SegmenterLike | None = None,
    runner: Runner | None = None,
    force: bool = False,
) -> Summary:
    """Write variants of each image of a folder or a manifest, with `manifest.csv` and `failures.csv`.

    The same call carries on from where it stopped.

    Args:
        data: A folder, a manifest or one image. The labels in a manifest's `mask` column follow each edit.
        output: The folder to write.
        per_image: The number of variants: by default one for each point of the grid, or 8 if there is none.
        vary: For each attribute a range ("25:65"), a grid ("-50:50:10") or a list, in that attribute's unit.
        seed: Decides the draws.
        turn: What moves to change the gaze: "camera" or "eye".
        masks: Whether to write Limbal's own mask, classes, ellipses and lid curves too.
        pattern: How paths give identities.
        segmenter: Another than the shipped one.
        runner: Where to run.
        force: Whether to start again, in place of what the folder holds.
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
    _keep_clear_of(entries, output)
    is_labelled = not earlier or "labels" in earlier  # and wrote no map but Limbal's mask
    entries = entries if is_labelled else [replace(entry, mask=None) for entry in entries]
    sources, has_own = named_sources(entries, by_rows), any(entry.mask for entry in entries)
    if has_own and (bare := next((entry for entry in entries if not entry.mask), None)):
        raise FileError(f"{manifest}: {bare.key} has no mask, and other images have; give one for each, or for none")
    maps = ["mask"] * (masks or has_own) + ["classes"] * (masks and is_labelled)
    maps += ["invented"] * (is_labelled and bool(maps))
    if not entries[0].subject:
        logging.getLogger(__name__).warning(
            "%s: the paths do not tell the identities, so the manifest will name none; "
            "give --pattern or a CSV manifest if you need them",
            data,
        )
    task = _Task(variation, count, seed, turn, maps, as_begun(Recogniser(segmenter=segmenter), earlier).segmenter)
    labels = repr([(entry.key, *entry.identity, entry.session, entry.gaze) for entry in entries])
    settings = {"command": "augment", "vary": variation.settings, "per-image": count, "seed": seed, "turn": turn}
    settings |= {"masks": masks, "segmenter": described(task.segmenter)}
    settings |= {"data": f"{len(entries)} images, {short_digest(labels.encode())}"} | (
        {"names": "rows"} if by_rows else {}
    )
    settings |= {"labels": maps} if is_labelled else {}
    asked = [f"asked_{name}" for name in variation.settings]
    columns = ["path", "subject", "eye", "session", "gaze", *maps, "source", "identity_distance", *asked]
    columns += [f"measured_{name}" for name in [*MEASURES, *(["roll"] if "roll" in variation.settings else [])]]
    columns += [f"applied_{name}" for name in ATTRIBUTES if is_labelled and not ATTRIBUTES[name].saturates]
    columns += [*ELLIPSES, *LIDS] * ("classes" in maps) + ["source_sha256"] * is_labelled
    items = [(source, first) for source in sources for first in range(0, count, SHARE)]
    keys = {source.label: source.entry.key for source in sources}
    with SetFolder(output, settings, columns, FAILURES, ["source", "variant", *asked, "error"], force) as folder:
        _run(task, items, folder, runner or Runner())
        with derived_from([manifest, *(entry.path for entry in entries)]):
            return folder.finish(lambda miss: f"{keys[miss['source']]}: {miss['error']}")


def _run(task: "_Task", items: Sequence[Item], folder: SetFolder, runner: Runner) -> None:
    """Do the items that are new, have lost a file, or whose source has changed. One that failed is tried again."""
    done, failed, lost, outdated, digest_of = set(), {}, {}, [], lru_cache(1)(_digest)
    for record in folder.records():
        if "unusable" in record:
            failed[record["item"]] = record["misses"]
            continue
        with suppress(FileError):  # A source that cannot be read just now keeps its variants.
            if record["sha256"] != digest_of(items[record["item"]][0].entry):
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


def _cause(source: Source, error: LimbalError) -> str:
    return str(error).removeprefix(f"{source.entry.path}: ")


@dataclass(frozen=True)
class _Task:
    """Makes a share of one image's variants. They depend on its label and the seed, and on no other image."""

    variation: Variation
    count: int
    seed: int
    turn: Turn
    maps: Sequence[str]  # the columns of those to write
    segmenter: SegmenterLike

    def __call__(self, item: Item) -> tuple[Part, str]:
        """The variants, and the digest that their source had before it was read."""
        source, first = item
        entry, part, digest = source.entry, Part(), _digest(source.entry)
        photograph = read_first(entry.path)
        editor, note = Editor(photograph.image, turn=self.turn, segmenter=self.segmenter), edited_note(photograph.note)
        own = LabelMap.read(entry.mask, photograph.image.shape) if entry.mask else None
        seeds = number_of(source.label), self.seed
        points = self.variation.plan(np.random.default_rng([0, *seeds]), self.count)
        for number in range(first, min(first + SHARE, self.count)):
            rng = np.random.default_rng([1 + number, *seeds])
            variant = draw_variant(editor, self.variation, rng, points[number], own.values if own else None, entry.gaze)
            row = {"source": source.label} | {f"asked_{key}": value for key, value in variant.asked.items()}
            if isinstance(result := variant.result, LimbalError):
                part.misses.append(row | {"variant": number, "error": str(result)})
            else:
                row |= _described(entry, result, has_geometry="classes" in self.maps)
                row["source_sha256"] = entry.source_sha256 or digest[:64]
                pictures = {column: _picture(column, result, own, note) for column in ("path", *self.maps)}
                part.add(f"{source.name}_{number:0{len(str(self.count - 1))}}", pictures, note, row)
        return part, digest


def _digest(entry: Entry) -> str:
    return "".join(file_digest(path) for path in (entry.path, entry.mask) if path)


def _picture(column: str, result: Edit, own: LabelMap | None, note: str) -> np.ndarray | bytes:
    if column == "mask":
        return result.mask if own is None or result.labels is None else own.png(result.labels, f"Mask. {note}")
    return (
        result.image if column == "path" else result.classes if column == "classes" else np.uint8(255) * result.invented
    )


def _described(entry: Entry, result: Edit, has_geometry: bool) -> Row:
    """The gaze is the source's label plus the true turn. With no label, it counts from the measured gaze."""
    gaze = result.reached.get("gaze") if entry.gaze is None else entry.gaze + result.applied["gaze"]
    row: Row = {"subject": entry.subject, "eye": entry.eye, "session": entry.session, "gaze": gaze}
    row |= {f"measured_{name}": value for name, value in (dict(result.reached) | asdict(result.measured)).items()}
    row |= {f"applied_{name}": change for name, change in result.applied.items()}
    if has_geometry:
        row |= ellipse_figures(result.segments.pupil, result.segments.iris) | lid_figures(result.segments)
    return row | {"identity_distance": result.identity_distance}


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


def _keep_clear_of(entries: Sequence[Entry], output: Path) -> None:
    ours = [output.resolve() / name for name in FOLDERS.values()]
    for path in filter(None, (path for entry in entries for path in (entry.path, entry.mask))):
        if any(map(path.resolve().is_relative_to, ours)):
            raise FileError(f"{output}: cannot write among the sources, such as {path}; choose another folder")
