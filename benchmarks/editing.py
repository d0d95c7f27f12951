"""Edits of real images across the stated ranges: are targets met, is the rest left alone, does the eye still match?

python benchmarks/editing.py [--edits 360]
"""

import argparse
import resource
import time
from collections import defaultdict
from itertools import cycle

import cv2
import numpy as np
from common import ALL_SETS, captures

import limbal
from limbal.editing.attributes import reach

KINDS = [["pupil_ratio"], ["pupil_radius"], ["iris_radius"], ["sharpness"], ["eyelid_opening"]]
KINDS.append(["pupil_ratio", "sharpness"])
CHECKS = "met", "still match", "far pixels kept", "grain within 2 times", "carried pupil's IoU over 0.9"


def grain(image, where):
    return np.abs(image - cv2.blur(image.astype(float), (5, 5)))[where].mean() + 0.1


def pupil_checks(image, start, result):
    y, x = np.indices(image.shape)
    far = np.hypot(x - start.iris_x, y - start.iris_y) > 1.35 * start.iris_radius
    carried, afresh = result.classes == 3, limbal.segment(result.examination).classes == 3
    checks = {
        "far pixels kept": (image == result.image)[far].all(),
        "carried pupil's IoU over 0.9": (carried & afresh).sum() / (carried | afresh).sum() > 0.9,
    }
    was = limbal.segment(image).classes == 3
    old, new = (  # away from glints and from each image's own margin
        where & (cv2.dilate(each, np.ones((9, 9))) < np.median(image[was]) + 20)
        for each, where in ((image, was), (result.image, carried & ~was))
    )
    if min(old.sum(), new.sum()) > 50:
        checks["grain within 2 times"] = 0.5 < grain(result.image, new) / grain(image, old) < 2
    return checks


def matches(image, other):
    try:
        return limbal.compare(image, other).match
    except limbal.NoIrisError:
        return False


def edit_one(rng, image, other, names):
    start = limbal.measure(image)
    targets = {name: rng.uniform(*reach(start)[name]) for name in names}
    began = time.perf_counter()
    try:
        result = limbal.edit(image, **targets, explain=False)
    except limbal.LimbalError as error:
        print(f"  refused: {error}")
        return {"met": False}
    seconds, end = time.perf_counter() - began, limbal.measure(result.image)
    row = {
        "met": all(abs(getattr(end, name) - value) < 1 for name, value in targets.items()),
        "seconds": seconds,
        "steps": result.steps,
        "drift": result.identity_distance,
    }
    if matches(image, other):
        row["still match"] = matches(result.image, other)
    if all(name.startswith("pupil") for name in names):
        row |= pupil_checks(image, start, result)
    return row


def summarise(label, rows):
    def column(key):
        return [row[key] for row in rows if key in row]

    counts = ", ".join(f"{key} {sum(column(key))}/{len(column(key))}" for key in CHECKS if column(key))
    medians = ", ".join(f"{key} {np.median(column(key)):.3g}" for key in ("seconds", "steps", "drift"))
    print(f"{label:24} {counts}; median {medians}; mean seconds {np.mean(column('seconds')):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=360)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, groups = np.random.default_rng(options.seed), defaultdict(list)
    for name in ALL_SETS:
        eyes = [paths for paths in captures(name).values() if len(paths) > 1]
        for _, names in zip(range(options.edits // len(ALL_SETS)), cycle(KINDS)):
            pair = rng.choice(eyes[rng.integers(len(eyes))], 2, replace=False)
            try:
                row = edit_one(rng, *map(limbal.read_image, pair), names)
            except limbal.NoIrisError as error:
                print(f"  left out: {error}")
                continue
            for label in (" + ".join(names), name, "all"):
                groups[label].append(row)
    for label in [*map(" + ".join, KINDS), *ALL_SETS, "all"]:
        summarise(label, groups[label])
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
