"""Time and peak memory of every feature, through the API and the command line, as Markdown tables.

python benchmarks/speed.py [--only NAME...] [--widths 320 640 2560] [--files 10 1000 10000] [--open-iris PYTHON]

Each figure comes from a process of its own. A cold call is the first, with its imports, and a warm one is the median of
the next few. A cold command has nothing compiled, as after an install. Memory is the peak of the largest process.
The inputs are newly generated eyes, resized. A set repeats a hundred of them, so its error rates mean nothing.
Without --files, only enroll and evaluate go up to 10,000, and the run takes about ten minutes on two cores.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp

from PIL import Image  # and not PyTorch, since a child starts with its parent's peak memory

SEED = 8642  # used nowhere else
SAMPLES, PER_IMAGE = 10, 5
FILES = 10, 1000, 10_000
MOST_FOR_ONE_WORKER = 1000
LIMBAL = sys.executable, "-m", "limbal"


@dataclass(frozen=True)
class Feature:
    command: str  # the arguments of `limbal`
    call: str = ""  # the same in Python
    target: str = ""
    most: int = 1000  # files, by default

    @property
    def name(self):
        return self.command.split()[0]

    @property
    def is_job(self):
        return "{workers}" in self.command


FEATURES = {
    "--help": Feature("--help", target="0.3 s"),
    "measure": Feature("measure {image}", "measure(read_image({image!r}))"),
    "template": Feature("template {image} -o out", "template(read_image({image!r}))"),
    "compare": Feature("compare {image} {other}", "compare(read_image({image!r}), read_image({other!r}))"),
    "edit, pupil": Feature(
        "edit {image} --pupil-ratio 55 -o out.png", "edit(read_image({image!r}), pupil_ratio=55)", "warm call 0.3 s"
    ),
    "edit, eyelids": Feature(
        "edit {usual} --eyelid-opening {opening} -o out.png",
        "edit(read_image({usual!r}), eyelid_opening={opening})",
        "warm call 0.3 s",
    ),
    "edit, StyleGAN": Feature(
        "edit --seed 1 --decoder stylegan --no-gate --pupil-ratio 50 -o out.png",
        "edit(limbal.StyleGANDecoder(None, 1), gate=False, pupil_ratio=50)",
    ),
    "frontalize": Feature("frontalize {turned} -o out.png", "frontalize(read_image({turned!r}))"),
    "invert": Feature("invert {usual} -o out", "invert(read_image({usual!r}))"),
    "demo": Feature("demo", target="20 s"),
    "measure, a folder": Feature(
        "measure {folder} --workers {workers}",
        "Runner({workers}).each(lambda path: limbal.measure(read_image(path)), list(Path({folder!r}).glob('*.jpg')))",
    ),
    "enroll": Feature(
        "enroll out {data} --workers {workers}",
        "Gallery('out', create=True).enroll_files(read_dataset(Path({data!r})), limbal.Runner({workers}))",
        most=10_000,
    ),
    "identify": Feature(
        "identify {gallery} {folder} --workers {workers}",
        "Runner({workers}).each(lambda path: limbal.Gallery({gallery!r}).identify(read_image(path), threads=1),"
        " list(Path({folder!r}).glob('*.jpg')))",
    ),
    "evaluate": Feature(
        "evaluate {data} -o out --workers {workers}",
        "evaluate({data!r}, runner=limbal.Runner({workers}))",
        "20,000 in 4 GB",
        most=10_000,
    ),
    "augment": Feature(
        f"augment {{sources}} -o out --per-image {PER_IMAGE} --workers {{workers}}",
        f"augment({{sources!r}}, 'out', per_image={PER_IMAGE}, runner=limbal.Runner({{workers}}))",
        "10 a second, 1.7 times one worker, flat memory",
    ),
    "generate": Feature(
        f"generate -o out --identities {{identities}} --seed {SEED} --workers {{workers}}",
        f"generate('out', identities={{identities}}, seed={SEED}, runner=limbal.Runner({{workers}}))",
        "20 a second, 1.7 times one worker, flat memory",
    ),
}

# Prints the seconds of a cold call and of a warm one. Each runs in an empty folder.
CALLER = """
import os, statistics, sys, tempfile, time, types
from pathlib import Path
home, seconds, start = os.getcwd(), [], time.perf_counter()
import limbal
from limbal.io.images import read_image
from limbal.io.manifests import read_dataset
while len(seconds) < {least} or len(seconds) < {most} and sum(seconds[1:]) < 0.5:
    os.chdir(tempfile.mkdtemp(dir=home))
    if isinstance(result := limbal.{call}, types.GeneratorType):
        list(result)
    seconds.append(time.perf_counter() - start)
    start = time.perf_counter()
