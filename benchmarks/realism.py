"""How near simulated irises are to real ones: the kernel distance (KID) between DINOv2-small features of iris crops.

Every image is segmented and cropped alike. It needs `pip install transformers`, and downloads the network.
Usage: python benchmarks/realism.py [--images N] [--looks NAME...] [--first-seed N] [--half odd|even] [--cache DIR]
"""

import argparse
from functools import cache
from itertools import combinations, count, islice
from pathlib import Path

import cv2
import numpy as np
import torch
from common import SETS, captures

from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_array, to_tensor
from limbal.errors import NoIrisError
from limbal.eye.looks import LOOKS
from limbal.eye.render import render
from limbal.eye.sampling import sample
from limbal.io.images import read_image

REACH = 1.1  # iris radii from the centre of a crop to its sides
DETAIL = 112  # pixels across a crop, which is as many as the coarsest real set has
SIDE = 224  # the network's input
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def crops(images, detail):
    """Of those images whose crop lies inside the frame: padding would tell the sets apart."""
    for image in images:
        try:
            iris = examine(to_tensor(image)).found.iris
        except NoIrisError:
            continue
        side = round(2 * REACH * float(iris.radius))
        left, top = (round(place - side / 2) for place in iris.centre.tolist())
        square = image[max(top, 0) : top + side, max(left, 0) : left + side]
        if square.shape == (side, side):
            square = cv2.resize(square, (detail, detail), interpolation=cv2.INTER_AREA)
            yield cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


@cache
def network():
    from transformers import AutoModel

    return AutoModel.from_pretrained("facebook/dinov2-small").eval()


@torch.inference_mode()
def features(images, options):
    greys = torch.from_numpy(np.stack(list(islice(crops(images, options.detail), options.images))))[:, None] / 255
    with torch.autocast("cpu", torch.bfloat16, enabled=options.bfloat16):
        batches = [network()((batch - MEAN) / DEVIATION).pooler_output for batch in greys.split(8)]
    return torch.cat(batches).double().numpy()


def real_images(name, half):
    """The first image of every eye, then the second, and so on. The halves share no subject."""
    eyes = captures(name)
    subjects = sorted({subject for _, subject, _ in eyes})[{"even": 0, "odd": 1}.get(half) :: 2 if half else 1]
    chosen = [paths for (_, subject, _), paths in eyes.items() if subject in subjects]
    for number in range(max(map(len, chosen))):
        yield from (read_image(paths[number]) for paths in chosen if number < len(paths))


def real_features(name, options):
    if not options.cache:
        return features(real_images(name, options.half), options)
    path = options.cache / f"{name}-{options.half}-{options.images}-{options.detail}-{options.bfloat16}.npy"
    if not path.exists():
        np.save(path, features(real_images(name, options.half), options))
    return np.load(path)


def kid(first, second):
    """The unbiased squared maximum mean discrepancy, with the kernel (x·y / d + 1)³."""

    def kernel(x, y):
        return (x @ y.T / x.shape[1] + 1) ** 3

    def within(x):
        return kernel(x, x)[~np.eye(len(x), dtype=bool)].mean()

    return within(first) + within(second) - 2 * kernel(first, second).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=200, help="of each set")
    parser.add_argument("--looks", nargs="+", choices=LOOKS, default=list(LOOKS))
    parser.add_argument("--first-seed", type=int, default=100_000)
    parser.add_argument("--half", choices=["even", "odd"], help="of the real subjects; the model was tuned on even")
    parser.add_argument("--detail", type=int, default=DETAIL, help="pixels across a crop")
    parser.add_argument("--bfloat16", action="store_true")
    parser.add_argument("--cache", type=Path, help="a folder for the real sets' features, outside the repository")
    options = parser.parse_args()

    real = {name: real_features(name, options) for name in SETS}
    between = {pair: kid(*(real[name] for name in pair)) for pair in combinations(SETS, 2)}
    print("Between real sets:", ", ".join(f"{a} to {b} {distance:.2f}" for (a, b), distance in between.items()), "\n")
    print("| Look |", " | ".join(SETS), f"| Nearest within {max(between.values()):.2f} |")
    print("|---" * (len(SETS) + 2) + "|")
    for look in options.looks:
        made = features((to_array(render(sample(seed, look=look))) for seed in count(options.first_seed)), options)
        distances = [kid(made, real[name]) for name in SETS]
        verdict = "yes" if min(distances) <= max(between.values()) else "no"
        print(f"| {look} |", " | ".join(f"{distance:.2f}" for distance in distances), f"| {verdict} |", flush=True)


if __name__ == "__main__":
    main()
