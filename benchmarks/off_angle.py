"""Simulated off-angle views of real eyes, matched against other, frontal captures.

python benchmarks/off_angle.py [--eyes 200] [--unwrap NAME|FILE|picture ...] [--only-50]
"""

import argparse
import time
from functools import partial

import numpy as np
from common import captures
from turning import draw_optics, lift_for_turning, turn

import limbal
from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_array, to_tensor
from limbal.evaluation.metrics import Curve
from limbal.jobs.parallel import run_each
from limbal.recognition.matchers import likeliest
from limbal.recognition.unwrapping import circular, unwrapper_named

# Gaze, vertical gaze, and whether the camera moved. Each probe draws its own signs.
VIEWS = [(30, 0, True), (50, 0, True), (60, 0, True), (0, 30, True), (40, 30, True), (30, 0, False), (50, 0, False)]
VIEWS += [(60, 0, False), (0, 30, False)]


def picture(image, seen):
    """What a matcher that knows only circles makes of the picture from `frontalize`."""
    frontal = to_tensor(limbal.frontalize(to_array(image)).image)
    return circular(frontal, examine(frontal))


def views_of(recognisers, views, job):
    """For each view: the error in its gaze, and its features by each recogniser. None if it was refused."""
    number, path, anatomy = job
    rng, image, results = np.random.default_rng(number), limbal.read_image(path), []
    scenes = [lift_for_turning(image, anatomy, moved) for moved in (False, True)]
    for across, up, moved in views:
        gaze = rng.choice([-1.0, 1.0], 2) * (across, up)
        view = to_tensor(turn(rng, scenes[moved], *gaze.tolist(), moved))
        try:
            seen = examine(view)
            results.append((seen.found.gaze.numpy() - gaze, [one.encode(seen) for one in recognisers]))
        except limbal.NoIrisError:
            results.append(None)
    return results


def template_cost(path):
    """An off-angle template's time over a frontal one's."""
    image, rng = limbal.read_image(path), np.random.default_rng(0)
    times = []
    for picture in (turn(rng, lift_for_turning(image, draw_optics(rng), True), 50.0, 0.0, True), image):
        began = time.perf_counter()
        limbal.template(picture)
        times.append(time.perf_counter() - began)
    return times[0] / times[1]


def report(name, features, references, mated, matcher):
    usual = np.ones(mated.shape)
    for row, probe in enumerate(features):
        if probe is not None:
            usual[row] = matcher.distances(probe, references)[0]
    curve, made = Curve.of(usual[mated], usual[~mated]), usual < 1
    print(
        f"  {name:12} EER {curve.eer:6.2%}  FNMR at FMR 1e-3 {curve.fnmr_at(1e-3):6.2%}"
        f"  at the default threshold: FNMR {(usual[mated] >= matcher.threshold()).mean():6.2%},"
        f" false matches {(usual[~mated] < matcher.threshold()).sum()}/{(~mated).sum()}"
        f"  means {usual[mated & made].mean():.3f} {usual[~mated & made].mean():.4f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eyes", type=int, default=200, help="of Interval, with one probe each; Lamp's 30 have three")
    parser.add_argument("--unwrap", nargs="+", default=["elliptical", "perspective", "pix2pix", "adaptive"])
    parser.add_argument("--only-50", action="store_true", help="only ±50°, with the camera moved and the eye turned")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    rng, enrolled, jobs, owners = np.random.default_rng(options.seed), [], [], []
    for name, eyes, probes in (("interval", options.eyes, 1), ("lamp", 30, 3)):
        enough = [paths for paths in captures(name).values() if len(paths) > probes]
        for index in rng.permutation(len(enough))[:eyes]:
            (reference, *others), anatomy = rng.choice(enough[index], probes + 1, replace=False), draw_optics(rng)
            jobs += [(len(jobs) + place, path, anatomy) for place, path in enumerate(others)]
            owners += [len(enrolled)] * probes
            enrolled.append(reference)

    recognisers = [
        limbal.Recogniser(unwrap=picture if name == "picture" else unwrapper_named(name)) for name in options.unwrap
    ]
    matcher, mated = recognisers[0].matcher, np.array(owners)[:, None] == np.arange(len(enrolled))
    references = np.stack([likeliest(limbal.template(limbal.read_image(path)).features, matcher) for path in enrolled])
    print(f"{len(jobs)} probes against {len(enrolled)} references\nNot turned")
    report("default", [limbal.template(limbal.read_image(job[1])).features for job in jobs], references, mated, matcher)
    chosen = [(50, 0, True), (50, 0, False)] if options.only_50 else VIEWS
    results = list(run_each(partial(views_of, recognisers, chosen), jobs, options.workers))
    for (across, up, moved), views in zip(chosen, zip(*results, strict=True), strict=True):
        errors = np.abs([view[0] for view in views if view])
        print(
            f"±{across}° aside, ±{up}° up, {'camera moved' if moved else 'eye turned'}: {views.count(None)} refused;"
            f" mean gaze error {errors[:, 0].mean():.1f}° aside, {errors[:, 1].mean():.1f}° up"
        )
        for index, name in enumerate(options.unwrap):
            report(name, [view and view[1][index] for view in views], references, mated, matcher)
    costs = [cost for cost in run_each(template_cost, enrolled[::5], 1) if isinstance(cost, float)]
    print(f"An off-angle template costs {np.median(costs):.1f} frontal ones")


if __name__ == "__main__":
    main()
