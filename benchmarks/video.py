"""`limbal measure` on a video of an eye, made 640×480: its speed and memory at two lengths, and its track's jitter.

python benchmarks/video.py VIDEO [--frames 500]
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from itertools import chain, cycle, islice
from pathlib import Path

import cv2
import numpy as np

from limbal.io.clips import Clip


def write(source, path, count):
    """The source, played forwards and backwards until there are enough frames."""
    frames = [picture.image for picture in Clip.open(source).frames()]
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (640, 480))
    for frame in islice(cycle(chain(frames, reversed(frames))), count):
        video.write(cv2.cvtColor(cv2.resize(frame, (640, 480), interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2BGR))
    video.release()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--frames", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        video, table = Path(folder, "eye.mp4"), Path(folder, "eye.csv")
        for count in options.frames, 10 * options.frames:
            write(options.video, video, count)
            command, began = ["measure", video, "--csv", table, "--force", "--workers", "2"], time.perf_counter()
            child = subprocess.Popen([sys.executable, "-m", "limbal", *command], stdout=subprocess.DEVNULL)
            peak = os.wait4(child.pid, 0)[2].ru_maxrss / 1024
            print(
                f"{count:,} frames: {count / (time.perf_counter() - began):.0f} a second with start-up, {peak:.0f} MB"
            )
        with table.open() as lines:
            rows = list(csv.DictReader(lines))[: Clip.open(options.video).length]
    radii = np.array([float(row["pupil_radius"] or "nan") if row["blink"] == "0" else np.nan for row in rows])
    jitter = np.abs(radii[1:-1] - (radii[2:] + radii[:-2]) / 2) / radii[1:-1]
    print(f"jitter of the pupil's radius: {np.nanmedian(jitter):.2%}, and {np.nanquantile(jitter, 0.99):.1%} at 99%")
    print("blinks:", *(row["frame"] for row in rows if row["blink"] == "1"))
    print("no eye:", *(row["frame"] for row in rows if row["error"]))


if __name__ == "__main__":
    main()
