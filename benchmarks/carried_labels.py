"""Whether edits with carried labels help a small segmenter that has only 20 marked Interval images to learn from.

HDBIF=CHECKOUT RITNET=CHECKOUT python benchmarks/carried_labels.py CASIA-IrisV3-Interval_groundtruth.zip

It learns the two discs that people marked. It is scored on Lamp's dilated pupils against the HDBIF adapter's circles,
and on the headset against RITnet, between the lids. Crops are centred near the peer's iris. No weights are kept.
"""

import argparse
import zipfile
from contextlib import suppress

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from boundaries import marked_circles
from common import entries
from hdbif_adapter import HDBIF
from ritnet import RITnet

import limbal
from limbal.analysis.network import DESIGNS, SegmenterNetwork, channels_last

IMAGES, VARIANTS, SIZE, PITCH, STEPS, BATCH, RUNS = 20, 12, 96, 3.3, 500, 8, 3


def discs(shape, pupil, iris):
    """0 outside, 1 in the iris and 2 in the pupil."""
    y, x = np.indices(shape)
    return sum(np.hypot(x - across, y - down) < radius for across, down, radius in (pupil, iris)).astype(np.uint8)


def cropped(rng, image, labels, spread):
    """Both, about the labelled iris, and moved, turned, scaled and mirrored at random by this much."""
    centre = np.argwhere((labels == 1) | (labels == 2)).mean(0)[::-1] + rng.normal(0, 12, 2)
    turn = cv2.getRotationMatrix2D(
        tuple(centre), spread * rng.normal(0, 12), np.exp(spread * rng.normal(0, 0.15)) / PITCH
    )
    turn[:, 2] += SIZE / 2 - centre
    side = -1 if rng.random() < spread / 2 else 1
    return [
        cv2.warpAffine(each, turn, (SIZE, SIZE), None, mode, cv2.BORDER_REPLICATE)[:, ::side].copy()
        for each, mode in ((cv2.GaussianBlur(image, (0, 0), 1.3), cv2.INTER_LINEAR), (labels, cv2.INTER_NEAREST))
    ]


def ordinary(rng, image, labels):
    image, labels = cropped(rng, image, labels, 1.0)
    image = (image / 255) ** rng.lognormal(0.3, 0.5) * rng.uniform(0.4, 1.2)
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.1, 1.2)) + rng.normal(0, rng.uniform(0, 0.03), image.shape)
    return image.clip(0, 1).astype(np.float32), labels


def variants(rng, image, circles):
    """Edits by the marked circles. Their discs are the carried ellipses, since the marks have hidden parts."""
    editor = limbal.Editor(limbal.examine(image, limbal.segmentation_from_circles(image, *circles)))
    for _ in range(VARIANTS):
        targets = {"pupil_ratio": rng.uniform(22, 68), "gaze": rng.normal(0, 15), "gaze_vertical": rng.normal(0, 10)}
        targets |= {
            "eyelid_opening": editor.measured.eyelid_opening * rng.uniform(0.6, 1),
            "glare": rng.choice([0, 0.6]),
        }
        try:
            result = editor.edit(**targets, pattern_seed=int(rng.integers(2**31)), explain=False)
        except limbal.LimbalError:
            continue
        labels = np.zeros_like(image)
        for value, edge in enumerate((result.segments.iris, result.segments.pupil), 1):
            cv2.ellipse(labels, (edge.centre, tuple(2 * np.array(edge.axes)), -edge.angle), value, -1)
        yield result.image, labels


def trained(examples, seed):
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), channels_last(SegmenterNetwork(*DESIGNS["small"]))
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        batch = [ordinary(rng, *examples[index]) for index in rng.integers(len(examples), size=BATCH)]
        images, labels = (torch.from_numpy(np.stack(part)) for part in zip(*batch, strict=True))
        optimiser.zero_grad()
        F.cross_entropy(network(images[:, None])[0][:, :3], labels.long()).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def tests(rng):
    """By set: crops with a peer's labels, in which 3 is hidden and does not count."""
    peer, ritnet, lamp = HDBIF(), RITnet(), []
    for entry in entries("lamp"):
        if (at := limbal.measure(image := limbal.read_image(entry.path))).pupil_ratio < 50:
            continue
        with suppress(ValueError):  # Where the peer fails, it raises that or is far off.
            _, pupil, iris = peer.segment(image)
            if abs(at.pupil_radius / pupil[2] - 1) < 0.1:
                lamp.append(cropped(rng, image, discs(image.shape, pupil, iris), 0))
    images = [limbal.read_image(entry.path) for entry in entries("headset")[::16]]
    labelled = [(image, np.uint8([3, 0, 1, 2])[ritnet(image)]) for image in images]
    return {"lamp": lamp, "headset": [cropped(rng, *pair, 0) for pair in labelled if (pair[1] == 2).any()]}


@torch.no_grad()
def overlaps(network, crops):
    """The mean IoU of the iris and of the pupil."""
    images, truth = map(np.stack, zip(*crops, strict=True))
    found = np.where(truth == 3, 3, network(torch.from_numpy(images)[:, None] / 255)[0][:, :3].argmax(1).numpy())
    pairs = ((found == value, truth == value) for value in (1, 2))
    return [((ours & theirs).sum((1, 2)) / (ours | theirs).sum((1, 2))).mean() for ours, theirs in pairs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=zipfile.ZipFile)
    rng, circles = np.random.default_rng(0), marked_circles(parser.parse_args().archive)
    listed = [entry.path for entry in entries("interval") if entry.path.stem in circles]
    marked = [(limbal.read_image(path), circles[path.stem]) for path in rng.choice(listed, IMAGES, replace=False)]
    plain = [(image, discs(image.shape, *marks)) for image, marks in marked]
    edited, sets = [pair for each in marked for pair in variants(rng, *each)], tests(rng)
    print(f"{len(edited)} edits;", {name: len(crops) for name, crops in sets.items()})
    for name, examples in {"ordinary": plain, "with edits": plain * (VARIANTS // 3) + edited}.items():
        networks = [trained(examples, seed) for seed in range(RUNS)]
        for test, crops in sets.items():
            scores = np.array([overlaps(network, crops) for network in networks])
            print(f"{name}, {test}: IoU of iris and pupil {scores.mean(0).round(3)} ± {scores.std(0, ddof=1).round(3)}")


if __name__ == "__main__":
    main()
