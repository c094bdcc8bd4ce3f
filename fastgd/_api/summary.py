"""Standard errors, tests and intervals for the least-squares solution."""

import functools
import math
import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal

import numpy as np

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
from fastgd._data.conversion.arrays import counted
from fastgd._data.dataset import Wanted
from fastgd._data.opening import Input, open_data
from fastgd._data.sources.r_factor import RFactor
from fastgd._data.tsqr import as_r_factor
from fastgd._objective.objective import Objective
from fastgd._runtime import memory
from fastgd._solvers import inference, planner, reading
from fastgd._solvers.options import TO_SOLUTION
from fastgd._solvers.solution import solve
from fastgd._solvers.standardized import StandardizedProblem
from fastgd._types import Floats

# Makes another pass over the data, read so, and gives the weighted mean of a function's values.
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

    def again(wanted: Wanted, function: Callable[..., tuple[Any, ...]]) -> tuple[Any, ...]:
        return (open_data(X, y, sample_weight, threads, wanted) if given.lazy else given).average(
            function
        )

    return summarize(given, objective, errors, level, again)


def summarize(
    given: Input, objective: Objective, errors: str, level: float, again: SecondRead
) -> Summary:
    if given.columns.k > 1:
        raise ValueError(
            f"summary takes one target, but y has {given.columns.k}. Call it for each."
        )
    memory.require_r_factor(given.columns.n, "summary", "Leave some columns or levels out.")
    data = reading.read(given, "gram")
    if data.source.m < data.source.n:
        _require_freedom(data.source.m, data.source.n, "up to ")
    options = TO_SOLUTION
    run = solve(data, objective, options, None, planner.DIRECT)
    problem, result = run.problem, as_result(run, objective, options)
    if not run.converged:
        message = "Some columns are so nearly dependent that few digits are right. Leave some out."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    standardized = StandardizedProblem(problem, hold=False)
    factor = as_r_factor(data.source, problem.full_statistics())
    assert factor is not None
    whitening, unknown = inference.whiten(standardized, factor)
    rows, rank = data.source.rows_with_weight(), len(whitening.coordinates)
    if not rank:
        raise ValueError("X is all zeros and there is no intercept, so nothing can be estimated.")
    df = _require_freedom(rows, rank)
    parameters = problem.to_parameters(run.theta)
    if standardized.intercept:  # the caller's intercept has lost digits, if X is far from zero
        high, low = factor.mean
        parameters[0, 0] = high[0] + (low[0] - low[1:] @ parameters[0, 1:])
    residual = 2 * float(standardized.measured_cost(parameters, run.cost)[0])  # its mean square

    weight = given.total_weight()
    covariance = np.eye(rank) * residual / df  # in whitened coordinates
    if errors != "classical":
        function = functools.partial(
            inference.robust_covariance, whitening, parameters, weight, errors == "hc3"
        )
        (covariance,) = again(result._model().wanted, function)
        covariance = covariance * (rows / df if errors == "hc1" else 1.0)

    # The model that the tests compare with is a constant, if the columns can make one.
    constant = standardized.intercept or inference.spans_constant(standardized, factor, rank)
    fitted = (factor.rows if constant else factor.rows_about_zero())[:, 1:] @ parameters[0, 1:]
    explained = float(fitted @ fitted)
    with np.errstate(all="ignore"):  # a fit may be perfect, and y may be constant
        r2 = np.divide(explained, explained + residual)
        adjusted_r2 = 1 - np.divide(residual, explained + residual) * (rows - constant) / df
        f = np.divide(explained * df, residual * (rank - constant))
        if errors != "classical":
            f = _wald(whitening, factor, parameters, covariance, constant) / np.float64(
                rank - constant
            )

    values, vectors = (
        np.linalg.eigh(covariance) if errors != "classical" else (covariance.diagonal(), None)
    )
    root = whitening.coordinates if vectors is None else vectors.T @ whitening.coordinates
    root = root * np.sqrt(np.maximum(values, 0))[:, None]
    layout = problem.layout
    own_root = layout.to_theta(whitening.of_parameters(root)[:, None, :]).reshape(rank, -1)
    unidentified = layout.to_theta(unknown[None]).ravel()
    return Summary.of(
        result,
        own_root,
        unidentified,
        errors=errors,
        level=level,
        sigma=math.sqrt(residual / df) * _square_root(weight),
        r2=float(r2),
        adjusted_r2=float(adjusted_r2),
        f=float(f) if rank > constant else math.nan,
        df=df,
        rows=rows,
        _tested=rank - constant,
        _shift=whitening.shift,
        _root=root,
        _null=whitening.null,
    )


def _require_freedom(rows: int, parameters: int, qualifier: str = "") -> int:
    if rows <= parameters:
        raise ValueError(
            f"There are no degrees of freedom left to estimate errors from: {counted(rows, 'row')} "
            f"for {qualifier}{counted(parameters, 'parameter')}. Add rows, or leave columns out."
        )
    return rows - parameters


def _wald(
    whitening: inference.Whitening,
    factor: RFactor,
    parameters: Floats,
    covariance: Floats,
    constant: bool,
) -> float:
    """Wald's statistic for the hypothesis that the fit is a constant, or else that it is zero."""
    coordinates, rows = whitening.coordinates, factor.rows[:, 1:]
    # The whitened coordinates of a constant, and of the fit less its mean.
    mean = np.append(1, factor.mean[0, 1:] - whitening.shift + factor.mean[1, 1:])
    ones = coordinates @ mean
    fit = coordinates[:, 1:] @ (rows.T @ (rows @ parameters[0, 1:]))
    if not constant:
        fit += ones * (mean @ parameters[0])
    else:
        others = np.eye(len(ones)) - np.outer(ones, ones) / (ones @ ones)
        covariance = others @ covariance @ others
    return float(fit @ np.linalg.lstsq(covariance, fit, 1e-13)[0])


def _square_root(weight: Fraction) -> float:
    """That of a fraction that may be too large or too small for a float."""
    shift = (weight.numerator.bit_length() - weight.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(weight / Fraction(4) ** shift), shift)
