"""What a fit can raise or warn of, beyond ``ValueError`` and ``TypeError``."""

from typing import Any

import numpy as np

from fastgd._api.result import FitResult
from fastgd._objective.objective import Objective
from fastgd._solvers.options import RunOptions


class DivergenceError(ArithmeticError):
    """The cost rose, because the learning rate is too large for this data.

    Attributes
    ----------
    limit : float
        The largest stable rate at this momentum, for steps on all the rows.
    result : FitResult
        The run up to and including that step.
    """

    def __init__(self, limit: float, result: FitResult, standardized: bool = False) -> None:
        alpha, fitted = np.max(result.alpha), result._objective
        if fitted and fitted.batch_size:
            cause = (
                f"alpha={alpha:.4g} is too large for batches of {fitted.batch_size:,}, which need "
                f"a smaller rate than all the rows do (at most {limit:.4g})"
            )
        elif np.ndim(result.alpha):
            cause = f"alpha's rates reach {alpha:.4g}, and the largest stable rate is {limit:.4g}"
        elif result.huber:
            cause = f"alpha={alpha:.4g} is above {limit:.4g}, the largest rate sure to be stable"
        else:
            cause = f"alpha={alpha:.4g} is above {limit:.4g}, the largest stable rate for this data"
        super().__init__(
            f"the cost rose at step {result.n_iter}: {cause}. Try "
            f"alpha={suggested_rate(limit, result):.2g}, "
            f"{'' if standardized else 'put the columns on one scale with standardize=True, '}"
            f"or leave alpha out to get the {'' if result.huber else 'least-squares '}solution."
        )
        self.limit, self.result, self._standardized = limit, result, standardized

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.limit, self.result, self._standardized)


def suggested_rate(limit: float, result: FitResult) -> float:
    """A rate to try after a divergence.

    A batch's Hessian has a norm of about L plus the whole Hessian's trace over the batch's size.
    """
    fitted = result._objective
    if not (fitted and fitted.batch_size):
        return limit / 2
    noise = len(result.theta) / fitted.batch_size / (1 - fitted.momentum)  # at most, over L
    return min(limit / 2 / (1 + noise), float(np.max(result.alpha)) / 3)


class ConvergenceWarning(UserWarning):
    """A fit that was to run until it converged stopped short."""


def convergence_remedy(objective: Objective, options: RunOptions, used_all_steps: bool) -> str:
    """What to do about a fit that stopped short."""
    if options.stepping.batch_size:
        return "Batches settle only if the rate falls. Pass iters without tol, for so many steps."
    if options.alpha is not None:
        used_all_rates = options.schedule is not None and options.iters == len(options.schedule)
        longer = "Pass more rates" if used_all_rates else "Raise iters"
        scaling = "" if objective.standardize else "pass standardize=True, "
        return f"{longer}, {scaling}or leave alpha out to get the solution."
    if used_all_steps:
        return "Raise iters."
    other = ""
    if options.method in ("fused", "krylov"):
        other = f", or try method='{'auto' if objective.huber else 'gram'}'"
    return f"Some columns are nearly dependent: drop them or pass l2{other}."
