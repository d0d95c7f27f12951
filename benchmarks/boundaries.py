"""Interval's boundaries against the circles that people marked for Halmstad University's IRISSEG-CC. It needs h5py.

python benchmarks/boundaries.py CASIA-IrisV3-Interval_groundtruth.zip [--segmenter FILE]
"""

import argparse
import io
import zipfile
from pathlib import PurePath

import h5py
import numpy as np
from common import entries, held_out

import limbal
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import pixel_grid

GROSS = 0.1  # of the marked iris radius


def marked_circles(archive):
    """By each image's stem: x, y and radius of the pupil and of the iris. The files count rows and columns from 1."""
    circles = {}
    for name in archive.namelist():
        if "manual_segmentation/" in name and name.endswith(".mat"):
            with h5py.File(io.BytesIO(archive.read(name))) as file:
                circles[PurePath(name).stem] = [
                    (*file[f"CC_{part}"][()].ravel()[::-1] - 1, file[f"RADIO_{part}"][()].item())
                    for part in ("PUPIL", "SCLERA")
                ]
    return circles


def errors(found, circles):
    """Each boundary's mean distance from its circle, the larger as a share of the iris radius, and the annuli's IoU."""
    x, y = pixel_grid(*(slice(0, side) for side in found.shape))
    distances = [
        np.abs(np.linalg.norm(ellipse.points(64).numpy().T - centre, axis=1) - radius).mean()
        for ellipse, (*centre, radius) in zip((found.pupil, found.iris), circles, strict=True)
    ]
    pupil, iris = (np.hypot(x.numpy() - across, y.numpy() - down) < radius for across, down, radius in circles)
    ours, theirs = ((found.pupil.distance(x, y) > 0) & (found.iris.distance(x, y) < 0)).numpy(), iris & ~pupil
    return *distances, max(distances) / circles[1][2], (ours & theirs).sum() / (ours | theirs).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("archive", type=zipfile.ZipFile)
    parser.add_argument("--segmenter")
    options = parser.parse_args()
    circles, segmenter, unseen = (
        marked_circles(options.archive),
        limbal.Segmenter(options.segmenter),
        held_out("interval"),
    )
    listed, rows = (
        [entry for entry in entries("interval") if entry.subject in unseen and entry.path.stem in circles],
        [],
    )
    for entry in listed:
        try:
            rows.append(errors(segmenter(to_tensor(limbal.read_image(entry.path))), circles[entry.path.stem]))
        except limbal.NoIrisError:
            continue
    pupil, limbus, worse, overlap = np.transpose(rows)
    print(
        f"{len(listed):,} held-out images, {len(listed) - len(rows)} refused. Mean distance in pixels: pupil"
        f" {pupil.mean():.2f}, limbus {limbus.mean():.2f}. IoU of the annulus {overlap.mean():.3f}."
        f" {(worse > GROSS).sum()} have a boundary off by over {GROSS:.0%} of the iris radius."
    )


if __name__ == "__main__":
    main()
