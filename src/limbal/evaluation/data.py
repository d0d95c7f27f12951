"""Reading what is to be evaluated: references, any probes, and any lists of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from limbal.datasets.sources import read_sources
from limbal.errors import FileError, LimbalError
from limbal.evaluation.identities import identified, locate
from limbal.evaluation.listings import PAIRS, read_listing
from limbal.evaluation.pairing import NO_PAIRS, Pairing
from limbal.evaluation.photographs import photographs
from limbal.evaluation.pseudonyms import with_public_keys
from limbal.evaluation.samples import Sample
from limbal.io.manifests import Entry, manifest_of, read_dataset

Data = str | Path | Sequence[Entry]


@dataclass(frozen=True)
class PairList:
    """A file of pairs. `mated` tells the kind of them all, as a list of genuine or of impostor pairs needs."""

    path: str | Path
    mated: bool | None = None


def read_data(
    data: Data, probes: Data | None = None, pattern: str | None = None, *, needs_identities: bool = True
) -> Pairing:
    """The samples, not yet enrolled, and which are compared.

    Beside a folder, a manifest ignores the pattern. Alone, it refuses it.
    """
    sources = [Path(source) if isinstance(source, str) else source for source in (data, probes) if source is not None]
    places = [source for source in sources if isinstance(source, Path)]
    has_folder = any(map(Path.is_dir, places))
    sets, public = [], []
    for source in sources:
        own = pattern if not has_folder or (isinstance(source, Path) and source.is_dir()) else None
        entries = (
            (read_dataset if needs_identities else read_sources)(source, own)
            if isinstance(source, Path)
            else list(source)
        )
        sets.append(entries)
        public += entries if isinstance(source, Path) and not manifest_of(source, own) else with_public_keys(entries)
    if len({entry.path for entry in public}) < 2 or not all(sets):
        raise LimbalError(NO_PAIRS)
    numbers = photographs(sets, places).tolist()
    samples = [Sample(entry, photograph=number) for entry, number in zip(public, numbers, strict=True)]
    return Pairing(samples, 0 if probes is None else len(sets[0]))


def listed(whole: Pairing, lists: Sequence[str | Path | PairList]) -> Pairing:
    """Only the pairs and the images that the lists name."""
    parts, has_identities = [], all(sample.entry.subject for sample in whole.samples)
    for one in (one if isinstance(one, PairList) else PairList(one) for one in lists):
        listing = read_listing(Path(one.path), PAIRS)
        if one.mated is not None:
            listing = replace(listing, mated=np.full(len(listing.probes), one.mated))
        if not (has_identities or len(listing.mated)):
            raise FileError(
                f"{one.path}: cannot tell which pairs are mated, since the images' paths give no identities; "
                "add a column named mated, give the lists as --mated and --non-mated, or give --pattern"
            )
        parts.append(locate(listing, whole))
    pairs = np.concatenate(parts)
    used, places = np.unique([pairs["probe"], pairs["reference"]], return_inverse=True)
    pairs["probe"], pairs["reference"] = places.reshape(2, -1)
    samples = [whole.samples[index] for index in used]
    return Pairing(samples if has_identities else identified(samples, pairs), listed=pairs)
