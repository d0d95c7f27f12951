"""The compiled loop that counts the bits of many iris codes. Importing it loads Numba, which is slow."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

Tally = tuple[Any, Any]  # the bits that two codes both show, and those of them that differ


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return numba.njit(function, nogil=True)


def _popcount(context: Any, word: Any) -> Any:
    return numba.int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_count_ones: Any = intrinsic(_popcount)


@_compiled
def _add(tally: Tally, code: np.uint64, mask: np.uint64, reference: np.ndarray, angle: np.uint64) -> Tally:
    both = mask & reference[1, angle]
    return tally[0] + _count_ones(both), tally[1] + _count_ones((code ^ reference[0, angle]) & both)


@_compiled
def count_bits(
    variants: np.ndarray, references: np.ndarray, starts: np.ndarray, width: int, tallies: np.ndarray
) -> None:
    """Fill `tallies` as `hamming.count_bits` does. No bounds are checked."""
    _, count, _, sectors, shifts = tallies.shape
    for first in range(0, count, 4):  # loading the shifted probe is the slow part, so four references share it
        four = first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)
        a, b, c, d = references[four[0]], references[four[1]], references[four[2]], references[four[3]]
        for variant in range(len(variants)):
            for sector in range(sectors):
                for shift in range(shifts):
                    in_a = in_b = in_c = in_d = 0, 0
                    own, other = starts[shift, 0] + sector * width, starts[shift, 1] + sector * width
                    for step in range(width):
                        place, angle = np.uint64(own + step), np.uint64(other + step)
                        code, mask = variants[variant, 0, place], variants[variant, 1, place]
                        in_a, in_b = _add(in_a, code, mask, a, angle), _add(in_b, code, mask, b, angle)
                        in_c, in_d = _add(in_c, code, mask, c, angle), _add(in_d, code, mask, d, angle)
                    for which, (seen, differing) in enumerate((in_a, in_b, in_c, in_d)):
                        tallies[0, four[which], variant, sector, shift] = seen
                        tallies[1, four[which], variant, sector, shift] = differing
