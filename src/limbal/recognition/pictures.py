"""Pictures of strips, of templates, and of where two iris codes disagree."""

import numpy as np

from limbal.analysis.strips import ANGLES
from limbal.recognition.elastic import SECTORS, SLIP, search, with_slipped_rows
from limbal.recognition.gabor import CODE_ANGLES
from limbal.recognition.hamming import STEP

BLACK, WHITE, HIDDEN = (20, 22, 26), (236, 238, 240), (70, 92, 120)
AGREES, DIFFERS = (18, 74, 62), (255, 150, 60)


def strip_picture(strip: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """An 8-bit strip in RGB, with its contrast stretched, and tinted where it is `hidden`."""
    low, high = np.percentile(strip if hidden.all() else strip[~hidden], (0.5, 99.5))
    picture = np.dstack([np.interp(strip, (low, high + 1), (30, 235))] * 3)
    picture[hidden] = 0.2 * picture[hidden] + 0.8 * np.array(HIDDEN)
    return picture.astype(np.uint8)


def features_picture(features: np.ndarray) -> np.ndarray:
    """An iris code's bits, or any other matcher's features as greys. The last axis runs across."""
    if features.dtype == np.uint64 and features.shape[-2:] == (2, CODE_ANGLES):
        code, mask = _bits(_variants(features)[0])
        return _painted(code, mask, BLACK, WHITE)
    rows = np.atleast_2d(features).reshape(-1, features.shape[-1]).astype(float)
    greys = np.interp(rows, (rows.min(), rows.max()), (0, 255)).astype(np.uint8)
    return greys.repeat(max(1, ANGLES // greys.shape[1]), axis=1)


def disagreement(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which bits (64, CODE_ANGLES) of two learned codes differ, and which both show, once aligned as the matcher does.

    Columns are the first code's, and rows run from the pupil outwards.
    """
    fits = [(*_aligned(second, first), False), (*_aligned(first, second), True)]
    _, shift, words, swapped = min(fits, key=lambda fit: fit[0])
    differing, both = _bits(np.roll(words, -shift * swapped, -1))
    return differing, both


def disagreement_picture(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _painted(*disagreement(first, second), AGREES, DIFFERS)


def _aligned(probe: np.ndarray, reference: np.ndarray) -> tuple[float, int, np.ndarray]:
    """The matcher's distance and shift, and words (2, CODE_ANGLES) of the differing and the shared bits."""
    variants, reference = _variants(probe), _variants(reference)[:1]
    (distance,), (rotation,) = search(variants, reference)
    shift = round(rotation / STEP)
    slips = sorted(range(shift - SLIP, shift + SLIP + 1), key=lambda slip: abs(slip - shift))
    code, mask = np.concatenate([np.roll(with_slipped_rows(variants), each, -1) for each in slips]).swapaxes(0, 1)
    both = mask & reference[0, 1]
    words = np.stack([(code ^ reference[0, 0]) & both, both]).reshape(2, len(both), SECTORS, -1)
    differing, seen = np.bitwise_count(words).sum(-1, dtype=int)
    return distance, shift, words[:, (seen - 2 * differing).argmax(0), range(SECTORS)].reshape(2, -1)


def _variants(code: np.ndarray) -> np.ndarray:
    return code.reshape(-1, 2, CODE_ANGLES)


def _bits(words: np.ndarray) -> np.ndarray:
    """Words (2, CODE_ANGLES) as booleans (2, 64, CODE_ANGLES)."""
    return (words[:, None] >> np.arange(64, dtype=np.uint64)[:, None] & np.uint64(1)).astype(bool)


def _painted(bits: np.ndarray, seen: np.ndarray, off: tuple[int, ...], on: tuple[int, ...]) -> np.ndarray:
    """RGB, as large as a strip."""
    return np.array([HIDDEN, off, on], np.uint8)[seen * (1 + bits)].repeat(ANGLES // CODE_ANGLES, axis=1)
