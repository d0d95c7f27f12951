"""Error rates on the real sets, with failures counted as errors.

Usage: python benchmarks/recognition.py [--matcher gabor|learned|FILE] [--only peers|whole] [--sets NAME...]
"""

import argparse

from common import SETS, entries

from limbal.evaluation.metrics import Curve
from limbal.evaluation.samples import enrol
from limbal.evaluation.scoring import score
from limbal.jobs.parallel import Runner
from limbal.recognition.matchers import matcher_named
from limbal.recognition.recogniser import Recogniser

LISTS = {"peers": "-peers", "whole": ""}


def print_row(name, curve, samples, threshold):
    strict, default = curve.at_fmr(1e-3), curve.at(threshold)
    cells = (
        name,
        f"{len(samples):,}",
        sum(sample.features is None for sample in samples),
        f"{100 * curve.eer:.2f}",
        f"{100 * strict.fnmr:.2f} ({strict.false_non_matches:,} of {curve.mated_pairs:,})"
        if strict
        else "too few pairs",
        f"{default.fmr:.1e} ({default.false_matches:,} of {curve.non_mated_pairs:,})",
        f"{100 * default.fnmr:.2f}",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--matcher", default="gabor")
    parser.add_argument("--only", choices=LISTS)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    recogniser = Recogniser(matcher_named(options.matcher))
    threshold = recogniser.matcher.threshold()

    print(
        f"{recogniser.matcher.settings}, default threshold {threshold:.4g}. Pooled rows add up the sets' own pairs.\n"
    )
    print("| Set | Images | Failures | EER % | FNMR % at FMR 1e-3 | FMR at the default | FNMR % at the default |")
    print("|---" * 7 + "|")
    for kind in [options.only] if options.only else LISTS:
        curves, pooled = [], []
        for name in (name + LISTS[kind] for name in options.sets):
            samples = enrol(entries(name), recogniser, Runner(options.workers))
            curves.append(score(samples, None, recogniser.matcher, options.workers).curve)
            pooled += samples
            print_row(name, curves[-1], samples, threshold)
        print_row(f"pooled, {kind}", Curve.pooled(curves), pooled, threshold)


if __name__ == "__main__":
    main()
