"""What the benchmarks share. The real sets are manifests in $LIMBAL_DATA: see docs/benchmarks.md."""

import os
from pathlib import Path

from limbal.io.manifests import read_dataset

DATA = Path(os.environ.get("LIMBAL_DATA", "~/.cache/limbal-data")).expanduser()
SETS = ("interval", "lamp", "mmu1")


def entries(name):
    return read_dataset(DATA / f"{name}.csv")


def captures(name):
    """The paths of each eye's images, by (set, subject, eye)."""
    eyes = {}
    for entry in entries(name):
        eyes.setdefault((name, *entry.identity), []).append(entry.path)
    return eyes
