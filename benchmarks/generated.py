"""Whether generated sets match like real ones, and how well the segmenter finds their boundaries.

Usage: python benchmarks/generated.py [--eyes N] [--captures N] [--looks NAME...] [--sets NAME...] [--first-seed N]
"""

import argparse
from itertools import islice

import numpy as np
import torch
from common import SETS, captures

from limbal.analysis.examination import examine
from limbal.analysis.quality import Quality
from limbal.analysis.resampling import to_array, to_tensor
from limbal.errors import NoIrisError
from limbal.eye.looks import LOOKS
from limbal.eye.render import outlines, render
from limbal.eye.sampling import sample
from limbal.io.images import read_image
from limbal.recognition.hamming import FEWEST_BITS
from limbal.recognition.matchers import likeliest
from limbal.recognition.recogniser import Recogniser

COLUMNS = (
    "Set",
    "Images",
    "Mated mean ± sd",
    "Non-mated mean ± sd",
    "Nearest strangers",
    "Degrees of freedom",
    "ISO passed %",
    "Pupil / limbus error, px",
)


def real(name, options):
    for eye, paths in enumerate(islice(captures(name).values(), options.eyes)):
        yield from ((eye, read_image(path), None) for path in paths[: options.captures])


def generated(look, options):
    for seed in range(options.first_seed, options.first_seed + options.eyes):
        scenes = (sample(seed, capture, look=look) for capture in range(options.captures))
        yield from ((seed, to_array(render(scene)), outlines(scene)) for scene in scenes)


def degrees_of_freedom(codes, strangers):
    """Daugman's p(1 − p) / σ², of the plain Hamming distances between strangers with no search over rotations."""
    distances = []
    for (code, mask), others in zip(codes, strangers, strict=True):
        both = mask & codes[others, 1]
        seen, differing = (np.bitwise_count(bits).sum(1) for bits in (both, both & (code ^ codes[others, 0])))
        distances.extend(differing[seen >= FEWEST_BITS] / seen[seen >= FEWEST_BITS])
    return np.mean(distances) * (1 - np.mean(distances)) / np.var(distances)


@torch.inference_mode()
def print_row(name, images, recogniser):
    eyes, probes, passed, errors = [], [], [], []
    for eye, pixels, truth in images:
        image = to_tensor(pixels)
        try:
            seen = examine(image)
        except NoIrisError:
            passed.append(False)
            continue
        eyes.append(eye)
        probes.append(recogniser.encode(seen))
        passed.append(Quality.of(image, seen.found).passed)
        if truth:
            found = seen.found.pupil, seen.found.iris
            errors.append([edge.distance(*line[:, None]).abs().mean() for edge, line in zip(found, truth, strict=True)])
    codes = np.stack([likeliest(probe, recogniser.matcher) for probe in probes])
    distances = np.stack([recogniser.matcher.distances(probe, codes)[0] for probe in probes])
    same, once = np.equal.outer(eyes, eyes), np.tri(len(eyes), k=-1, dtype=bool)
    mated, non_mated = distances[same & once], distances[~same & once]
    cells = (
        name,
        f"{len(passed):,}",
        *(f"{kind.mean():.4f} ± {kind.std():.4f}" for kind in (mated, non_mated)),
        f"{non_mated.min():.3f}",
        f"{degrees_of_freedom(codes, ~same & once):.0f}",
        f"{100 * np.mean(passed):.1f}",
        "{:.2f} / {:.2f}".format(*np.mean(errors, axis=0)) if errors else "",
    )
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--eyes", type=int, default=200, help="of each set, at most")
    parser.add_argument("--captures", type=int, default=5, help="of each eye, at most")
    parser.add_argument("--looks", nargs="*", choices=LOOKS, default=list(LOOKS))
    parser.add_argument("--sets", nargs="*", choices=SETS, default=SETS)
    parser.add_argument("--first-seed", type=int, default=100_000)
    options = parser.parse_args()
    recogniser = Recogniser()

    print(f"A match is a distance below {recogniser.matcher.threshold():.2f}.\n")
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for name in options.sets:
        print_row(name, real(name, options), recogniser)
    for look in options.looks:
        print_row(f"generated, {look}", generated(look, options), recogniser)


if __name__ == "__main__":
    main()
