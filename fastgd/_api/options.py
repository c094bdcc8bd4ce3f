"""Checks of the options that are not data."""

import math
from typing import Any

import numpy as np

from fastgd._data.dataset import Wanted
from fastgd._objective.objective import Objective
from fastgd._objective.penalty import Penalty
from fastgd._solvers.options import DEFAULT_TOL, RunOptions

DESCENT_CAP = 100_000  # steps, when the caller gives no number
_SOLVER_CAP = 10_000  # the same without alpha, where each step goes much further


def read_objective(
    fit_intercept: Any, l2: Any, standardize: Any = False, l1: Any = 0.0, scale_penalty: Any = False
) -> Objective:
    if isinstance(fit_intercept, str) and fit_intercept == "auto":
        intercept = None
    else:
        intercept = _flag("fit_intercept", fit_intercept, "'auto', True or False")
    penalty = Penalty(read_real("l2", l2, zero=True), read_real("l1", l1, zero=True))
    scaled = _flag("scale_penalty", scale_penalty)
    return Objective(penalty, intercept, _flag("standardize", standardize), scaled)


def read_run_options(
    alpha: Any,
    iters: Any,
    tol: Any,
    on_divergence: Any = "raise",
    record_every: Any = None,
    callback: Any = None,
    progress: Any = False,
    method: Any = "auto",
) -> RunOptions:
    if alpha is not None:
        alpha = read_real("alpha", alpha, hint=" Leave it out to get the least-squares solution.")
    if tol is not None:
        tol = read_real("tol", tol, zero=True)
    elif alpha is None or iters is None:
        tol = DEFAULT_TOL
    if iters is None:
        iters = _SOLVER_CAP if alpha is None else DESCENT_CAP
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function of (step, theta, cost), not {callback!r}.")
    return RunOptions(
        alpha,
        read_count("iters", iters, least=0),
        tol,
        read_choice("on_divergence", on_divergence, ("raise", "continue")) == "raise",
        0 if record_every is None else read_count("record_every", record_every, least=1),
        callback,
        _flag("progress", progress),
        read_choice("method", method, ("auto", "fused", "gram", "krylov")),
    )


def read_wanted(objective: Objective, missing: Any) -> Wanted:
    """How to read the data, for a model that is yet to be fitted."""
    return Wanted(
        intercept=objective.fit_intercept is not False, drop_missing=read_missing(missing)
    )


def read_missing(missing: Any) -> bool:
    """Whether to drop the rows that lack a value."""
    return read_choice("missing", missing, ("raise", "drop")) == "drop"


def read_threads(threads: Any) -> int | None:
    return None if threads is None else read_count("threads", threads, least=1)


def _number(name: str, value: Any) -> float:
    if type(value) is float:
        return value
    if isinstance(value, bool | np.bool_ | str | complex) or np.ndim(value) != 0:
        raise TypeError(f"{name} must be a single real number, not {value!r}.")
    try:
        return float(value)
    except TypeError:
        raise TypeError(f"{name} must be a single real number, not {value!r}.") from None


def read_real(name: str, value: Any, *, zero: bool = False, hint: str = "") -> float:
    number = _number(name, value)
    if not (0 < number < math.inf or (zero and number == 0)):
        rule = "zero or more" if zero else "more than zero"
        raise ValueError(f"{name} must be finite and {rule}, not {number}.{hint}")
    return number


def read_count(name: str, value: Any, *, least: int) -> int:
    if type(value) is not int and _number(name, value).is_integer():
        value = int(value)
    if type(value) is not int or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value}.")
    return min(value, 1 << 62)


def _flag(name: str, value: Any, allowed: str = "True or False") -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, np.bool_ | int) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be {allowed}, not {value!r}.")


def read_choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return value
