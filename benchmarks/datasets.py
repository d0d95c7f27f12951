"""Speed and memory of `augment` and `generate` at 640×480.

python benchmarks/datasets.py [--images 800] [--memory 1000 10000] [--only augment] [--vary NAME=VALUES ...]

The sources are Lamp's images, or generated ones with --synthetic. The API's times leave out the imports, and a
command's leave out nothing. Memory is the peak of the command with one worker. Set --memory with no sizes to skip it.
"""

import argparse
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from common import entries

from limbal import datasets
from limbal.io.manifests import read_dataset
from limbal.jobs.parallel import Runner

PER_IMAGE, SAMPLES = 8, 10
# A process inherits its parent's peak memory, so a small one starts the command.
WATCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""


def linked(paths, count, folder):
    """A data set of `count` sources, which repeats images if there are too few."""
    for number, path in enumerate(islice(cycle(paths), count)):
        (folder / str(number) / "L").mkdir(parents=True)
        (folder / str(number) / "L" / path.name).symlink_to(path)
    return folder


def by_api(job, images, workers, paths, vary, folder):
    """The images made, and the seconds, CPU-seconds of this process and peak bytes, where they are known."""
    data = linked(paths, images // PER_IMAGE, folder / "data") if job == "augment" else None
    began, used = time.perf_counter(), time.process_time()
    if data:
        spreads = dict(text.split("=") for text in vary)
        made = datasets.augment(data, folder / "out", per_image=PER_IMAGE, vary=spreads, runner=Runner(workers))
    else:
        made = datasets.generate(folder / "out", identities=images // SAMPLES, samples=SAMPLES, runner=Runner(workers))
    return made.images, time.perf_counter() - began, time.process_time() - used, None


def by_command(job, images, workers, paths, vary, folder):
    if job == "augment":
        data = linked(paths, images // PER_IMAGE, folder / "data")
        options = data, "--per-image", PER_IMAGE, *(f"--vary={text}" for text in vary)
    else:
        options = "--identities", images // SAMPLES, "--samples", SAMPLES
    command = sys.executable, "-m", "limbal", job, "-o", folder / "out", "--workers", workers, *options
    began = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", WATCHER, *map(str, command)])
    seconds, (cpu, peak) = time.perf_counter() - began, map(float, printed.split())
    return len(read_dataset(folder / "out")), seconds, cpu, peak * (1 if sys.platform == "darwin" else 1024)


def run(way, job, images, workers, paths, vary):
    with TemporaryDirectory() as folder:
        made, seconds, cpu, peak = way(job, images, workers, paths, vary, Path(folder))
    text = f"{job} {way.__name__.replace('_', ' ')}, {workers} worker(s): {made} of {images} images"
    text += f", {made / seconds:.1f} a second"
    if workers == 1:
        text += f", {1000 * cpu / made:.0f} CPU-ms each" + (f", peak {peak / 1e6:.0f} MB" if peak else "")
    print(text, flush=True)
    return made / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=800, help="to make in each timed run; a multiple of 40")
    parser.add_argument("--memory", type=int, nargs="*", default=[1000, 10_000], help="the sizes, in images")
    parser.add_argument("--only", choices=["augment", "generate"])
    parser.add_argument("--vary", nargs="+", default=[])
    parser.add_argument("--synthetic", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        warm_up = datasets.generate(folder, identities=20 if options.synthetic else 2, samples=1, seed=1)
        sources = read_dataset(warm_up.manifest) if options.synthetic else entries("lamp")[::7]
        paths = [entry.path for entry in sources]
        for job in [options.only] if options.only else ["augment", "generate"]:
            for way in (by_api, by_command):
                one, two = (run(way, job, options.images, workers, paths, options.vary) for workers in (1, 2))
                print(f"  two workers give {two / one:.2f} times one")
            for images in options.memory:
                run(by_command, job, images, 1, paths, options.vary)


if __name__ == "__main__":
    main()
