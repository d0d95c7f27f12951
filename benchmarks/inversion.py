"""Real images inverted into the shipped generator in each way, edited by 10 units of pupil ratio, and matched.

python benchmarks/inversion.py [--images 10]
"""

import argparse
import time
from functools import partial
from typing import get_args

import numpy as np
from common import SETS, captures

import limbal
from limbal.editing.inversion.inverter import Method
from limbal.jobs.parallel import Runner


def attempt(method, paths):
    """Seconds to invert; whether the edit was met; whether the inversion, and the edit, match another capture."""
    image, other = map(limbal.read_image, paths)
    began = time.perf_counter()
    inversion = limbal.invert(image, method=method)
    seconds = time.perf_counter() - began
    try:
        editor = limbal.Editor(inversion.latent)
        before = limbal.compare(editor.template, other)
        ratio = editor.measured.pupil_ratio
        edited = editor.edit(pupil_ratio=ratio + (10 if ratio < 45 else -10), explain=False)
    except limbal.LimbalError:
        return seconds, False, False, False, np.nan
    after = limbal.compare(edited.image, other)
    return seconds, True, before.match, after.match, after.distance


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10, help="of each set, each of another eye")
    parser.add_argument("--methods", nargs="+", default=get_args(Method))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, pairs = np.random.default_rng(options.seed), []
    for name in SETS:
        eyes = [paths for paths in captures(name).values() if len(paths) > 1]
        pairs += [
            rng.choice(eyes[eye], 2, replace=False) for eye in rng.choice(len(eyes), options.images, replace=False)
        ]
    for method in options.methods:
        rows = np.array(list(Runner().each(partial(attempt, method), pairs, cost=3)))
        met, before, after = rows[:, 1:4].sum(0).astype(int)
        print(
            f"{method}: {np.median(rows[:, 0]):.2f} s an image; of {len(rows)}, {met} edits met, of which {before} "
            f"matched before the edit and {after} after it, at a mean distance of {np.nanmean(rows[:, 4]):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
