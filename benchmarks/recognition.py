"""Error rates on the real sets, with failures counted as errors.

Usage: python benchmarks/recognition.py [--matcher learned|gabor|FILE] [--unwrap NAME] [--sets NAME...]
"""

import argparse

from common import ALL_SETS, entries, held_out

from limbal.evaluation.samples import enrol
from limbal.evaluation.scoring import score
from limbal.jobs.parallel import Runner
from limbal.recognition.matchers import matcher_named
from limbal.recognition.recogniser import Recogniser
from limbal.recognition.unwrapping import unwrapper_named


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
    parser.add_argument("--matcher", default="learned")
    parser.add_argument("--unwrap", default="adaptive")
    parser.add_argument("--sets", nargs="+", choices=ALL_SETS, default=ALL_SETS)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    recogniser = Recogniser(matcher_named(options.matcher), unwrap=unwrapper_named(options.unwrap))
    threshold = recogniser.matcher.threshold()

    print(f"{recogniser.matcher.settings}, {options.unwrap}, default threshold {threshold:.4g}\n")
    print("| Set | Images | Failures | EER % | FNMR % at FMR 1e-3 | FMR at the default | FNMR % at the default |")
    print("|---" * 7 + "|")
    for name in options.sets:
        samples = enrol(entries(name), recogniser, Runner(options.workers))
        listed, unseen = {entry.path for entry in entries(f"{name}-peers")}, held_out(name)
        parts = {
            "list": [sample for sample in samples if sample.entry.path in listed],
            "tuning half": [sample for sample in samples if sample.entry.subject not in unseen],
            "held-out half": [sample for sample in samples if sample.entry.subject in unseen],
            "whole": samples,
        }
        for part, some in parts.items():
            print_row(f"{name}, {part}", score(some, None, recogniser.matcher, options.workers).curve, some, threshold)


if __name__ == "__main__":
    main()
