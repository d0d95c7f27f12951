"""`identify` on real eyes: false positives as a gallery grows, and what a second capture of an eye gains.

python benchmarks/identification.py

The probes are the held-out subjects of all four sets, who are never enrolled. The gallery grows through the other
subjects' images, and then through mirror images of everyone's, whose codes are those of new eyes.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import ALL_SETS, entries, held_out

import limbal
from limbal.jobs.parallel import run_each
from limbal.recognition.gallery_file import Label
from limbal.recognition.matchers import default_matcher, likeliest

SIZES = 10, 100, 1000, 10_000


def templates_of(job):
    path, is_mirrored = job
    return limbal.template(limbal.read_image(path)[:, :: -1 if is_mirrored else 1].copy())


def encoded(listed, is_mirrored):
    """(identity, template) for each image that gives one."""
    made = run_each(templates_of, [(entry.path, is_mirrored) for _, entry in listed])
    return [
        ((f"{name}/{entry.subject}{'/mirrored' * is_mirrored}", entry.eye), template)
        for (name, entry), template in zip(listed, made, strict=True)
        if isinstance(template, limbal.Template)
    ]


def gallery_of(path, enrolled):
    gallery = limbal.Gallery(path, create=True)
    gallery.file.add(
        (Label(*identity), number.to_bytes(32), likeliest(template.features, default_matcher()).tobytes())
        for number, (identity, template) in enumerate(enrolled)
    )
    return gallery


def false_positives(folder, enrolled, probes):
    for size in SIZES:
        gallery = gallery_of(folder / f"{size}", enrolled[:size])
        found = [gallery.identify(probe) for _, probe in probes]
        nearest = np.array([each.candidates[0].distance for each in found])
        print(
            f"{len(gallery):6,} templates, threshold {found[0].threshold:.3f}:"
            f" {sum(bool(each.match) for each in found)} false positives in {len(found):,} searches;"
            f" the nearest stranger is at {np.median(nearest):.3f} in the median and {nearest.min():.3f} at worst"
        )


def captures_together(folder, images, rng):
    """Misses among the held-out headset images that give a template, with some captures of each eye enrolled."""
    for count in (1, 2, 4):
        missed = unfused = searches = 0
        for draw in range(5):
            eyes = {}
            for index in rng.permutation(len(images)):
                eyes.setdefault(images[index][0], []).append(images[index])
            gallery = gallery_of(folder / f"{count}-{draw}", [each for eye in eyes.values() for each in eye[:count]])
            for identity, probe in (each for eye in eyes.values() for each in eye[count:]):
                match = gallery.identify(probe).match
                is_right = match is not None and (match.subject, match.eye) == identity
                missed, unfused = missed + (not is_right), unfused + (not is_right or match.captures > 1)
                searches += 1
        print(f"{count} captures of each eye: FNIR {missed / searches:.1%}, or {unfused / searches:.1%} without fusion")


def main():
    rng, listed = np.random.default_rng(0), [(name, entry) for name in ALL_SETS for entry in entries(name)]
    unseen = {f"{name}/{subject}" for name in ALL_SETS for subject in held_out(name)}
    images, mirrored = encoded(listed, False), encoded(listed, True)
    probes, others = ([each for each in images if (each[0][0] in unseen) == kind] for kind in (True, False))
    enrolled = [part[index] for part in (others, mirrored) for index in rng.permutation(len(part))]
    with tempfile.TemporaryDirectory() as folder:
        false_positives(Path(folder), enrolled, probes)
        captures_together(Path(folder), [each for each in probes if each[0][0].startswith("headset")], rng)


if __name__ == "__main__":
    main()
