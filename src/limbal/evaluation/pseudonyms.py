"""Naming a manifest's images in tables, without giving away what its pseudonyms hide."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath, PureWindowsPath

from limbal.io.manifests import Entry, row_label

_WORD = re.compile(r"[^\W\d_]{2,}|\d{5,}")  # a name, or a number as long as a patient's
_SIDES = {"left", "right", "os", "od"}
NAMESAKES = 2  # more subjects than this share a word only if it is no one's name


def with_public_keys(entries: Sequence[Entry]) -> list[Entry]:
    """A key that is absolute, or that may hold its subject's real name, becomes the image's identity and row.

    >>> paths = {"eyes/Ann Smith/0.png": "P1", "eyes/bob/0.png": "bob", "/eyes/0.png": "P3"}
    >>> [entry.key for entry in with_public_keys([Entry(None, key, name, "L") for key, name in paths.items()])]
    ['P1/L/row1', 'eyes/bob/0.png', 'P3/L/row3']
    """
    named = _subjects_with_other_names(entries)
    return [
        replace(entry, key=row_label(entry, row)) if entry.subject in named or is_absolute(entry.key) else entry
        for row, entry in enumerate(entries, 1)
    ]


def is_absolute(key: str) -> bool:
    """On any system."""
    return bool(PureWindowsPath(key).anchor)


def _subjects_with_other_names(entries: Sequence[Entry]) -> set[str]:
    """Those with a word in most of their paths that is not in their label, and that sets them apart from others."""
    images = Counter(entry.subject for entry in entries)
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in entries:
        for word in _words(str(PurePosixPath(entry.key).with_suffix(""))) - _SIDES:
            uses[word][entry.subject] += 1
    return {
        subject
        for word, users in uses.items()
        if len(users) <= max(1, min(NAMESAKES, len(images) - 1))
        for subject, count in users.items()
        if 2 * count > images[subject] and word not in _words(subject)
    }


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
