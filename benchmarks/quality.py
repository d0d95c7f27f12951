"""The quality score: fit its four costs, and see on the headset what it and bursts of three captures gain.

python benchmarks/quality.py [--fit]

The fit is to the tuning subjects: the headset's images as they are, and some of the other sets' spoiled.
"""

import argparse
from itertools import combinations

import numpy as np
from common import SETS, captures, held_out
from poor_images import SPOILS
from scipy.optimize import least_squares

import limbal
from limbal.analysis.utility import COSTS, defocus, faults
from limbal.recognition.bursts import score_of
from limbal.recognition.learned import NON_MATED

DRAWS = 4  # of each eye's images into bursts


def attempt(function, source):
    try:
        return None if source is None else function(source)
    except limbal.LimbalError:
        return None


def distance(first, second):
    return limbal.compare(first, second).distance if first and second else 0.5


def examples(headset):
    """Each image's faults, and its evidence against good captures of the same eye."""
    for (_, subject, _), eye in headset.items():
        for seen, template in eye if subject not in held_out("headset") else ():
            if template:
                yield seen, np.quantile([distance(template, other) for _, other in eye if other is not template], 0.25)
    rng = np.random.default_rng(0)
    for name in SETS:
        eyes = [paths for (_, subject, _), paths in captures(name).items() if subject not in held_out(name)]
        for first, *others in [paths for paths in eyes if len(paths) > 2][:14]:
            image, references = limbal.read_image(first), [limbal.template(path) for path in others[:2]]
            for spoiled in image, *(spoil(image, limbal.measure(image), rng) for spoil in SPOILS):
                if template := attempt(limbal.template, seen := attempt(limbal.examine, spoiled)):
                    yield seen, min(distance(template, reference) for reference in references)


def fit(headset):
    rows = [(1, *faults(seen.found, defocus(seen.image, seen.found)), gap) for seen, gap in examples(headset)]
    terms, evidence = np.array(rows)[:, :-1], (NON_MATED - np.array(rows)[:, -1]).clip(0)
    costs = least_squares(lambda costs: np.exp(-terms @ costs) - evidence, [1, *COSTS], loss="soft_l1", f_scale=0.03).x
    print(f"costs {costs[1:].round(3)}, shipped {COSTS}; a score of 100 is an evidence of {np.exp(-costs[0]):.2f}")


def dropping(eyes):
    """A refused image has the score 0."""
    scored = [[(score_of(seen) if template else 0, template) for seen, template in eye] for eye in eyes]
    pairs = [(min(a, b), distance(one, other)) for eye in scored for (a, one), (b, other) in combinations(eye, 2)]
    (worse, distances), tenth = np.transpose(pairs), np.quantile([score for eye in scored for score, _ in eye], 0.1)
    rejected = distances >= limbal.Recogniser().matcher.threshold()
    print(f"  the tenth under {tenth:.0f} has {rejected[worse <= tenth].sum() / rejected.sum():.0%} of false rejects")
    for low, high in (0, 15), (15, 30), (30, 50), (50, 101):
        band = (low <= worse) & (worse < high)
        print(f"  FNMR {rejected[band].mean():.1%} of {band.sum():,} pairs whose worse score is {low} to {high}")
    print(f"  one capture a side: FNMR {rejected.mean():.1%}")


def bursts(eyes):
    rng, threshold, mated, non_mated = np.random.default_rng(0), limbal.Recogniser().matcher.threshold(), [], []
    for _ in range(DRAWS):
        made = []
        for eye in eyes:
            threes = rng.permutation(len(eye))[: len(eye) // 3 * 3].reshape(-1, 3)
            made.append([attempt(limbal.template, [eye[i][0] for i in three if eye[i][0]]) for three in threes])
        mated += [distance(*pair) for eye in made for pair in combinations(eye, 2)]
        non_mated += [distance(a, b) for one, other in combinations(made, 2) for a in one[:4] for b in other[:4]]
    print(
        f"  three a side: FNMR {np.mean(np.array(mated) >= threshold):.1%} of {len(mated):,},"
        f" and {np.sum(np.array(non_mated) < threshold)} false matches in {len(non_mated):,}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    headset = {
        key: [(seen := attempt(limbal.examine, path), attempt(limbal.template, seen)) for path in paths]
        for key, paths in captures("headset").items()
    }
    if parser.parse_args().fit:
        return fit(headset)
    print("Held-out subjects:")
    eyes = [eye for (_, subject, _), eye in headset.items() if subject in held_out("headset")]
    dropping(eyes)
    return bursts(eyes)


if __name__ == "__main__":
    main()
