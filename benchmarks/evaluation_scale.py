"""Time and peak memory of scoring and reporting all pairs of N simulated templates.

Usage: python benchmarks/evaluation_scale.py [N] [--workers N]

The templates are random iris codes, with bits flipped between the captures of an eye. No image is segmented, and the
error rates mean nothing.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from limbal.evaluation.protocol import evaluate_samples
from limbal.evaluation.report import write_report
from limbal.evaluation.samples import Sample
from limbal.io.manifests import Entry
from limbal.recognition.matchers import default_matcher

CAPTURES = 10  # of each eye


def simulated(count, folder):
    random, bits = np.random.default_rng(0), default_matcher().shape[1] * 64
    for index in range(count):
        subject, eye = divmod(index // CAPTURES, 2)
        if index % CAPTURES == 0:
            iris = random.random(bits) < 0.5
        code, mask = iris ^ (random.random(bits) < random.uniform(0.05, 0.3)), random.random(bits) < 0.75
        key = f"{subject:05}/{'LR'[eye]}/{index % CAPTURES}.png"
        yield Sample(
            Entry(folder / key, key, f"{subject:05}", "LR"[eye]),
            np.packbits([code, mask], axis=1).view(default_matcher().dtype),
            pupil_ratio=random.uniform(25, 60),
            estimated_gaze=random.normal(0, 15),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", metavar="N", nargs="?", type=int, default=20_000)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        samples, matcher = list(simulated(options.count, Path(folder))), default_matcher()
        matcher.distances(samples[0].features, samples[0].features[None])  # Compile before the clock starts.
        start = time.perf_counter()
        evaluation = evaluate_samples(samples, None, matcher, options.workers)
        scored = time.perf_counter()
        write_report(evaluation, folder)
        written = time.perf_counter()
    pairs = evaluation.curve.mated_pairs + evaluation.curve.non_mated_pairs
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{options.count:,} simulated templates, {pairs:,} pairs, {len(evaluation.scores.pairs):,} rows in scores.csv"
    )
    print(f"Scoring, intervals and breakdowns: {scored - start:.1f} s ({pairs / (scored - start):,.0f} pairs a second)")
    print(f"Writing the report: {written - scored:.1f} s")
    print(f"Peak memory of the process: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
