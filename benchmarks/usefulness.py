"""Does Limbal's augmentation help a learned matcher that has only a few real images of each eye?

python benchmarks/usefulness.py [--eyes 100] [--images 2] [--variants 6] [--steps 500] [--repeats 1] [--rubber-sheet]

The matcher is trained twice from the same random weights, for the same steps, on some of Interval's subjects. Ordinary
augmentation is a warp, light, blur, tone and noise on the image, then the recipe's own slip, light and mirror on the
strip. The second run adds as many of Limbal's edits of pupil, focus and gaze, each with ordinary augmentation on top.
Tests use Interval's other subjects and Lamp. Strips lie between ellipses, with no ray tracing to do the network's
work. Their rows follow the tissue law, which already undoes much of a dilation, unless --rubber-sheet is given.
Edited and turned probes come from the same eye model as the edits, so Lamp's real pairs are the stricter test.
The weights are not kept.
"""

import argparse
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import torch
from common import captures
from turning import draw_optics, lift_for_turning, turn

import limbal
from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.strips import unwrap
from limbal.datasets.variants import draw_variant
from limbal.datasets.variation import Variation
from limbal.evaluation.metrics import Curve
from limbal.jobs.parallel import Runner
from limbal.recognition.embedding import EmbeddingMatcher, embedding_distances
from limbal.training.degradations import expose
from limbal.training.dice import Dice
from limbal.training.embedding import EmbeddingRecipe
from limbal.training.loop import train

DILATING = {"pupil_ratio": "20:70", "sharpness": "50%:120%"}
VARIATIONS = Variation.of(DILATING), Variation.of({"pupil_ratio": "25:60", "gaze": "-55:55"})  # used in turn
PROBES = "plain", "dilated to 65 by an edit", "turned ±30°", "turned ±50°"


def studied(image, rubber_sheet):
    """The strip over its mask, and the pupil ratio. An image with no iris has nothing visible."""
    with suppress(limbal.NoIrisError), torch.no_grad():
        image = to_tensor(image)
        found = examine(image).found
        strip = unwrap(image, found, rubber_sheet=rubber_sheet)
        return torch.stack([strip.pixels, strip.mask]).half(), float(100 * found.pupil_radius / found.iris.radius)
    return torch.zeros(2, 64, 512).half(), np.nan


