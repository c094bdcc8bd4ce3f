"""Python's side of coordinate descent. See ``_kernels/coordinate.py`` for the problem."""

from typing import Any

import numpy as np

from fastgd._kernels import coordinate as kernels
from fastgd._kernels.gram import BAND
from fastgd._runtime import timing
from fastgd._runtime.buffers import aligned_zeros, whole_registers
from fastgd._runtime.target import LANES
from fastgd._types import Floats

EXACT = 1e-14  # a relative duality gap that is as good as none
_MOST_SWEEPS = 10_000  # for one penalty
_FEWEST_CALLS = 3
_REMEMBERED = 5  # sweeps, from which Anderson's method extrapolates


def path_on_matrix(
    operand: kernels.OnMatrix,
    u: Floats,
    thresholds: Floats,
    scales: Floats,
    f: float,
    target_size: float,
    tol: float = EXACT,
) -> tuple[Floats, float, bool]:
    """The minimum for the thresholds times each scale, f at the last, and whether all converged.

    It moves ``u`` and the operand along. ``target_size`` is the root of twice f at zero.
    """
    n = len(u)
    width = whole_registers(n) | LANES  # an odd count keeps the rows in different cache sets
    lower = aligned_zeros(width + LANES + BAND, width)
    newton = kernels.Newton(lower, np.zeros((1, width)), np.empty(n + 1, np.intp), np.empty(n))
    work = timing.INTERRUPT_INTERVAL
    patience = _MOST_SWEEPS * n * n // work + _FEWEST_CALLS
    solutions, done, calls, converged = np.empty((len(scales), n)), 0, 0, True
    while done < len(scales):
        reached, f = kernels.follow_path(
            operand,
            u,
            thresholds,
            scales[done:],
            f,
            target_size,
            tol,
            newton,
            work,
            solutions[done:],
        )
        done, calls = done + reached, 0 if reached else calls + 1
        if calls > patience:
            solutions[done], converged = u, False
            done, calls = done + 1, 0
    return solutions, f, converged


def descend_on_residuals(
    operand: kernels.OnResiduals, u: Floats, thresholds: Floats, least_move: float
) -> None:
    """Move ``u`` and the operand along, until no slope moves by more than ``least_move``."""
    residuals, shares = operand.residuals, operand.shares

    def cost(slopes: Floats, residuals: Floats) -> float:
        squares = (residuals[:-1] + residuals[-1]) ** 2
        loss = (squares if shares is None else squares * shares).mean() / 2
        return loss + ((operand.ridge * slopes / 2) * slopes + thresholds * np.abs(slopes)).sum()

    slopes, states = (
        np.empty((_REMEMBERED + 1, len(u))),
        np.empty((_REMEMBERED + 1, len(residuals))),
    )
    for count in range(_MOST_SWEEPS):
        if kernels.sweep(operand, u, thresholds, 1.0)[2] <= least_move:
            return
        slot = count % len(slopes)
        slopes[slot], states[slot] = u, residuals
        if slot == _REMEMBERED:
            mixture = _anderson_weights(np.diff(slopes, axis=0))
            guess: Any = [np.einsum("i,ij->j", mixture, rows[1:]) for rows in (slopes, states)]
            if cost(*guess) < cost(u, residuals):
                u[:], residuals[:] = guess


def _anderson_weights(moves: Floats) -> Floats:
    """The weights, with a sum of 1, of the shortest combination of the last moves."""
    products = np.einsum("ik,jk->ij", moves, moves)
    products.flat[:: len(products) + 1] *= 1 + 1e-10
    weights = np.linalg.lstsq(products, np.ones(len(moves)))[0]
    return weights / (weights.sum() or 1.0)
