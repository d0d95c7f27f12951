"""Real images made worse, or given one pattern to share: are they still matched, and do strangers stay apart?

python benchmarks/poor_images.py [--matcher gabor] [--only NAME...]
"""

import argparse

import cv2
import numpy as np
from common import SETS, entries
from patterns import PATTERNS

import limbal
from limbal.recognition.matchers import likeliest, matcher_named


def small(image, at, rng):
    scale = 32 / at.iris_radius
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def blurred(image, at, rng):
    return cv2.GaussianBlur(image, (0, 0), 0.03 * at.iris_radius)


def very_blurred(image, at, rng):
    return cv2.GaussianBlur(image, (0, 0), 0.06 * at.iris_radius)


def overexposed(image, at, rng):
    iris = np.median(image[round(at.iris_y), max(0, round(at.iris_x - 0.9 * at.iris_radius)) :][:10])
    return (image * (235 / iris)).clip(0, 255).astype(np.uint8)


def dark_and_noisy(image, at, rng):
    return (0.3 * image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)


def half_out_of_frame(image, at, rng):
    return image[:, round(at.pupil_x) :] if rng.random() < 0.5 else image[:, : round(at.pupil_x)]


def little_visible(image, at, rng):
    """A slit through the pupil, cut off at one side too."""
    top, bottom = (max(0, round(at.pupil_y + side * at.iris_radius)) for side in (-0.3, 0.3))
    slit = np.full_like(image, np.quantile(image, 0.75))
    slit[top:bottom] = image[top:bottom]
    return slit[:, : round(at.pupil_x + at.pupil_radius)]


SPOILS = small, blurred, very_blurred, overexposed, dark_and_noisy, half_out_of_frame, little_visible


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matcher", default="learned")
    parser.add_argument("--only", nargs="+", help="the names of some ways to spoil them")
    options = parser.parse_args()
    rng, recogniser = np.random.default_rng(0), limbal.Recogniser(matcher_named(options.matcher))
    matcher, threshold = recogniser.matcher, recogniser.matcher.threshold()
    listed = [(name, entry) for name in SETS for entry in entries(f"{name}-peers")]
    images = [limbal.read_image(entry.path) for _, entry in listed]
    eyes = np.unique([str((name, entry.identity)) for name, entry in listed], return_inverse=True)[1]
    clean = np.stack([likeliest(recogniser.template(image).features, matcher) for image in images])
    probes = {index: limbal.measure(images[index]) for index in range(0, len(images), 3)}
    for spoil in (each for each in (*SPOILS, *PATTERNS) if not options.only or each.__name__ in options.only):
        made = {}
        for index, at in probes.items():
            try:
                made[index] = recogniser.template(spoil(images[index], at, rng)).features
            except limbal.NoIrisError:
                continue
        if not made:
            print(f"{spoil.__name__:18} refused all {len(probes)}")
            continue
        references = np.stack([*clean, *(likeliest(features, matcher) for features in made.values())])
        sources, mated, strangers = np.array([*range(len(clean)), *made]), [], []
        for index, features in made.items():
            distances, same = matcher.distances(features, references)[0], eyes[sources] == eyes[index]
            mated.append(distances[: len(clean)][(same & (sources != index))[: len(clean)]])
            strangers.append(distances[~same])
        mated, strangers = np.concatenate(mated), np.concatenate(strangers)
        print(
            f"{spoil.__name__:18} refused {len(probes) - len(made)}/{len(probes)}; of the rest, FNMR"
            f" {(mated >= threshold).mean():.1%}"
            f" and {(strangers < threshold).sum()} false matches in {len(strangers):,}"
        )


if __name__ == "__main__":
    main()