print(seconds[0], statistics.median(seconds[1:] or seconds))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu: float
    megabytes: float
    printed: str


class Bench:
    """Makes the inputs in a folder, and runs processes there. `manifest` lists images to use in place of new ones."""

    def __init__(self, folder, manifest=None):
        self.folder, self.compiled = folder, folder / "compiled"
        self.run(*LIMBAL, "generate", "-o", folder / "turned", "--identities=1", "--samples=1", "--gaze=45")
        if not manifest:
            self.run(*LIMBAL, "generate", "-o", folder / "eyes", "--identities=10", "--seed", SEED + 1)
            manifest = folder / "eyes/manifest.csv"
        with manifest.open() as lines:
            self.paths = [manifest.resolve().parent / row["path"] for row in csv.DictReader(lines)][:100]
        self.gallery = folder / "gallery"
        self.run(*LIMBAL, "enroll", self.gallery, self.files(100) / "manifest.csv")
        self.measured = json.loads(self.run(*LIMBAL, "measure", "--json", self.picture(self.paths[0], 640)).printed)

    def run(self, *command, cold=False):
        """Run a process in an empty folder. A job that lists some inputs as failed still counts."""
        with TemporaryDirectory(dir=self.folder) as place, TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
            environment = os.environ | {"NUMBA_CACHE_DIR": mkdtemp(dir=place) if cold else str(self.compiled)}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
            start = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), cwd=place, env=environment, stdout=out, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
            out.seek(0), errors.seek(0)
            printed, complaints = out.read(), errors.read().splitlines()
        if process.returncode and (not printed or "Traceback (most recent call last):" in complaints):
            raise ChildProcessError(complaints[-1] if complaints else f"exit status {process.returncode}")
        if process.returncode:
            print(f"{command[3]}: {len(complaints)} lines of errors, such as {complaints[-1]}", file=sys.stderr)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Run(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6, printed)

    def command(self, feature, inputs, cold=False):
        return self.run(*LIMBAL, *(word.format(**inputs) for word in feature.command.split()), cold=cold)

    def call(self, feature, inputs, warm=True):
        script = CALLER.format(call=feature.call.format(**inputs), least=1 + warm, most=1 + 10 * warm)
        return self.run(sys.executable, "-c", script)

    def picture(self, source, width):
        path = self.folder / f"{width}-{source.parent.name}-{source.stem}.png"
        if not path.exists():
            Image.open(source).resize((width, width * 3 // 4), Image.Resampling.LANCZOS).save(path, compress_level=1)
        return str(path)

    def files(self, count):
        """A folder of JPEG files with a manifest. Bytes after the end of each make it differ from its repeats."""
        folder = self.folder / f"{count}-files"
        if not folder.exists():
            folder.mkdir()
            for number, source in zip(range(count), cycle(self.paths)):
                if number < len(self.paths):
                    Image.open(source).save(folder / f"{number}.jpg", quality=92)
                picture = (folder / f"{number % len(self.paths)}.jpg").read_bytes()
                (folder / f"{number}.jpg").write_bytes(picture + b"%d" % number)
            rows = (f"{number}.jpg,{number // min(SAMPLES, count // 2 or 1)},L\n" for number in range(count))
            (folder / "manifest.csv").write_text("path,subject,eye\n" + "".join(rows))
        return folder

    def image_inputs(self, width):
        sources = {"image": self.paths[0], "other": self.paths[1], "turned": next(self.folder.glob("turned/i*/*/*"))}
        inputs = {name: self.picture(source, width) for name, source in sources.items()}
        opening = round(0.75 * self.measured["eyelid_opening"])
        return inputs | {"usual": self.picture(self.paths[0], 640), "opening": opening}

    def job_inputs(self, count, workers):
        """For a job that reads or writes `count` images."""
        folder, sources = self.files(count), self.files(count // PER_IMAGE) / "manifest.csv"
        paths = {"folder": folder, "data": folder / "manifest.csv", "sources": sources, "gallery": self.gallery}
        return {name: str(path) for name, path in paths.items()} | {"identities": count // SAMPLES, "workers": workers}


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def table(title, *headings):
    print(f"\n### {title}\n")
    row(*headings)
    print("|---" * len(headings) + "|")


def single_uses(bench, features, widths):
    """Each feature on one image of each size, or on a few files, beside the import of PyTorch."""
    torch = min((bench.run(sys.executable, "-c", "import torch") for _ in range(3)), key=lambda run: run.seconds)
    times = "Cold call, s", "Warm call, s", "Cold command, s", "Warm command, s", "Times `import torch`"
    table("One use", "Feature", "Input", *times, "Peak MB", "Target")
    row('`python -c "import torch"`', "", "", "", "", f"{torch.seconds:.2f}", "1.0", f"{torch.megabytes:.0f}", "")
    for label, feature in features.items():
        if feature.is_job:
            cases = {f"{FILES[0]} files": bench.job_inputs(FILES[0], 1)}
        else:
            is_sized = "{image}" in feature.command or "{turned}" in feature.command
            cases = {
                f"{width}×{width * 3 // 4}": bench.image_inputs(width) for width in (widths if is_sized else [640])
            }
        for size, inputs in cases.items():
            try:
                calls = bench.call(feature, inputs).printed.split() if feature.call else []
                cold, warm = bench.command(feature, inputs, cold=True), bench.command(feature, inputs)
            except ChildProcessError as error:
                row(label, size, f"failed: {error}", *[""] * 6)
                continue
            cells = [f"{float(seconds):.3f}" for seconds in calls] or ["", ""]
            cells += f"{cold.seconds:.2f}", f"{warm.seconds:.2f}", f"{warm.seconds / torch.seconds:.1f}"
            target = feature.target if size == "640×480" else ""
            row(label, size * (label != "--help"), *cells, f"{warm.megabytes:.0f}", target)


def whole_jobs(bench, features, counts, capped, workers, through_api):
    """Each job at each size, from start to exit. Growth is against the size before."""
    run = (lambda feature, inputs: bench.call(feature, inputs, warm=False)) if through_api else bench.command
    title = f"Jobs through the {'API' if through_api else 'command line'}, with {workers} workers"
    speeds = "Seconds", "Images a second", "Times one worker", "CPU-ms an image, one worker"
    table(title, "Job", "Images", *speeds, "Peak MB", "Growth of job, time, memory", "Target")
    for label, feature in features.items():
        before = None
        for count in (count for count in counts if feature.is_job and not (capped and count > feature.most)):
            shared, against_one, growth = run(feature, bench.job_inputs(count, workers)), ("", ""), ""
            if FILES[0] < count <= MOST_FOR_ONE_WORKER:
                alone = run(feature, bench.job_inputs(count, 1))
                against_one = f"{alone.seconds / shared.seconds:.2f}", f"{1000 * alone.cpu / count:.1f}"
            now = count, shared.seconds, shared.megabytes
            if before:
                growth = ", ".join(f"{new / old:.3g}×" for new, old in zip(now, before, strict=True))
            speed = f"{shared.seconds:.1f}", f"{count / shared.seconds:.1f}", *against_one
            row(label, f"{count:,}", *speed, f"{shared.megabytes:.0f}", growth, feature.target * (not before))
            before = now


def beside_open_iris(bench, python):
    """See peer_speed.py, which needs the real sets."""
    script = Path(__file__).resolve().with_name("peer_speed.py")
    printed = bench.run(sys.executable, script, python.absolute(), "--images=20", "--runs=2").printed
    templates = "Template, ms", "open-iris without its network", "Times (target 20)"
    table("Beside open-iris, on one thread", "Set", *templates, "Comparisons/s", "open-iris", "Times (target 2,500)")
    for record in map(json.loads, printed.splitlines()):
        times, rates = record["template_ms"].values(), record["comparisons_per_s"].values()
        row(record["set"], *(f"{value:.1f}" for value in times), *(f"{value:,.0f}" for value in rates))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=sorted({each.name.lstrip("-") for each in FEATURES.values()}))
    parser.add_argument("--tables", nargs="+", choices=["single", "jobs"], default=["single", "jobs"])
    parser.add_argument("--widths", type=int, nargs="+", default=[320, 640, 2560], help="of 4:3 images")
    parser.add_argument("--files", type=int, nargs="+", help="the sizes of jobs, rising, in multiples of 10")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--api", action="store_true", help="run the jobs through the API")
    parser.add_argument("--manifest", type=Path, help="take the inputs from its first hundred images")
    parser.add_argument("--open-iris", type=Path, metavar="PYTHON", help="of an environment that has open-iris")
    options = parser.parse_args()
    counts, only = list(options.files or FILES), options.only
    features = {label: each for label, each in FEATURES.items() if not only or each.name.lstrip("-") in only}
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.manifest)
        if "single" in options.tables:
            single_uses(bench, features, options.widths)
        if "jobs" in options.tables:
            whole_jobs(bench, features, counts, not options.files, options.workers, options.api)
        if options.open_iris:
            beside_open_iris(bench, options.open_iris)


if __name__ == "__main__":
    main()
