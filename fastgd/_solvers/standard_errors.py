"""The least-squares solution's covariance, R² and F, in the coordinates of ``inference.py``."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.conversion.arrays import counted
from fastgd._data.sources.r_factor import RFactor
from fastgd._data.tsqr import as_r_factor
from fastgd._solvers import inference
from fastgd._solvers.standardized import StandardizedProblem
from fastgd._solvers.trace import Run
from fastgd._types import Floats, Numbers

_SINGULAR = 1e-13  # of a covariance's largest eigenvalue: a smaller one is rounding


class Estimates(NamedTuple):
    """What `Summary` reports. A root R of a covariance is such that it equals ``R.T @ R``."""

    theta_root: Floats  # for the caller's theta
    unidentified: Numbers  # which entries of that the data cannot identify
    root: Floats  # for the parameters that multiply ``[1, x - whitening.shift]``
    whitening: inference.Whitening
    sigma: float
    r2: float
    adjusted_r2: float
    f: float
    tested: int  # the degrees of freedom of F's numerator
    df: int
    rows: int


def estimate(
    run: Run, weight: Fraction, errors: str, second_pass: Callable[..., tuple[Any, ...]]
) -> Estimates:
    """For robust ``errors``, ``second_pass`` gives the mean of a function over the pieces."""
    problem = run.problem
    standardized = StandardizedProblem(problem, hold=False)
    factor = as_r_factor(problem.source, problem.full_statistics())
    assert factor is not None
    whitening, unknown = inference.whiten(standardized, factor)
    rows, rank = problem.source.rows_with_weight(), len(whitening.coordinates)
    if not rank:
        raise ValueError("X is all zeros and there is no intercept, so nothing can be estimated.")
    df = require_freedom(rows, rank)
    parameters = problem.to_parameters(run.theta)
    if standardized.intercept:  # the caller's intercept has lost digits, if X is far from zero
        high, low = factor.mean
        parameters[0, 0] = high[0] + (low[0] - low[1:] @ parameters[0, 1:])
    residual = 2 * float(standardized.measured_cost(parameters, run.cost)[0])  # its mean square

    # The model that the tests compare with is a constant, if the columns can make one.
    constant = standardized.intercept or inference.spans_constant(standardized, factor, rank)
    tested = rank - constant
    fitted = (factor.rows if constant else factor.rows_about_zero())[:, 1:] @ parameters[0, 1:]
    explained = float(fitted @ fitted)

    with np.errstate(all="ignore"):  # a fit may be perfect, and y may be constant
        r2 = np.divide(explained, explained + residual)
        adjusted_r2 = 1 - np.divide(residual, explained + residual) * (rows - constant) / df
        wald: Any = np.divide(explained * df, residual)
    if errors == "classical":
        root = whitening.coordinates * math.sqrt(max(residual / df, 0))
    else:
        sandwich = functools.partial(
            inference.robust_covariance, whitening, parameters, weight, errors == "hc3"
        )
        covariance = second_pass(sandwich)[0] * (rows / df if errors == "hc1" else 1.0)
        with np.errstate(all="ignore"):
            wald = _wald(whitening, factor, parameters, covariance, constant)
        values, vectors = np.linalg.eigh(covariance)
        root = vectors.T @ whitening.coordinates * np.sqrt(np.maximum(values, 0))[:, None]

    layout = problem.layout
    return Estimates(
        theta_root=layout.to_theta(whitening.of_parameters(root)[:, None, :]).reshape(rank, -1),
        unidentified=layout.to_theta(unknown[None]).ravel(),
        root=root,
        whitening=whitening,
        sigma=math.sqrt(residual / df) * _square_root(weight),
        r2=float(r2),
        adjusted_r2=float(adjusted_r2),
        f=float(wald) / tested if tested else math.nan,
        tested=tested,
        df=df,
        rows=rows,
    )


def require_freedom(rows: int, parameters: int, qualifier: str = "") -> int:
    """The degrees of freedom of the residuals, of which there must be some."""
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
    mean = whitening.mean_row(factor)
    ones = coordinates @ mean
    fit = coordinates[:, 1:] @ (rows.T @ (rows @ parameters[0, 1:]))
    if not constant:
        fit += ones * (mean @ parameters[0])
    else:
        others = np.eye(len(ones)) - np.outer(ones, ones) / (ones @ ones)
        covariance = others @ covariance @ others
    return float(fit @ np.linalg.lstsq(covariance, fit, _SINGULAR)[0])


def _square_root(weight: Fraction) -> float:
    """That of a fraction that may be too large or too small for a float."""
    shift = (weight.numerator.bit_length() - weight.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(weight / Fraction(4) ** shift), shift)
