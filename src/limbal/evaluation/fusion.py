"""Two-eye fusion by the sum rule: the mean of the left eyes' distance and the right eyes'."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from limbal.evaluation.metrics import Curve
from limbal.evaluation.scores import Scores, curve_of


def fuse_eyes(scores: Scores) -> tuple[Scores, dict[str, Curve]] | None:
    """The scores of two-eye presentations, and each eye's own curve over the same pairs. None if there are none.

    Where one eye's comparison failed, the other's stands alone.
    """
    left, right = _presentations(scores)
    if not left:
        return None
    (lefts, left_keys), (rights, right_keys) = (_pairs_among(scores, eyes) for eyes in (left, right))
    _, in_left, in_right = np.intersect1d(left_keys, right_keys, return_indices=True)
    eyes, scale = {"left eye": lefts[in_left], "right eye": rights[in_right]}, scores.system.scale
    fused = eyes["left eye"].copy()
    if fused["mated"].all() or not fused["mated"].any():
        return None
    first, second = (pairs["distance"] for pairs in eyes.values())
    fused["distance"] = np.where(
        np.maximum(first, second) == scale.failed, np.minimum(first, second), (first + second) / 2
    )
    system, samples = replace(scores.system, threshold=None), [scores.samples[index] for index in left]
    both = replace(Scores.of(system, "score file", samples, fused), searches=None)
    return both, {name: curve_of(pairs, scale) for name, pairs in eyes.items()}


def _presentations(scores: Scores) -> tuple[list[int], list[int]]:
    """A subject's first left and first right image of a session go together, then the second, in the order of paths.

    Probes go with probes, where they are apart from the references.
    """
    samples = scores.samples
    if not any(sample.entry.eye for sample in samples):
        return [], []
    is_probe, is_reference = (
        np.bincount(scores.pairs[side], minlength=len(samples)) > 0 for side in ("probe", "reference")
    )
    sides = is_probe & (not (is_probe & is_reference).any())
    sittings: dict[tuple, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, sample in sorted(enumerate(samples), key=lambda item: item[1].entry.path):
        sittings[sample.entry.subject, sample.entry.session, sides[index]][sample.entry.eye].append(index)
    both = [pair for eyes in sittings.values() for pair in zip(eyes["L"], eyes["R"], strict=False)]
    return [left for left, _ in both], [right for _, right in both]


def _pairs_among(scores: Scores, chosen: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of these samples, renumbered by their places, and a key for each that ignores its order."""
    places = np.full(len(scores.samples), -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    pairs = scores.pairs[(places[scores.pairs["probe"]] >= 0) & (places[scores.pairs["reference"]] >= 0)]
    pairs["probe"], pairs["reference"] = first, second = places[pairs["probe"]], places[pairs["reference"]]
    return pairs, np.minimum(first, second).astype(np.int64) * len(chosen) + np.maximum(first, second)
