"""Matching learned codes: each sector may slip a little round and across the iris, and pairs are scored by evidence.

The evidence of a pair is its agreeing bits less its differing ones, over the root of all that both codes show. That is
a z-score up to a constant, so one threshold suits a clear pair and one with little in common to compare.
"""

import numpy as np

from limbal.recognition.code_network import CODE_BITS
from limbal.recognition.gabor import CODE_ANGLES
from limbal.recognition.hamming import STEP, checked, counter

# From benchmarks/recognition.py and benchmarks/poor_images.py:
SHIFTS = 34  # each way, of 1.4° each
SECTORS, SLIP = 8, 2  # each sector slips by up to this many shifts, and by one row
NOMINAL_BITS = 4096  # more earn no more evidence, so that the distance is then the plain Hamming distance
BITS_PER_EVIDENCE = 32  # the fewest, so that a handful of bits never make a match, however well they agree
SAMPLED = 4  # the first pass over a long list reads one angle in so many
# Each pass hands on one reference in so many, and at least so many. From benchmarks/search.py.
SHORTLIST_SHARE, RIGID_SHORTLIST, ELASTIC_SHORTLIST = 8, 4096, 512
# From benchmarks/recognition.py, in units of evidence:
SLIP_HANDICAP = 1.0  # for each root of a sector's bits
ELASTIC_HANDICAP = 2.8  # the rest of what slipping gains a non-mated pair
VARIANT_HANDICAP = 1.0  # what it gains from a choice among k variants, over ln k
CERTAIN = 32.0  # evidence beyond which slips count for little, so that a near copy keeps its Hamming distance
RIGID_BLOCK, ELASTIC_BLOCK = 512, 48  # references whose tallies stay in the processor's cache

_EVERY = np.arange(-SHIFTS, SHIFTS + 1)
# The first columns of the wrapped probe and reference, at each shift. They share the shift, so that sectors, and thus
# distances, are the same whichever code is the probe.
_ELASTIC = SHIFTS + np.stack([_EVERY - _EVERY // 2, -(_EVERY // 2)], axis=1)


def search(variants: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance of a probe's codes (k, 2, angles) to each of (n, 2, angles), and its rotation from each in degrees.

    The distance is 0.5 − evidence / (2·√NOMINAL_BITS), from 0 to 0.5. A long list goes through a cascade: rigidly on
    a sample of the angles, rigidly on all, then elastically. Those that a pass puts far down keep its distance.
    """
    variants, references = _wrapped(checked(variants)), checked(references)
    evidence, shifts = np.zeros((2, len(references)), np.float32)
    promising, handicap = np.arange(len(references)), VARIANT_HANDICAP * np.log(len(variants))
    for step, shortlist in (SAMPLED, RIGID_SHORTLIST), (1, ELASTIC_SHORTLIST):
        if len(promising) > shortlist:
            for first in range(0, len(promising), RIGID_BLOCK):
                some = promising[first : first + RIGID_BLOCK]
                evidence[some], shifts[some] = _rigid(variants, references[some, :, ::step], handicap)
            kept = max(shortlist, len(promising) // SHORTLIST_SHARE)
            promising = np.sort(promising[np.argsort(evidence[promising], kind="stable")[-kept:]])
    slipped = with_slipped_rows(variants)
    for first in range(0, len(promising), ELASTIC_BLOCK):
        some = promising[first : first + ELASTIC_BLOCK]
        seen, surplus = _tally(slipped, _wrapped(references[some]), _ELASTIC, SECTORS, CODE_ANGLES // SECTORS)
        evidence[some], shifts[some] = _elastic(seen, surplus, handicap)
    distances = (0.5 - evidence / np.float32(2 * NOMINAL_BITS**0.5)).clip(0, 0.5)
    return distances, np.where(distances < 0.5, -shifts * STEP, 0)


def with_slipped_rows(codes: np.ndarray) -> np.ndarray:
    """Codes (k, 2, angles), and after them the same a row further out and a row further in."""
    return np.concatenate([codes, codes << np.uint64(CODE_BITS), codes >> np.uint64(CODE_BITS)])


def _rigid(variants: np.ndarray, references: np.ndarray, handicap: float) -> tuple[np.ndarray, np.ndarray]:
    """The evidence and the shift of each reference, at every second shift. They may hold only every nth angle."""
    step, columns = CODE_ANGLES // references.shape[2], SHIFTS + _EVERY[::2]
    order = np.argsort(np.arange(variants.shape[2]) % step, kind="stable")  # so that every nth angle is adjacent
    starts = np.stack([np.argsort(order)[columns], 0 * columns], axis=1)
    tallies = _tally(variants.take(order, axis=2), references, starts, 1, CODE_ANGLES // step)
    each = _evidence(*(step * tallies)).max(1)[:, 0]
    return each.max(1) - handicap, _EVERY[::2][each.argmax(1)]


def _elastic(seen: np.ndarray, surplus: np.ndarray, handicap: float) -> tuple[np.ndarray, np.ndarray]:
    """The evidence and the shift of each reference, from tallies (references, variants, sectors, shifts)."""
    rigid = _evidence(seen[:, 0].sum(1), surplus[:, 0].sum(1))
    seen, surplus = seen.mean(1), surplus.max(1)
    shifts = _peak(_evidence(seen.sum(1), surplus.sum(1))) - SHIFTS
    for _ in range(SLIP):
        np.maximum(surplus[..., 1:], surplus[..., :-1], out=surplus[..., 1:])
        np.maximum(surplus[..., :-1], surplus[..., 1:], out=surplus[..., :-1])
    elastic = _evidence(seen.sum(1), (surplus - SLIP_HANDICAP * np.sqrt(seen)).sum(1))
    best = elastic.max(1) - ELASTIC_HANDICAP - handicap
    return np.maximum(rigid.max(1), np.minimum(best, CERTAIN + (best - CERTAIN) / 4)), shifts


def _evidence(seen: np.ndarray, surplus: np.ndarray) -> np.ndarray:
    return np.minimum(surplus / np.sqrt(np.maximum(seen + 1e-3, seen**2 / NOMINAL_BITS)), seen / BITS_PER_EVIDENCE)


def _peak(curves: np.ndarray) -> np.ndarray:
    """Where each row is highest, between its columns: the top of a parabola through three."""
    top = curves.argmax(1).clip(1, curves.shape[1] - 2)
    before, at, after = np.take_along_axis(curves, top[:, None] + [-1, 0, 1], axis=1).T
    return top + ((after - before) / np.maximum(2 * (2 * at - before - after), 1e-6)).clip(-1, 1)


def _tally(variants: np.ndarray, references: np.ndarray, starts: np.ndarray, sectors: int, width: int) -> np.ndarray:
    """The bits that both codes show, and how many more of them agree than differ."""
    tallies = np.empty((2, len(references), len(variants), sectors, len(starts)), np.float32)
    counter(len(references) * len(variants))(variants, references, starts, width, tallies)
    tallies[1] = tallies[0] - 2 * tallies[1]
    return tallies


def _wrapped(codes: np.ndarray) -> np.ndarray:
    return np.concatenate([codes[..., -SHIFTS:], codes, codes[..., :SHIFTS]], axis=-1)
