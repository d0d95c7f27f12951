"""Who is behind the names in a list: by a data set, by a pattern, or by the list's own mated pairs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import numpy as np

from limbal.errors import FileError
from limbal.evaluation.listings import Listing
from limbal.evaluation.pairing import Pairing
from limbal.evaluation.photographs import components, tails
from limbal.evaluation.pseudonyms import is_absolute
from limbal.evaluation.samples import Sample, numbered
from limbal.evaluation.scores import pairs_of
from limbal.io.digests import short_digest
from limbal.io.labels import EYES
from limbal.io.layouts import parse_paths
from limbal.io.manifests import Entry


def locate(listing: Listing, data: Pairing) -> np.ndarray:
    """A list's pairs among the samples of a data set."""
    references = range(data.first_probe or len(data.samples))
    probes = _found(listing, listing.probes, data.samples, data.probes)
    return labelled(listing, data.samples, probes, _found(listing, listing.references, data.samples, references))


def by_pattern(listing: Listing, pattern: str | None) -> tuple[list[Sample], np.ndarray]:
    """A sample for each name, with the identity that a pattern or a usual layout gives it, and the list's pairs."""
    samples = [
        Sample(Entry(Path(name), name, row["subject"], EYES.get(row.get("eye", "").lower(), ""), row.get("session")))
        for name, row in zip(listing.names, parse_paths(listing.path, listing.names, pattern), strict=True)
    ]
    return samples, labelled(listing, samples, listing.probes, listing.references)


def labelled(listing: Listing, samples: Sequence[Sample], probes: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The pairs, mated as the samples' identities say. The list's own labels must agree, or stand in for those."""
    if not all(sample.entry.subject for sample in samples):
        return pairs_of(probes, references, listing.mated)
    identities = numbered(sample.entry.identity for sample in samples)
    mated = identities[probes] == identities[references]
    for row in np.flatnonzero(mated != listing.mated)[:1] if len(listing.mated) else ():
        names = " and ".join(listing.names[side[row]] for side in (listing.probes, listing.references))
        said = "non-mated, but have the same" if mated[row] else "mated, but differ in"
        raise FileError(f"{listing.path}: {names} are listed as {said} subject {'and' if mated[row] else 'or'} eye")
    return pairs_of(probes, references, mated)


def identified(samples: Sequence[Sample], pairs: np.ndarray) -> list[Sample]:
    """Images that mated pairs link are one subject, named after the first of their keys or its digest."""
    mated = pairs[pairs["mated"]]
    groups = components(mated["probe"], mated["reference"], len(samples)).tolist()
    keys = (sample.entry.key for sample in samples)
    firsts = dict(sorted(zip(groups, keys, strict=True), reverse=True))
    names = {group: short_digest(os.fsencode(key)) if is_absolute(key) else key for group, key in firsts.items()}
    return [
        replace(sample, entry=replace(sample.entry, subject=names[group], eye=""))
        for sample, group in zip(samples, groups, strict=True)
    ]


def _found(listing: Listing, column: np.ndarray, samples: Sequence[Sample], among: range) -> np.ndarray:
    """The sample that each name means. A name is a key, the end of a path or a path that ends in a key."""
    keys: dict[str, set[int]] = defaultdict(set)
    ends: dict[str, set[int]] = defaultdict(set)
    for index in among:
        entry = samples[index].entry
        for table, names in ((keys, [entry.key]), (ends, tails(entry.path))):
            for name in (normalize("NFC", name) for name in names):
                table[name].add(index)
                table[name.removesuffix(entry.path.suffix)].add(index)
    places = np.zeros(len(listing.names), np.int32)
    for number in np.flatnonzero(np.bincount(column)):
        parts = PurePosixPath(name := listing.names[number]).parts
        longer = (keys.get("/".join(parts[start:])) for start in range(len(parts)))
        meant = next(filter(None, (keys.get(name), ends.get(name), *longer)), ())
        if len(meant) != 1:
            cause = f"may be any of {len(meant)} images; give more of its path" if meant else "is not in the data set"
            raise FileError(f"{listing.path}: {name} {cause}")
        (places[number],) = meant
    return places[column]