def ordinary(rng, image):
    height, width = image.shape
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 3), rng.uniform(0.85, 1.1))
    warp += rng.normal(0, (0.03, 0.03, 4), (2, 3))
    warped = cv2.warpAffine(image, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return to_array(expose(Dice(rng, 1), to_tensor(warped)[None, None], harshness=0.5, burnt=0.25)[0, 0])


def training_strips(options, job):
    """An image's strips with ordinary augmentation, and those that Limbal adds."""
    number, path = job
    rng, image = np.random.default_rng([number, 0]), limbal.read_image(path)
    usual, editor = [image, *(ordinary(rng, image) for _ in range(options.variants - 1))], limbal.Editor(image)
    edits = [draw_variant(editor, VARIATIONS[each % 2], rng, 0).result for each in range(options.variants)]
    added = [ordinary(rng, edit.image) for edit in edits if isinstance(edit, limbal.Edit)]
    strips = ([studied(each, options.rubber_sheet)[0] for each in images] for images in (usual, added))
    return [[strip for strip in kind if strip.any()] for kind in strips]


def testing_strips(options, job):
    """The strip of one capture of an eye, and those of each of the `PROBES` from another."""
    number, paths = job
    rng, (reference, probe) = np.random.default_rng([number, 1]), map(limbal.read_image, paths)
    scene = lift_for_turning(probe, draw_optics(rng), True)
    turned = [turn(rng, scene, float(rng.choice([-angle, angle])), 0.0, True) for angle in (30, 50)]
    images = reference, probe, limbal.edit(probe, pupil_ratio=65, explain=False).image, *turned
    return [studied(image, options.rubber_sheet)[0] for image in images]


class RealPairs(EmbeddingRecipe):
    """A small triplet network on these eyes. Mates always come from two different photographs."""

    def __init__(self, eyes, steps, seed):
        super().__init__(steps, seed=seed)
        self.eyes = eyes

    def batch(self, step):
        rng = np.random.default_rng([self.seed, step])
        chosen = [self.eyes[index] for index in rng.permutation(len(self.eyes))[: self.batch_size]]
        pools = ([eye[index] for index in rng.permutation(len(eye))[:2]] for eye in chosen)
        pairs = [torch.stack([pool[rng.integers(len(pool))] for pool in pair]) for pair in pools]
        mirrored = [pair.flip(-1) if rng.random() < 0.5 else pair for pair in pairs]
        return list(torch.stack(mirrored, dim=1).flatten(0, 1).float().unbind(1))


def trained(eyes, steps, seed):
    recipe = RealPairs(eyes, steps, seed)
    with TemporaryDirectory() as folder:
        train(recipe, Path(folder, "matcher.safetensors"))
        return EmbeddingMatcher(Path(folder, "matcher.safetensors"))


def distances(matcher, probes, references):
    """By the network alone. The matcher's guard against blur is set for the shipped weights."""
    probes, references = (
        torch.cat([matcher.network(*strip.float()[:, None]) for strip in strips]) for strips in (probes, references)
    )
    return torch.cat([embedding_distances(some, references)[0] for some in probes.split(32)]).numpy()


def scores(matcher, tests, lamp):
    """The mated and non-mated distances of each test."""
    (references, *probes), results = zip(*tests, strict=True), {}
    for name, strips in zip(PROBES, probes, strict=True):
        table, mated = distances(matcher, strips, references), np.eye(len(strips), dtype=bool)
        results[f"Interval, {name}"] = table[mated], table[~mated]
    eyes, strips, ratios = zip(*lamp, strict=True)
    table, mated, gap = (
        distances(matcher, strips, strips),
        np.equal.outer(eyes, eyes),
        np.subtract.outer(ratios, ratios),
    )
    for name, chosen in ("every real pair", np.tri(len(eyes), k=-1, dtype=bool)), ("real pupils 10 apart", gap > 10):
        results[f"Lamp, {name}"] = table[mated & chosen], table[~mated & chosen]
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eyes", type=int, default=100, help="to train on")
    parser.add_argument("--images", type=int, default=2, help="of each")
    parser.add_argument("--variants", type=int, default=6, help="of each image, of each kind of augmentation")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=1, help="of both runs, from other random weights")
    parser.add_argument("--test-eyes", type=int, default=200, help="of Interval")
    parser.add_argument("--lamp-eyes", type=int, default=30)
    parser.add_argument("--rubber-sheet", action="store_true")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    rng, runner = np.random.default_rng(0), Runner(options.workers)
    interval = {key: paths for key, paths in captures("interval").items() if len(paths) >= max(2, options.images)}
    order = {subject: place for place, subject in enumerate(rng.permutation(sorted({key[1] for key in interval})))}
    keys = sorted(interval, key=lambda key: order[key[1]])
    learnt = keys[: options.eyes]
    unseen = [key for key in keys if order[key[1]] > order[learnt[-1][1]]][: options.test_eyes]

    paths = [path for key in learnt for path in rng.choice(interval[key], options.images, replace=False)]
    made = list(runner.each(partial(training_strips, options), list(enumerate(paths)), 0.1 * options.variants))
    eyes = [made[first : first + options.images] for first in range(0, len(made), options.images)]
    eyes = [eye for eye in eyes if not any(isinstance(image, limbal.LimbalError) for image in eye)]
    pools = {
        "ordinary": [[usual for usual, _ in eye] for eye in eyes],
        "with Limbal": [[usual + added for usual, added in eye] for eye in eyes],
    }
    jobs = [(number, rng.choice(interval[key], 2, replace=False)) for number, key in enumerate(unseen)]
    tests = [strips for strips in runner.each(partial(testing_strips, options), jobs, 0.3) if isinstance(strips, list)]
    lamp = [
        (eye, *studied(limbal.read_image(path), options.rubber_sheet))
        for eye, paths in enumerate(list(captures("lamp").values())[: options.lamp_eyes])
        for path in paths
    ]
    sizes = ", ".join(f"{sum(len(strips) for eye in pool for strips in eye)} {name}" for name, pool in pools.items())
    print(f"Training on {len(eyes)} eyes; strips: {sizes}. Testing on {len(tests)} of Interval's {len(unseen)} others")

    for seed in range(options.repeats):
        results = {name: scores(trained(pool, options.steps, seed), tests, lamp) for name, pool in pools.items()}
        for test, (mated, _) in results["ordinary"].items():
            curves = {name: Curve.of(*result[test]) for name, result in results.items()}
            cells = (f"{name} EER {c.eer:6.2%}, d′ {c.d_prime:.2f}" for name, c in curves.items() if len(mated) > 1)
            print(f"{test:36} {len(mated):5} mated pairs: {'; '.join(cells)}", flush=True)
    print(f"{time.process_time():.0f} CPU-seconds in this process")


if __name__ == "__main__":
    main()
