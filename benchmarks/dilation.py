"""Fit the tissue law to Lamp's pairs of unequal pupils, and test edits by it on subjects that the fit did not see.

python benchmarks/dilation.py [--fit-only]
"""

import argparse
from functools import cache
from itertools import permutations

import numpy as np
import torch
from common import captures

import limbal
from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_tensor
from limbal.analysis.strips import ANGLES, ROWS, unwrap
from limbal.eye.tissue import RINGS, TISSUE, TissueLaw
from limbal.recognition import gabor, hamming

FOLDS = 4


def rubber_sheet(image):
    image = to_tensor(image)
    return unwrap(image, examine(image).found, rubber_sheet=True)


@cache
def studied(path):
    image = limbal.read_image(path)
    strip = rubber_sheet(image)
    return limbal.measure(image).pupil_ratio, strip, gabor.encode(strip)


@cache
def aligned(narrow, wide):
    """The narrow pupil's texture, rotated to its mate, and that mate's bits as ±1 where both show iris."""
    (_, strip, code), (_, other, other_code) = studied(narrow), studied(wide)
    shift = round(float(hamming.search(code, other_code[None])[1][0]) * gabor.CODE_ANGLES / 360)
    both = torch.from_numpy(np.roll(gabor.supported(strip.mask), shift, 1) & gabor.supported(other.mask))
    texture = gabor.detail(strip).roll(shift * ANGLES // gabor.CODE_ANGLES, 1)
    return texture, gabor.responses(gabor.detail(other)).sign() * both


def fit(pairs, steps=120):
    """The rates under which the most bits agree, by gradient ascent on a soft count of them."""
    law, rng = TissueLaw(torch.zeros(len(RINGS), requires_grad=True)), np.random.default_rng(0)
    optimiser, radii = torch.optim.Adam([law.rates], 0.2), (torch.arange(ROWS) + 0.5) / ROWS
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.2 * (1 - step / steps)
        batch = [pairs[index] for index in rng.integers(len(pairs), size=24)]
        textures, bits = map(torch.stack, zip(*(aligned(*pair) for pair in batch), strict=True))
        source = torch.stack([law.move(radii, studied(wide)[0], studied(narrow)[0]) for narrow, wide in batch])
        values = gabor.responses((-(((source[..., None] - radii) * ROWS / 0.6) ** 2) / 2).softmax(2) @ textures)
        optimiser.zero_grad()
        (-(torch.tanh(2 * values / values.detach().std(2, keepdim=True)) * bits).mean()).backward()
        optimiser.step()
    return (law.rates - law.rates.mean()).detach()


def distance_after_edit(narrow, wide, rates):
    TISSUE.rates.copy_(rates)
    ratio, _, code = studied(wide)
    edited = limbal.edit(limbal.read_image(narrow), pupil_ratio=ratio).image
    return hamming.search(gabor.encode(rubber_sheet(edited)), code[None], plain=True)[0][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit-only", action="store_true")
    pairs = {}
    for (_, subject, _), paths in captures("lamp").items():
        if found := [(a, b) for a, b in permutations(paths, 2) if studied(b)[0] - studied(a)[0] > 10]:
            pairs.setdefault(subject, []).extend(found)
    print(f"{sum(map(len, pairs.values()))} pairs of {len(pairs)} subjects")
    print(f"rates fitted to all: {fit(sum(pairs.values(), [])).numpy().round(2)}; shipped: {TISSUE.rates.numpy()}")
    if parser.parse_args().fit_only:
        return

    subjects, rows = sorted(pairs, key=lambda subject: len(pairs[subject])), []
    for fold in range(FOLDS):
        tested = subjects[fold::FOLDS]
        rates = fit([pair for subject in subjects if subject not in tested for pair in pairs[subject]])
        for narrow, wide in (pair for subject in tested for pair in pairs[subject]):
            unedited = hamming.search(studied(narrow)[2], studied(wide)[2][None], plain=True)[0][0]
            rows.append([unedited, *(distance_after_edit(narrow, wide, law) for law in (0 * rates, rates))])
    unedited, linear, law = np.mean(rows, axis=0)
    print(f"mean plain distance: unedited {unedited:.4f}, linear stretch {linear:.4f}, tissue law {law:.4f}")
    print(
        f"the law is {1 - law / linear:.1%} closer than the linear stretch, and {1 - law / unedited:.1%} than no edit"
    )


if __name__ == "__main__":
    main()
