"""Checks of the options that are not data."""

import math
from typing import Any

import numpy as np

from fastgd._data.conversion.arrays import as_numbers
from fastgd._data.dataset import Wanted
from fastgd._objective.objective import Objective
from fastgd._objective.penalty import Penalty
from fastgd._solvers.options import DEFAULT_TOL, DESCENT_CAP, SOLVER_CAP, RunOptions, Stepping
from fastgd._types import Floats

_TEXTBOOK = Stepping()


def read_objective(
    fit_intercept: Any,
    l2: Any,
    standardize: Any = False,
    l1: Any = 0.0,
    scale_penalty: Any = False,
    huber: Any = None,
) -> Objective:
    if isinstance(fit_intercept, str) and fit_intercept == "auto":
        intercept = None
    else:
        intercept = _flag("fit_intercept", fit_intercept, "'auto', True or False")
    penalty = Penalty(read_real("l2", l2, zero=True), read_real("l1", l1, zero=True))
    scaled = _flag("scale_penalty", scale_penalty)
    if isinstance(huber, str):
        if huber != "auto":
            raise ValueError(f"huber must be a number in y's units or 'auto', not {huber!r}.")
    elif huber is not None:
        huber = read_real("huber", huber, hint=" Leave it out for squared error.")
    return Objective(penalty, intercept, _flag("standardize", standardize), scaled, huber)


def read_stepping(momentum: Any, nesterov: Any, batch_size: Any = None, seed: Any = 0) -> Stepping:
    if (momentum := read_real("momentum", momentum, zero=True)) >= 1:
        raise ValueError(f"momentum must be less than 1, such as 0.9, not {momentum}.")
    if (nesterov := _flag("nesterov", nesterov)) and not momentum:
        raise ValueError("nesterov is a kind of momentum. Pass momentum too, such as 0.9.")
    size = 0 if batch_size is None else read_count("batch_size", batch_size, least=1)
    read_count("seed", seed, least=0)
    return Stepping(momentum, nesterov, size, int(seed) if size else 0)


def read_run_options(
    alpha: Any,
    iters: Any,
    tol: Any,
    on_divergence: Any = "raise",
    record_every: Any = None,
    callback: Any = None,
    progress: Any = False,
    method: Any = "auto",
    stepping: Stepping = _TEXTBOOK,
) -> RunOptions:
    schedule = None
    if type(alpha) is not float and np.ndim(alpha):
        schedule, alpha, iters = read_schedule(alpha, iters)
    elif alpha is not None:
        alpha = read_real("alpha", alpha, hint=" Leave it out to get the least-squares solution.")
    if tol is not None:
        tol = read_real("tol", tol, zero=True)
    elif alpha is None or iters is None:
        tol = DEFAULT_TOL
    if iters is None:
        iters = SOLVER_CAP if alpha is None else DESCENT_CAP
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
        stepping,
        schedule,
    )


def read_schedule(rates: Any, iters: Any) -> tuple[Floats, float, int]:
    """A copy of the rates, the largest, and the number of steps."""
    schedule = np.array(as_numbers(rates, "alpha"), float)
    if schedule.ndim > 1 or not len(schedule):
        raise ValueError(
            f"alpha must be a number or a flat list with a rate for each step, but its shape is "
            f"{schedule.shape}."
        )
    largest = schedule.item(schedule.argmax())
    if not (schedule.item(schedule.argmin()) >= 0 and 0 < largest < math.inf):
        raise ValueError(
            f"alpha's rates must be finite, zero or more, and not all zero, but they run from "
            f"{schedule.min()} to {largest}."
        )
    iters = len(schedule) if iters is None else read_count("iters", iters, least=0)
    if iters > len(schedule):
        raise ValueError(
            f"iters={iters:,} is more than the {len(schedule):,} rates in alpha. Pass a rate for "
            "each step, or leave iters out."
        )
    schedule.setflags(write=False)
    return schedule, largest, iters


def check_together(objective: Objective, options: RunOptions) -> None:
    """Refuse options of `fit` that make no sense in each other's company."""
    stepping = options.stepping
    if options.alpha is None and stepping != _TEXTBOOK:
        name = "momentum" if stepping.momentum else "batch_size"
        raise ValueError(
            f"{name} changes the steps, and without alpha there are none. Pass alpha too, or "
            f"leave {name} out to get the solution."
        )
    if options.alpha is not None:
        require_threshold(objective, "steps with alpha need")
    if stepping.momentum and objective.penalty.l1:
        raise ValueError(
            "momentum does not go with l1: the steps would settle at the minimum for a smaller "
            "penalty. Leave out one of the two, or leave out alpha too to get the solution."
        )
    if options.method in ("gram", "krylov") and (objective.huber or stepping.batch_size):
        name = "huber" if objective.huber else "batch_size"
        raise ValueError(
            f"method={options.method!r} works only on the squared error of all the rows, and so "
            f"not with {name}. Use method='auto'."
        )


def require_threshold(objective: Objective, user: str) -> None:
    if objective.huber == "auto":
        raise ValueError(
            f"huber='auto' is found along with the solution, and {user} a fixed threshold. Pass a "
            "number in y's units, such as fit(X, y, huber='auto').huber."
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
