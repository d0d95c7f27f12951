"""A template and an edit beside twice as many busy processes as cores, and on an idle machine.

python benchmarks/busy_machine.py

Each figure is from a process of its own that imports PyTorch first, as a library's user may.
"""

import os
import subprocess
import sys

from joblib import cpu_count

PROGRAM = """
import time, torch, limbal
image = (255 * limbal.render(limbal.sample(1))).byte().numpy()
for job, runs in (lambda: limbal.template(image), 40), (lambda: limbal.edit(image, pupil_ratio=55, sharpness=20), 6):
    job()
    began = time.perf_counter()
    for _ in range(runs):
        job()
    print(f"{1000 * (time.perf_counter() - began) / runs:.0f} ms", end=" | ")
"""
SETTINGS = {"The defaults": {}, "One thread": {"OMP_NUM_THREADS": "1"}, "Spinning": {"GOMP_SPINCOUNT": "300000"}}


def main():
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    print("| Busy processes | Threads | Template | Edit |")
    for count in (0, 2 * cpu_count()):
        busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
        try:
            for name, settings in SETTINGS.items():
                times = subprocess.check_output([sys.executable, "-c", PROGRAM], env=plain | settings, text=True)
                print(f"| {count} | {name} | {times}", flush=True)
        finally:
            for process in busy:
                process.kill()


if __name__ == "__main__":
    main()
