"""`evaluate --scores` on simulated scores: its time and memory, or how often its intervals hold the truth.

Usage: python benchmarks/simulated_scores.py scale [--images N]
       python benchmarks/simulated_scores.py coverage [--subjects N] [--trials N] [--resamples N]

Distances are Gaussian. Part of each is its subjects' own, so pairs that share a subject are not independent.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.special import ndtr, ndtri

CAPTURES = 5  # of each subject
MATED, NON_MATED = (0.36, 0.03, 0.04), (0.47, 0.007, 0.0173)  # the mean, and the deviations of a subject and of a pair
WORSE = 0.01  # the second system's mated mean, less the first's
THRESHOLD = 0.42


def simulated(random, subjects):
    """The images of all pairs, whether each is mated, and two systems' distances. Their subjects' parts are shared."""
    probes, references = np.triu_indices(subjects * CAPTURES, 1)
    first, second = probes // CAPTURES, references // CAPTURES
    own, shared = random.normal(0, MATED[1], subjects), random.normal(0, NON_MATED[1], subjects)
    mated = first == second
    means = np.where(mated, MATED[0] + own[first], NON_MATED[0] + shared[first] + shared[second])
    spread = np.where(mated, MATED[2], NON_MATED[2])
    return probes, references, mated, [random.normal(means + mated * shift, spread) for shift in (0, WORSE)]


def truth(shift):
    mated, non_mated = np.hypot(*MATED[1:]), np.hypot(2**0.5 * NON_MATED[1], NON_MATED[2])
    gap = NON_MATED[0] - MATED[0] - shift
    return {
        "eer": ndtr(-gap / (mated + non_mated)),
        "eer_threshold": NON_MATED[0] - non_mated * gap / (mated + non_mated),
        "auc": ndtr(gap / np.hypot(mated, non_mated)),
        "d_prime": 2**0.5 * gap / np.hypot(mated, non_mated),
        "fnmr_at_fmr_1e_3": ndtr(-(gap + non_mated * ndtri(1e-3)) / mated),
        "fmr": ndtr((THRESHOLD - NON_MATED[0]) / non_mated),
        "fnmr": ndtr((MATED[0] + shift - THRESHOLD) / mated),
    }


def coverage(subjects, trials, resamples):
    from limbal.evaluation import bootstrap
    from limbal.evaluation.results import results_of
    from limbal.evaluation.samples import Sample
    from limbal.evaluation.scores import Scores, System, pairs_of
    from limbal.io.manifests import Entry

    bootstrap.RESAMPLES = resamples
    samples = [Sample(Entry(Path(str(n)), str(n), str(n // CAPTURES), "")) for n in range(subjects * CAPTURES)]
    random, found, system = np.random.default_rng(0), defaultdict(list), System("", threshold=THRESHOLD)
    for _ in range(trials):
        *columns, distances = simulated(random, subjects)
        pairs = [pairs_of(*columns) for _ in distances]
        pairs[0]["distance"], pairs[1]["distance"] = distances
        first, second = results_of([Scores.of(system, "score file", samples, each) for each in pairs])
        for name, interval in first.intervals.items():
            found[name].append((getattr(first.metrics, name), interval))
        for name in ("eer", "fnmr_at_fmr_1e_3"):
            found[f"difference in {name}"].append((None, second.differences[name].interval))
    known = truth(0) | {f"difference in {name}": truth(WORSE)[name] - value for name, value in truth(0).items()}
    print(f"{subjects} subjects, {trials} trials. The truth of rank-1 and of FNIR is their mean over the trials.")
    for name, results in found.items():
        if all(interval for _, interval in results) and name != "fnmr_at_fmr_1e_4":
            true = known[name] if name in known else np.mean([value for value, _ in results])
            print(f"{name}: {np.mean([low <= true <= high for _, (low, high) in results]):.1%}")


def scale(images):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "simulated.csv")
        subprocess.run([sys.executable, __file__, "write", "--images", str(images), "--to", table], check=True)
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "limbal", "evaluate", "--scores", table, "-o", folder])
        usage = os.wait4(process.pid, 0)[2]
        print(
            f"{table.stat().st_size / 1e6:.0f} MB of scores: {time.perf_counter() - start:.0f} s, "
            f"{usage.ru_utime + usage.ru_stime:.0f} CPU-seconds, "
            f"{usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB at most"
        )


def write(images, path):
    """In a process of its own, since a child starts with its parent's peak memory."""
    probes, references, mated, (distances, _) = simulated(np.random.default_rng(0), images // CAPTURES)
    names = [f"{n // CAPTURES:04}/L/{n % CAPTURES}.png" for n in range(images)]
    with path.open("w") as table:
        table.write("probe,reference,mated,distance\n")
        for rows in np.array_split(np.arange(len(probes)), 100):
            cells = zip(*(column[rows].tolist() for column in (probes, references, mated, distances)), strict=True)
            table.writelines(
                f"{names[one]},{names[other]},{kind:d},{value:.12f}\n" for one, other, kind, value in cells
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("scale", "coverage", "write"))
    parser.add_argument("--images", type=int, default=4475, help="which make ten million pairs")
    parser.add_argument("--subjects", type=int, default=40)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--resamples", type=int, default=250, help="fewer than a report's, to save time")
    parser.add_argument("--to", type=Path, help="the file to write")
    options = parser.parse_args()
    if options.what == "coverage":
        coverage(options.subjects, options.trials, options.resamples)
    elif options.what == "scale":
        scale(options.images)
    else:
        write(options.images, options.to)


if __name__ == "__main__":
    main()
