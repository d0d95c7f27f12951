"""A system's scores from the files that it left."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from limbal.errors import FileError
from limbal.evaluation.identities import by_pattern, identified, locate
from limbal.evaluation.listings import PAIRS, SCORES, SCORES_OF_ONE_KIND, Listing, read_listing
from limbal.evaluation.metrics import FAILED, Scale
from limbal.evaluation.pairing import Pairing
from limbal.evaluation.samples import Sample, numbered
from limbal.evaluation.scores import Scores, System, as_distances, check_direction, pairs_of
from limbal.io.manifests import Entry

COLUMNS = "probe", "reference", "mated"  # of scores.csv, before the score
MOST_COUNTED = 100_000_000  # scores in a histogram


@dataclass(frozen=True)
class ScoreFile:
    """One system's scores: a table at `path`, or a list of `mated` scores and one of `non_mated` scores.

    Beside a table with no labels, `mated` lists the pairs that are mated. With `histogram`, line k of `non_mated`
    counts the scores of k, from 0, as in pyeer. A column named `similarity` needs no `similarity`.
    """

    path: str | Path | None = None
    mated: str | Path | None = None
    non_mated: str | Path | None = None
    similarity: bool = False
    histogram: bool = False

    def __post_init__(self) -> None:
        if bool(self.path) == bool(self.mated and self.non_mated) or (self.path and self.non_mated):
            raise ValueError("expected a table of scores, or both a mated and a non-mated list")

    @property
    def paths(self) -> list[Path]:
        return [Path(path) for path in (self.path, self.mated, self.non_mated) if path]


def read_scores(file: ScoreFile, name: str, data: Pairing | None = None, pattern: str | None = None) -> Scores:
    """Identities come from `data`, from `pattern`, or else from the file."""
    listing = _table(*file.paths) if file.path else _two_lists(*file.paths, histogram=file.histogram)
    scores, (samples, pairs) = listing.scores, _identify(listing, data, pattern)
    if listing.header == (*COLUMNS, "distance") and not file.similarity and 0 <= scores.min() <= scores.max() == FAILED:
        pairs["distance"], scale = scores, Scale()  # as Limbal's own matchers mark a failure
    else:
        pairs["distance"], scale = as_distances(scores, file.similarity or listing.is_similarity)
    if data:
        pairs, left_out = data.fair(pairs)
    else:
        pairs, left_out = _without_self_comparisons(pairs, scale.failed) if samples else (pairs, 0)
    if not len(pairs):
        raise FileError(f"{listing.path}: every pair comes from one photograph")
    del listing, scores  # They are as large as the pairs.
    result = Scores.of(System(name, scale, is_external=True), "score file", samples, pairs, left_out)
    check_direction(result.curve, " and ".join(map(str, file.paths)))
    return result


def _table(path: Path, mates: Path | None = None) -> Listing:
    listing = read_listing(path, SCORES)
    if mates is None:
        return listing
    if not listing.names:
        raise FileError(f"{path}: it does not name the images, so {mates} cannot tell which pairs are mated")
    listed, count = read_listing(mates, PAIRS), len(listing.names)
    numbers = numbered([*listing.names, *listed.names])[count:].astype(np.int64)
    first, second, size = numbers[listed.probes], numbers[listed.references], count + len(numbers)
    keys = listing.probes.astype(np.int64) * size + listing.references
    if not (mated := np.isin(keys, [first * size + second, second * size + first])).any():
        raise FileError(f"{mates}: none of its pairs is in {path}")
    return replace(listing, mated=mated)


def _two_lists(mated: Path, non_mated: Path, *, histogram: bool) -> Listing:
    first, second = (read_listing(path, SCORES_OF_ONE_KIND) for path in (mated, non_mated))
    others = _counted(second) if histogram else second.scores
    kinds = np.repeat([True, False], [len(first.scores), len(others)])
    joined = replace(first, header=(), mated=kinds, scores=np.concatenate([first.scores, others]))
    if not (first.names and second.names):
        return replace(joined, names=[])
    names = [*first.names, *second.names]
    numbers = numbered(names)[len(first.names) :]
    probes = np.concatenate([first.probes, numbers[second.probes]])
    references = np.concatenate([first.references, numbers[second.references]])
    return replace(joined, names=list(dict.fromkeys(names)), probes=probes, references=references)


def _counted(listing: Listing) -> np.ndarray:
    counts = listing.scores
    if not ((counts >= 0).all() and counts.sum() <= MOST_COUNTED and (counts == counts.round()).all()):
        raise FileError(f"{listing.path}: expected a histogram of whole counts, {MOST_COUNTED:,} at most in all")
    return np.repeat(np.arange(len(counts), dtype=float), counts.astype(int))


def _identify(listing: Listing, data: Pairing | None, pattern: str | None) -> tuple[list[Sample], np.ndarray]:
    has_labels = bool(len(listing.mated))
    if not listing.names:
        if data or not has_labels:
            missing = "name the images, as probe and reference" if has_labels else "say which pairs are mated"
            raise FileError(f"{listing.path}: it does not {missing}")
        return [], pairs_of(0, np.zeros(len(listing.mated), np.int32), listing.mated)
    if data:
        return list(data.samples), locate(listing, data)
    if pattern:
        return by_pattern(listing, pattern)
    with suppress(FileError):  # A usual layout also tells which eyes are one person's.
        return by_pattern(listing, None)
    if not has_labels:
        raise FileError(
            f"{listing.path}: cannot tell which pairs are mated; add a column named mated, "
            "or give --mated with a list of them, --pattern for the names, or the data set"
        )
    pairs = pairs_of(listing.probes, listing.references, listing.mated)
    return identified([Sample(Entry(Path(name), name, "", "")) for name in listing.names], pairs), pairs


def _without_self_comparisons(pairs: np.ndarray, failed: float) -> tuple[np.ndarray, int]:
    """A name against itself is an image against itself if all such pairs beat all others.

    Otherwise the names are those of subjects, or of files in two folders.
    """
    same, distances = pairs["probe"] == pairs["reference"], pairs["distance"]
    own = distances[same & (distances != failed)]
    if len(own) and (pairs["mated"] & ~same).any() and own.max() <= distances[~same].min():
        return pairs[~same], int(same.sum())
    return pairs, 0
