"""The threshold δ = 1.35 σ, for the scale σ of Huber's proposal 2.

At that scale, the residuals of J's minimum have a mean square of σ² once they are clipped at δ. Let
q be that mean square over σ². It rises with 1/σ², and does so in a straight line for as long as the
same rows are within δ. So the secant method soon finds where it is 1.
"""

import math
from collections.abc import Callable

from fastgd._solvers.huber.target import HuberSolver, Iterates, State, Target
from fastgd._types import Floats

EPSILON = 1.35  # which keeps 95% of the efficiency of least squares, if the noise is normal

_SLACK = 0.1  # times σ (q − 1): how far to solve for θ while the scale is still wrong
_LONGEST_STEP = 1e4  # the factor by which 1/σ² may change
_MOST_STEPS = 100


def fit_scale(
    target: Target,
    minimize: HuberSolver,
    state: State,
    least_threshold: Callable[[Floats], float],
    tol: float,
) -> Iterates:
    """If nearly half the rows can be fitted exactly, σ is 0, and δ stops at its least."""

    def mismatch(state: State) -> float:
        """q − 1, or 0 if δ should fall and cannot."""
        excess = state.clipped_square / state.threshold * EPSILON**2 / state.threshold - 1
        return max(excess, 0.0) if state.threshold <= 2 * least_threshold(state.theta) else excess

    def slack(state: State) -> float:
        return _SLACK * abs(mismatch(state)) * state.threshold / EPSILON

    # Below, u is 1/σ² in units of its first value.
    unit, earlier = state.threshold, None
    last_u, last_excess, low, high = 0.0, -1.0, 0.0, math.inf
    for _ in range(_MOST_STEPS):
        state, solved = yield from minimize(state, slack)
        u, excess = (unit / state.threshold) ** 2, mismatch(state)
        if not solved or abs(excess) <= max(tol, target.rounding(state.theta) / state.threshold):
            return state, solved
        low, high = (u, high) if excess < 0 else (low, u)
        slope = (excess - last_excess) / (u - last_u)
        guess = u - excess / slope if slope > 0 else -math.copysign(math.inf, excess)
        guess = min(max(guess, u / _LONGEST_STEP), u * _LONGEST_STEP)
        if not low < guess < high:
            guess = math.sqrt(low * high)
        threshold = max(unit / math.sqrt(guess), least_threshold(state.theta))
        if threshold == state.threshold:
            break

        theta = best = minimize.estimate(state)
        if earlier and abs(excess) < abs(last_excess):  # θ is linear in δ, too
            share = (threshold - state.threshold) / (earlier.threshold - state.threshold)
            theta = theta + max(share, -1.0) * (earlier.theta - theta)
        earlier, last_u, last_excess = state._replace(theta=best), u, excess
        yield (state := target.measure(theta, threshold))
    return state, False
