"""Limbal beside open-iris on the real sets' lists, through `evaluate` or through `sweep`.

Usage: python benchmarks/peers.py [--sets NAME...] [--behind Limbal|RITnet] [--sweep] [--count N] [-o DIR]

open_iris_adapter.py says what feeds open-iris. The reports show real eyes, so they are kept only with -o.
"""

import argparse
import tempfile
from pathlib import Path

from common import ALL_SETS, DATA, SETS

from limbal.evaluation import summary
from limbal.evaluation.external.matcher import ImageMatcher
from limbal.evaluation.job import evaluate_into
from limbal.evaluation.sweep import summary as sweep_summary
from limbal.evaluation.sweep.job import sweep
from limbal.jobs.parallel import Runner
from limbal.recognition.recogniser import Recogniser

ADAPTER = Path(__file__).with_name("open_iris_adapter.py")


def print_table(rows):
    header, *rows = rows
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)


def compare(data, folder, matchers, runner):
    evaluation = evaluate_into(folder, data, matchers=matchers, runner=runner)
    print_table(summary.differences_table(*evaluation.systems))


def compare_swept(data, folder, matchers, runner, count):
    result = sweep(data, folder, matchers=matchers, runner=runner, count=count)
    print(sweep_summary.headline(result), *sweep_summary.notes(result), "", sep="\n")
    print_table(sweep_summary.breaks_table(result))
    for index, grid in enumerate(result.grids):
        rows = [[f"FNMR by {sweep_summary.title(grid)}", *(f"{value:g}" for value in grid.values)]]
        for one in result.matchers:
            rates = [point.fnmr for point in one.series[index].points]
            rows.append([one.matcher, *("–" if rate is None else summary.percent(rate) for rate in rates)])
        print_table([*rows, ["Probes", *(str(point.probes) for point in result.matchers[0].series[index].points)]])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", choices=ALL_SETS, default=SETS)
    parser.add_argument("--behind", choices=("Limbal", "RITnet"), default="Limbal", help="whose segmenter feeds it")
    parser.add_argument("--sweep", action="store_true")
    parser.add_argument("--count", type=int, default=40, help="of a sweep's probes")
    parser.add_argument("--workers", type=int)
    parser.add_argument("-o", "--output", type=Path)
    options = parser.parse_args()
    peer = ImageMatcher(f"{ADAPTER}:Behind{options.behind}", name=f"open-iris behind {options.behind}")
    matchers, runner = [Recogniser(), peer], Runner(options.workers)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sets:
            print(f"## {name}\n")
            data, folder = DATA / f"{name}-peers.csv", Path(options.output or scratch, name + "-sweep" * options.sweep)
            if options.sweep:
                compare_swept(data, folder, matchers, runner, options.count)
            else:
                compare(data, folder, matchers, runner)


if __name__ == "__main__":
    main()
