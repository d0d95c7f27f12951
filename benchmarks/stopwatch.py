"""Timing that works on a busy machine, and in a peer's environment."""

import time
import timeit


def best_of(runs, function, *arguments):
    """The least CPU seconds of several calls."""
    return min(timeit.repeat(lambda: function(*arguments), timer=time.process_time, repeat=runs, number=1))
