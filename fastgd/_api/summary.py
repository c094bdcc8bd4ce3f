"""Standard errors, tests and intervals for the least-squares solution."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Literal

from fastgd._api.errors import ConvergenceWarning
from fastgd._api.fit import as_result
from fastgd._api.options import (
    read_choice,
    read_objective,
    read_real,
    read_threads,
    read_wanted,
)
from fastgd._api.summary_table import Summary, distributions
from fastgd._data.accumulator import Accumulated
from fastgd._data.dataset import Wanted
from fastgd._data.opening import Input, open_data
from fastgd._objective.objective import Objective
from fastgd._runtime import memory
from fastgd._solvers import planner, reading
from fastgd._solvers.options import TO_SOLUTION
from fastgd._solvers.solution import solve
from fastgd._solvers.standard_errors import estimate, require_freedom

# Opens the data again as `Wanted` says, calls a function on each piece, and returns the weighted
# mean of the results.
SecondRead = Callable[[Wanted, Callable[..., tuple[Any, ...]]], tuple[Any, ...]]


def summary(
    X: Any,
    y: Any = None,
    *,
    errors: Literal["classical", "hc1", "hc3"] = "classical",
    level: float = 0.95,
    fit_intercept: bool | Literal["auto"] = "auto",
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    threads: int | None = None,
) -> Summary:
    """Find the least-squares solution, with its standard errors, tests and intervals.

    The conventions are those of statsmodels' ``OLS`` and ``WLS`` with ``use_t=True``, except that
    rows of weight 0 do not count. It needs SciPy.

    Parameters
    ----------
    X, y : as for `fit`, with one target
        `Moments` need no ``y``.
    errors : "classical", "hc1" or "hc3"
        The last two allow for noise whose variance differs from row to row. They read the data a
        second time, which `Moments` cannot be.
    level : float
        The confidence level of the intervals.

    The other options are those of `fit`.

    Returns
    -------
    Summary

    Examples
    --------
    >>> line = summary([1, 2, 3, 4], [3.1, 4.9, 7.2, 8.8])
    >>> line.theta.round(2), line.stderr.round(3)
    (array([1.15, 1.94]), array([0.248, 0.091]))
    """
    objective, threads = read_objective(fit_intercept, 0.0), read_threads(threads)
    errors = read_choice("errors", errors, ("classical", "hc1", "hc3"))  # type: ignore[assignment]
    if not 0 < (level := read_real("level", level)) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}.")
    if errors != "classical" and isinstance(X, Accumulated):
        raise ValueError(
            f"errors={errors!r} needs each row's residual, and Moments cannot be read again. "
            "Pass the data itself, or use errors='classical'."
        )
    distributions()
    given = open_data(X, y, sample_weight, threads, read_wanted(objective, missing))

    def second_pass(wanted: Wanted, function: Callable[..., tuple[Any, ...]]) -> tuple[Any, ...]:
        reopened = open_data(X, y, sample_weight, threads, wanted) if given.lazy else given
        return reopened.average(function)

    return summarize(given, objective, errors, level, second_pass)


def summarize(
    given: Input, objective: Objective, errors: str, level: float, second_pass: SecondRead
) -> Summary:
    if given.columns.k > 1:
        raise ValueError(
            f"summary takes one target, but y has {given.columns.k}. Call it for each."
        )
    memory.require_r_factor(given.columns.n, "summary", "Leave some columns or levels out.")
    data = reading.read(given, "gram")
    if data.source.m < data.source.n:
        require_freedom(data.source.m, data.source.n, "up to ")
    run = solve(data, objective, TO_SOLUTION, None, planner.DIRECT)
    result = as_result(run, objective, TO_SOLUTION)
    if not run.converged:
        message = "Some columns are so nearly dependent that few digits are right. Leave some out."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    second = functools.partial(second_pass, result._model().wanted)
    found = estimate(run, given.total_weight(), errors, second)
    return Summary.of(
        result,
        found.theta_root,
        found.unidentified,
        errors=errors,
        level=level,
        sigma=found.sigma,
        r2=found.r2,
        adjusted_r2=found.adjusted_r2,
        f=found.f,
        df=found.df,
        rows=found.rows,
        _tested=found.tested,
        _shift=found.whitening.shift,
        _root=found.root,
        _null=found.whitening.null,
    )
