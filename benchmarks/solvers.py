"""The default solver against the paper's, on the same decoder, targets and tolerance.

python benchmarks/solvers.py [--images 2]
"""

import argparse
import time

import numpy as np
from common import SETS, entries
from editing import KINDS, draw_targets

import limbal
from limbal.recognition.learned import LearnedMatcher


def attempt(image, targets, solver, judge):
    """Seconds, steps, and the drift by the iris code and by the learned matcher; then the values that were reached."""
    began = time.perf_counter()
    try:
        result = limbal.edit(image, **targets, solver=solver, max_steps=400)
    except limbal.UnreachableError:
        return [np.nan] * 4, targets
    seconds = time.perf_counter() - began
    figures = seconds, result.steps, result.identity_distance, judge.compare(image, result.image).distance
    return figures, {name: getattr(result.measured, name) for name in targets}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=2, help="of each set, for each kind of edit")
    rng, judge, rows = np.random.default_rng(0), limbal.Recogniser(LearnedMatcher()), []
    limbal.edit(0, pupil_ratio=50)  # load everything before the clock starts
    for name in SETS:
        paths = [entry.path for entry in entries(name)]
        for names in KINDS * parser.parse_args().images:
            image = limbal.read_image(rng.choice(paths))
            targets = draw_targets(rng, limbal.measure(image), names)
            # Adam creeps up and stops at the edge of the tolerance, so it makes a smaller edit than was asked for.
            (default, _), (adam, reached) = (attempt(image, targets, one, judge) for one in ("gauss-newton", "adam"))
            rows.append([default, adam, attempt(image, reached, "gauss-newton", judge)[0]])
    results = np.array(rows)
    solved = np.isfinite(results[..., 0])
    both = results[solved.all(1)]
    for index, solver in enumerate(("gauss-newton", "adam", "gauss-newton, to where adam stopped")):
        seconds, steps, code, learned = both[:, index].mean(0)
        print(
            f"{solver}: solved {solved[:, index].sum()}/{len(results)}; where both did: {seconds:.2f} s, "
            f"{steps:.1f} steps, drift {code:.4f} by the code and {learned:.4f} by the learned matcher"
        )
    ratios = both[:, 1, 0] / both[:, 0, 0]
    print(f"sooner by {both[:, 1, 0].sum() / both[:, 0, 0].sum():.1f} times in all; median {np.median(ratios):.1f}")


if __name__ == "__main__":
    main()
