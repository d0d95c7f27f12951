"""The error in gaze on rendered eyes, and how well the frames of a real video agree once frontalised.

python benchmarks/gaze.py [--eyes 30] [--video FILE]
"""

import argparse
from itertools import product

import cv2
import numpy as np

import limbal
from limbal.analysis.resampling import to_array
from limbal.eye.render import render
from limbal.eye.sampling import sample
from limbal.recognition.unwrapping import UNWRAPPERS

ANGLES = range(0, 61, 10)


def rendered(eyes):
    rng, errors = np.random.default_rng(0), {}
    for angle, moved, seed in product(ANGLES, (True, False), range(eyes)):
        gaze = float(angle * rng.choice([-1, 1]))
        try:
            error = abs(limbal.measure(to_array(render(sample(seed, angle, gaze, moved=moved)))).gaze - gaze)
        except limbal.NoIrisError:
            error = np.nan
        errors.setdefault((moved, angle), []).append(error)
    for moved in (True, False):
        rows = np.array([errors[moved, angle] for angle in ANGLES])
        each = ", ".join(f"{angle}°: {error:.1f}" for angle, error in zip(ANGLES, np.nanmean(rows, 1), strict=True))
        name = "camera moved" if moved else "eye turned"
        print(f"{name}: mean {np.nanmean(rows):.2f}° ({each}); {np.isnan(rows).sum()} refused")


def video(path):
    """Each frame beyond 25° against the ten most frontal ones. They are all of one eye."""
    stream, frames, count = cv2.VideoCapture(path), [], 0
    while (frame := stream.read()[1]) is not None:
        count += 1
        try:
            if count % 5 == 0:
                measured = limbal.measure(image := frame[..., 0].copy())
                frames.append((np.hypot(measured.gaze, measured.gaze_vertical), image))
        except limbal.NoIrisError:
            continue
    frames.sort(key=lambda pair: pair[0])
    turned = [image for angle, image in frames if angle > 25]
    print(f"{len(frames)} of {count // 5} frames measured, up to {frames[-1][0]:.0f}°; {len(turned)} are beyond 25°")
    references = [
        limbal.template(image, recogniser=limbal.Recogniser(unwrap=UNWRAPPERS["elliptical"]))
        for _, image in frames[:10]
    ]

    def agreement(name, images, unwrap):
        distances = []
        for image in images:
            try:
                probe = limbal.template(image, recogniser=limbal.Recogniser(unwrap=UNWRAPPERS[unwrap]))
                probe = limbal.Template(probe.settings, probe.features)  # unwrappers are mixed on purpose
                distances.append(np.mean([limbal.compare(reference, probe).distance for reference in references]))
            except limbal.NoIrisError:
                distances.append(0.5)
        print(f"  {name:22} mean distance {np.mean(distances):.3f}")

    for name in UNWRAPPERS:
        agreement(name, turned, name)
    agreement("frontalised, circular", [limbal.frontalize(image).image for image in turned], "circular")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eyes", type=int, default=30)
    parser.add_argument("--video", help="a near-infrared video of one eye that looks around")
    options = parser.parse_args()
    if options.eyes:
        rendered(options.eyes)
    if options.video:
        video(options.video)
