"""Edits of real images across the stated ranges: are targets met, is the rest held, does the eye still match?

python benchmarks/editing.py [--edits 360] [--sheets DIR]
"""

import argparse
import resource
import time
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from common import SETS, captures, entries

import limbal
from limbal.editing.attributes import held
from limbal.evaluation.traversal.plan import reach
from limbal.recognition.matchers import likeliest

KINDS = [["pupil_ratio"], ["pupil_radius"], ["iris_radius"], ["sharpness"], ["eyelid_opening"]]
KINDS.append(["pupil_ratio", "sharpness"])


def draw_targets(rng, start, names):
    ranges = reach(start) | {
        "eyelid_opening": (0.6 * start.eyelid_opening, min(1.1 * start.eyelid_opening, 2 * start.iris_radius)),
    }
    return {name: rng.uniform(*ranges[name]) for name in names}


def threshold(name):
    """The distance at which one stranger in a thousand matches, on the set's peer list."""
    listed, matcher = entries(f"{name}-peers"), limbal.Recogniser().matcher
    codes = np.stack([likeliest(limbal.template(limbal.read_image(entry.path)).features, matcher) for entry in listed])
    eyes = np.array([str(entry.identity) for entry in listed])
    distances = [matcher.distances(code, codes[:i][eyes[:i] != eyes[i]])[0] for i, code in enumerate(codes)]
    return np.quantile(np.concatenate(distances), 1e-3)


def edit_one(rng, image, other, names, limit):
    start = limbal.measure(image)
    targets = draw_targets(rng, start, names)
    began = time.perf_counter()
    try:
        result = limbal.edit(image, **targets)
    except limbal.LimbalError as error:
        print(f"  refused: {error}")
        return {"met": False}, None
    seconds, end = time.perf_counter() - began, limbal.measure(result.image)
    row = {
        "met": all(abs(getattr(end, name) - value) < 1 for name, value in targets.items()),
        "held": all(abs(getattr(end, name) - getattr(start, name)) < 2 for name in held(names)),
        "gaze held": max(abs(end.gaze - start.gaze), abs(end.gaze_vertical - start.gaze_vertical)) < 2,
        "seconds": seconds,
        "steps": result.steps,
        "drift": result.identity_distance,
    }
    if limbal.compare(image, other).distance < limit:
        row["still match"] = limbal.compare(result.image, other).distance < limit
    return row, np.hstack(
        [cv2.resize(picture, (400, 400 * len(image) // image.shape[1])) for picture in (image, result.image)]
    )


def summarise(label, rows):
    def column(key):
        return [row[key] for row in rows if key in row]

    counts = ", ".join(
        f"{key} {sum(column(key))}/{len(column(key))}" for key in ("met", "held", "gaze held", "still match")
    )
    medians = ", ".join(f"{key} {np.median(column(key)):.3g}" for key in ("seconds", "steps", "drift"))
    print(f"{label:24} {counts}; median {medians}; mean seconds {np.mean(column('seconds')):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=360)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sheets", type=Path, help="a folder for contact sheets, which show real eyes")
    options = parser.parse_args()
    rng, groups = np.random.default_rng(options.seed), defaultdict(list)
    for name in SETS:
        eyes, limit, pictures = [paths for paths in captures(name).values() if len(paths) > 1], threshold(name), []
        for _, names in zip(range(options.edits // len(SETS)), cycle(KINDS)):
            pair = rng.choice(eyes[rng.integers(len(eyes))], 2, replace=False)
            row, picture = edit_one(rng, *map(limbal.read_image, pair), names, limit)
            for label in (" + ".join(names), name, "all"):
                groups[label].append(row)
            pictures += [] if picture is None else [picture]
        if options.sheets:
            sheet = np.vstack([np.hstack(pictures[i : i + 2]) for i in range(0, min(12, len(pictures) - 1), 2)])
            limbal.write_image(options.sheets / f"{name}.png", sheet, note="Edited by Limbal", force=True)
    for label in [*map(" + ".join, KINDS), *SETS, "all"]:
        summarise(label, groups[label])
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
