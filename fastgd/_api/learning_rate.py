"""Which learning rates suit a data set."""

import math
from typing import Any, Literal, NamedTuple

from fastgd._api.options import read_objective, read_stepping, read_threads, read_wanted
from fastgd._data.conversion.matrices import NO_TARGETS
from fastgd._data.opening import open_data
from fastgd._solvers import planner, reading
from fastgd._solvers.eigenvalues import extreme_eigenvalues
from fastgd._solvers.problem import Problem


class LearningRate(NamedTuple):
    """The range of useful rates, from the largest eigenvalue L of J's Hessian.

    Attributes
    ----------
    limit : float
        Any larger rate diverges. It is 2 / L, or 2 (1 + μ) / L with momentum μ, and that over
        1 + 2μ with Nesterov's.
    safe : float
        Half of that. Without momentum, no parameter direction then overshoots.
    condition : float
        L over the smallest eigenvalue: at the rate 1 / L, about the number of steps in which
        the error falls by a factor of e. It is infinite if the minimum is not unique. With
        more than 600 columns it may be an estimate, and is never too large.
    """

    limit: float
    safe: float
    condition: float


def learning_rate(
    X: Any,
    *,
    fit_intercept: bool | Literal["auto"] = "auto",
    standardize: bool = False,
    l2: float = 0.0,
    l1: float = 0.0,
    scale_penalty: bool = False,
    huber: float | None = None,
    momentum: float = 0.0,
    nesterov: bool = False,
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    threads: int | None = None,
) -> LearningRate:
    """Return the learning rates that suit ``X``, for the same options of `fit`.

    ``l1`` and ``huber`` add no curvature, so they do not change the answer.

    Examples
    --------
    >>> round(learning_rate([1, 2, 3]).limit, 4)
    0.3606
    >>> round(learning_rate([1000, 2000, 3000], standardize=True).safe, 4)
    1.0
    """
    objective = read_objective(fit_intercept, l2, standardize, l1, scale_penalty, huber)
    objective, stepping = objective._replace(huber=None), read_stepping(momentum, nesterov)
    wanted = read_wanted(objective, missing)
    data = reading.read(open_data(X, NO_TARGETS, sample_weight, read_threads(threads), wanted))
    problem = Problem(data, objective, full=planner.eigenvalues_by_matrix(data.source, both=True))
    least, most = extreme_eigenvalues(problem)
    limit = stepping.stable_limit(most) if most > 0 else math.inf
    return LearningRate(limit, limit / 2, max(most / least, 1.0) if least > 0 else math.inf)
