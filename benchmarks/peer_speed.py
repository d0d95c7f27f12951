"""Limbal beside open-iris 1.11.2, on one thread: python benchmarks/peer_speed.py PATH/TO/ITS/python

open-iris runs in its own environment, without its segmentation network. Its other stages get a map drawn from Limbal's
segmentation, and only they are timed, without their quality gates; Limbal is timed whole. Neither time includes reading
the file. Times are CPU seconds, the best of several runs for each image, over the images of which both make a template.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import torch
from common import SETS, entries
from stopwatch import best_of

from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import pixel_grid
from limbal.errors import NoIrisError
from limbal.io.images import read_image
from limbal.recognition.elastic import SHIFTS
from limbal.recognition.gabor import CODE_ANGLES
from limbal.recognition.gallery import Gallery
from limbal.recognition.gallery_file import Label
from limbal.recognition.matchers import likeliest
from limbal.recognition.recogniser import Recogniser

GALLERY = 50_000  # templates, which is more than a processor's cache holds
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def segmentation_map(found):
    """The classes of open-iris's network, (H, W, 4): eyeball, iris, pupil and eyelashes."""
    x, y = torch.broadcast_tensors(*pixel_grid(*(slice(0, side) for side in found.shape)))
    # Limbal fits the lids over the iris only, so the corners of the eye are cut off at a usual distance.
    eyeball = (found.opening_at(x, y) > 1) & ((x - found.iris.centre[0]).abs() < 2.2 * found.iris.radius)
    iris, pupil = found.iris.distance(x, y) < 0, found.pupil.distance(x, y) < 0
    lashes = found.clutter.at(x, y, "bilinear")[0] > 0.5
    return torch.stack([eyeball, eyeball & iris & ~pupil, eyeball & pupil, lashes], -1).numpy()


def run_open_iris(python, images, maps, runs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "inputs.npz")
        np.savez(path, images=images, maps=maps)
        command = [python, Path(__file__).with_name("peer_speed_open_iris.py"), path, str(runs)]
        return json.loads(subprocess.check_output(command, env=os.environ | ONE_THREAD))


def search_rate(templates, runs):
    """Comparisons a second in `identify`, once loaded, on a gallery that repeats the templates."""
    with tempfile.TemporaryDirectory() as folder:
        gallery = Gallery(Path(folder, "repeated.gallery"), create=True)
        repeated = zip(range(GALLERY), cycle(templates))
        gallery.file.add((Label(str(index)), b"", template.features.tobytes()) for index, template in repeated)
        search = partial(gallery.identify, templates[0], threads=1)
        search()
        return GALLERY / best_of(runs, search)


def measure(name, count, python, runs):
    recogniser, listed = Recogniser(), entries(f"{name}-peers")
    images, templates, seconds = [], [], []
    for entry in listed[:: max(1, len(listed) // count)][:count]:
        image = read_image(entry.path)
        try:
            made = recogniser.template(image)
            templates.append(replace(made, features=likeliest(made.features, recogniser.matcher)))
        except NoIrisError:
            continue
        images.append(image)
        seconds.append(best_of(runs, recogniser.template, image))
    maps = [segmentation_map(recogniser.segmenter(to_tensor(image))) for image in images]
    peer = run_open_iris(python, images, maps, runs)
    both = [pair for pair in zip(seconds, peer["seconds"], strict=True) if pair[1] is not None]
    ours, theirs = 1000 * np.mean(both, axis=0)
    rate = search_rate(templates, runs)
    return {
        "set": name,
        "open_iris": peer["version"],
        "images": {"tried": min(count, len(listed)), "limbal": len(images), "both": len(both)},
        "template_ms": {"limbal": ours, "open_iris_without_network": theirs, "speed_up": theirs / ours},
        "comparisons_per_s": {"limbal": rate, "open_iris": peer["rate"], "speed_up": rate / peer["rate"]},
        "open_iris_matcher_rates": peer["rates"],
        "rotation_each_way_degrees": {"limbal": SHIFTS * 360 / CODE_ANGLES, "open_iris": peer["degrees"]},
        "rotations_tried": {"limbal": 2 * SHIFTS + 1, "open_iris": peer["rotations"]},
        "code_bits": {"limbal": 8 * templates[0].features[0].nbytes, "open_iris": peer["bits"]},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="the interpreter of an environment that has open-iris")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--images", type=int, default=50, help="of each set, evenly spread")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for name in options.sets:
        print(json.dumps(measure(name, options.images, options.python, options.runs)), flush=True)


if __name__ == "__main__":
    main()
