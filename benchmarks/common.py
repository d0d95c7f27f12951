"""What the benchmarks share. The real sets are manifests in $LIMBAL_DATA: see docs/benchmarks.md."""

import os
from pathlib import Path

from limbal.io.manifests import read_dataset

DATA = Path(os.environ.get("LIMBAL_DATA", "~/.cache/limbal-data")).expanduser()
SETS = ("interval", "lamp", "mmu1")  # of frontal eyes
ALL_SETS = (*SETS, "headset")


def entries(name):
    return read_dataset(DATA / f"{name}.csv")


def held_out(name):
    """Every second subject of a set. Settings are chosen on the others."""
    return set(sorted({entry.subject for entry in entries(name)}, key=int)[1::2])


def captures(name):
    """The paths of each eye's images, by (set, subject, eye)."""
    eyes = {}
    for entry in entries(name):
        eyes.setdefault((name, *entry.identity), []).append(entry.path)
    return eyes
