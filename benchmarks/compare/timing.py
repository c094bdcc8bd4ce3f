"""Time contenders side by side."""

import math
import statistics
import time

import numba
import numpy as np

from benchmarks.compare.tables import Ratio, Seconds

_ROUNDS = 3
_REST = 0.12  # seconds for the last contender's threads to stop spinning
_BURST = 0.03  # seconds of calls that make one sample
_SLOW = 0.3  # seconds: a contender that takes longer, and is far behind, gets one sample


def race(contenders, agree, rounds=_ROUNDS, rest=_REST):
    """The median seconds of each function. They take turns, so that all meet the same noise.

    ``agree(name, answer)`` checks each one's first answer, which is not timed.
    """
    samples = {name: [] for name in contenders}
    for name, run in contenders.items():
        agree(name, run())
    for _ in range(rounds):
        best = sorted(min(times, default=math.inf) for times in samples.values())
        for name, run in contenders.items():
            if min(samples[name], default=0) < max(_SLOW, 2 * best[:2][-1]):
                time.sleep(rest)
                samples[name].append(_sample(run))
    return {name: statistics.median(times) for name, times in samples.items()}


def _sample(run):
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < _BURST or not calls:
        run()
        calls += 1
    return elapsed / calls


def error(answer, expected):
    return np.abs(np.asarray(answer) - expected).max() / np.abs(expected).max()


def same_as(expected, tolerance):
    """An ``agree`` for `race`. A contender that returns None has no answer to check."""

    def agree(name, answer):
        if answer is not None and not error(answer, expected) <= tolerance:
            raise ArithmeticError(f"{name} is off by {error(answer, expected):.1e}")

    return agree


@numba.njit(parallel=True)
def _add_up(words):
    total = np.uint64(0)
    for i in numba.prange(len(words)):
        total += words[i]
    return total


def bare_read(*arrays, times=1):
    """Read every byte, on all threads, and do next to nothing with it."""
    for _ in range(times):
        for array in arrays:
            _add_up(array.ravel("K").view(np.uint64))


def fastest(seconds, among):
    name = min(among, key=seconds.get)
    return name, seconds[name]


def versus(ours, peers, tolerance, expected=None, **options):
    """fastgd's time, and the name of the fastest peer with the lead over it."""
    agree = same_as(ours() if expected is None else expected, tolerance)
    seconds = race({"fastgd": ours, **peers}, agree, **options)
    peer, theirs = fastest(seconds, peers)
    return Seconds(seconds["fastgd"]), peer, Ratio(theirs / seconds["fastgd"])
