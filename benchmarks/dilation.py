"""Fit the tissue law to Lamp's pairs of unequal pupils, and let a peer judge edits of other subjects.

HDBIF=CHECKOUT python benchmarks/dilation.py [--fit-only]

The fit correlates rings of greys between the peer's circles, so it uses neither Limbal's boundaries nor any iris code.
"""

import argparse
from functools import cache
from itertools import permutations

import cv2
import numpy as np
import torch
from common import captures
from hdbif_adapter import HDBIF, ROWS, rubber_sheet
from scipy.ndimage import map_coordinates
from scipy.optimize import minimize

import limbal
from limbal.eye import tissue
from limbal.eye.tissue import STRIP_LAW, TISSUE, TissueLaw

FOLDS, PEER = 2, HDBIF()
RADII = (torch.arange(ROWS) + 0.5) / ROWS
LINEAR = TissueLaw(torch.ones(1), torch.zeros(1))
QUADRATIC = TissueLaw(torch.full((5,), 0.2), torch.linspace(-0.8, 0.8, 5))  # ρ − Δ·ρ(1 − ρ), to first order in Δ


@cache
def ratio(path):
    return limbal.measure(path).pupil_ratio


@cache
def template(path):
    return PEER.template(limbal.read_image(path))


@cache
def rings(path):
    """Band-passed greys, clipped so that glints and lashes count for little, with each row of unit length."""
    mask, *circles = PEER.segment(image := limbal.read_image(path))
    greys = np.pad(np.log(rubber_sheet(image, *circles) + 5), ((0, 0), (40, 40)), "wrap")
    fine, coarse = (cv2.GaussianBlur(greys, (0, 0), width, None, 0.8)[:, 40:-40] for width in (1.2, 7))
    texture = np.tanh((fine - coarse) / 0.05) * (rubber_sheet(cv2.erode(mask, np.ones((5, 5))), *circles) > 0.9)
    return texture / (np.linalg.norm(texture, axis=1, keepdims=True) + 1e-3)


@cache
def correlations(narrow, wide):
    """Of each row of one with each row of the other, at the best rotation."""
    one, other = rings(narrow), rings(wide)
    shift = np.fft.irfft((np.fft.rfft(one).conj() * np.fft.rfft(other))[4:50].sum(0)).argmax()
    return np.roll(one, shift, axis=1) @ other.T


def fit(subjects):
    """The law under which each ring correlates best with the ring that it moves to, from each subject's pairs.

    A few subjects have most of the pairs, so those count for less, and the quadratic is the prior.
    """
    pairs, weights = sum(subjects, []), np.concatenate([[len(each) ** -0.5] * len(each) for each in subjects])
    tables, indices = np.stack([correlations(*pair) for pair in pairs]), np.indices((len(pairs), ROWS))
    prior = (2 * TISSUE.rings.cumsum(0) - TISSUE.rings - 1).numpy()

    def cost(rates):
        law = TissueLaw(TISSUE.rings, torch.tensor(rates).float())
        rows = np.stack([law.move(RADII, *map(ratio, pair)).numpy() for pair in pairs]) * ROWS - 0.5
        agreement = map_coordinates(tables, [*indices, rows], order=1, mode="nearest")[:, 2:-6].mean(1)
        return 1e-3 * ((rates - prior) ** 2).sum() - np.average(agreement, weights=weights)

    rates = minimize(cost, prior, options={"eps": 0.02, "gtol": 1e-4}).x
    return TissueLaw(TISSUE.rings, torch.tensor(rates - rates.mean()).float())


def distances_after_edits(narrow, wides, law):
    tissue.TISSUE = law
    editor = limbal.Editor(limbal.examine(narrow))
    edits = (editor.edit(pupil_ratio=ratio(wide)).image for wide in wides)
    return [PEER.distance(PEER.template(edited), template(wide)) for edited, wide in zip(edits, wides, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit-only", action="store_true")
    pairs = {}
    for (_, subject, _), paths in captures("lamp").items():
        if found := [(a, b) for a, b in permutations(paths, 2) if ratio(b) - ratio(a) > 10]:
            pairs.setdefault(subject, []).extend(found)
    print(f"{sum(map(len, pairs.values()))} pairs of {len(pairs)} subjects")
    print(f"rates fitted to all: {fit(list(pairs.values())).rates.numpy().round(2)}; shipped: {TISSUE.rates.numpy()}")
    if parser.parse_args().fit_only:
        return

    subjects, columns = sorted(pairs, key=lambda subject: len(pairs[subject])), {}
    for fold in range(FOLDS):
        tested = [pair for subject in subjects[fold::FOLDS] for pair in pairs[subject]]
        fitted = fit([pairs[subject] for subject in subjects if subject not in subjects[fold::FOLDS]])
        for narrow in sorted({narrow for narrow, _ in tested}):
            wides = [wide for first, wide in tested if first == narrow]
            columns.setdefault("unedited", []).extend(PEER.distance(template(narrow), template(each)) for each in wides)
            for name, law in {"linear": LINEAR, "quadratic": QUADRATIC, "strips'": STRIP_LAW, "tissue": fitted}.items():
                columns.setdefault(name, []).extend(distances_after_edits(narrow, wides, law))
    for name, distances in columns.items():
        figures = [(average(distances), average(columns["linear"])) for average in (np.mean, np.median)]
        print(f"{name:10} mean, median:", *(f"{own:.4f} ({1 - own / linear:.1%} closer)" for own, linear in figures))


if __name__ == "__main__":
    main()
