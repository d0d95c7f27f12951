"""How making templates gains from more processes: python benchmarks/jobs.py [--images N] [--workers 1 2]

The images are the real sets', repeated if need be. Times include starting the workers, but not this process.
"""

import argparse
import itertools
import time

from common import SETS, entries

from limbal.jobs.parallel import Runner
from limbal.recognition.recogniser import Recogniser


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=3000)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    real = [entry.path for name in SETS for entry in entries(name)]
    paths, recogniser = list(itertools.islice(itertools.cycle(real), options.images)), Recogniser()
    recogniser.template_of_file(paths[0])
    print("| Workers | Images a second | Times the first row |\n|---|---|---|")
    rates = []
    for workers in options.workers:
        start = time.perf_counter()
        done = sum(1 for _ in Runner(workers, device=options.device).each(recogniser.template_of_file, paths))
        rates.append(done / (time.perf_counter() - start))
        print(f"| {workers} | {rates[-1]:.1f} | {rates[-1] / rates[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
