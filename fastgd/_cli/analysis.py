"""What the options ask to be computed from a table: a fit, a summary or a cross-validation."""

import math
import sys
import unicodedata
import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

import fastgd
from fastgd._api.options import read_objective, read_wanted
from fastgd._api.summary import SecondRead, summarize
from fastgd._api.summary_table import distributions
from fastgd._cli.table import Table
from fastgd._data.opening import open_data

_LONG_WORK = 1e8  # multiplications, beyond which a fit shows its progress
_MOST_RECORDS = 100_000  # of the path, for pictures
_LEVEL = 0.95


class Analysis(NamedTuple):
    result: fastgd.FitResult
    limit: float  # the largest stable rate
    summary: fastgd.Summary | None = None
    validation: fastgd.CrossValidation | None = None
    cautions: tuple[str, ...] = ()


def check(options: Namespace) -> None:
    """Refuse options that make no sense together, before any reading."""
    descent = options.alpha is not None or options.iters is not None
    if options.alpha is None and (options.momentum or options.batch_size):
        raise ValueError("--momentum and --batch-size change the steps, and so need --alpha.")
    if options.nesterov and not options.momentum:
        raise ValueError("--nesterov needs --momentum, such as 0.9.")
    if options.huber == "auto" and options.alpha is not None:
        raise ValueError("--huber auto finds the solution. Leave out --alpha, or give a number.")
    if options.huber is not None and options.cv is not None:
        raise ValueError("--cv is for squared error. Leave out --huber.")
    if options.summary or options.errors:
        if descent or options.cv is not None or options.l1 or options.l2 or options.huber:
            raise ValueError(
                "--summary is for the least-squares solution. Leave out --alpha, --iters, --l1, "
                "--l2, --huber and --cv."
            )
        distributions()
    if options.cv is None:
        for name in ("l1", "l2"):
            if isinstance(getattr(options, name), str | list):
                raise ValueError(f"--{name} needs --cv to choose its value. Or give one number.")
    elif descent:
        raise ValueError("--cv finds solutions, and takes no steps. Leave out --alpha and --iters.")
    elif options.cv < 2:
        raise ValueError("--cv needs 2 folds or more.")


def analyse(options: Namespace, table: Table, again: SecondRead, *, drawing: bool) -> Analysis:
    X, y, weights = table.data
    shared: dict[str, Any] = {
        "fit_intercept": "auto" if options.intercept else False,
        "sample_weight": weights,
    }
    summary = validation = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        if options.cv:
            # Given alone, either penalty is the only one. With neither, it is a ridge.
            l2 = ("auto" if options.l1 is None else 0.0) if options.l2 is None else options.l2
            validation = fastgd.cross_validate(
                table.folds or X,
                y,
                l1=options.l1 or 0.0,
                l2=l2,
                folds=options.cv,
                seed=options.seed,
                **shared,
            )
            result = validation.result
            shared |= {"l2": validation.l2, "scale_penalty": True}
        elif options.summary or options.errors:
            objective = read_objective(shared["fit_intercept"], 0.0)
            given = open_data(X, y, weights, None, read_wanted(objective, "raise"))
            second = again if y is None else lambda _, function: given.average(function)
            summary = summarize(given, objective, options.errors or "classical", _LEVEL, second)
            result = summary.result
        else:
            shared |= {"l2": options.l2 or 0.0, "scale_penalty": options.scale_penalty}
            shared |= {"momentum": options.momentum, "nesterov": options.nesterov}
            warnings.simplefilter("ignore", fastgd.ConvergenceWarning)  # the report says so
            result = _fit(options, table, shared, drawing)
    limit = fastgd.learning_rate(X, standardize=options.standardize, **shared).limit
    cautions = (*(str(warning.message) for warning in caught), *_lookalike_levels(result))
    return Analysis(result, limit, summary, validation, cautions)


def _lookalike_levels(result: fastgd.FitResult) -> Iterator[str]:
    for name, levels in result.levels.items():
        seen: dict[str, Any] = {}
        for level in levels:
            plain = unicodedata.normalize("NFKC", str(level)).casefold().rstrip(".")
            if (other := seen.setdefault(plain, level)) != level:
                yield f"{name} has both {other!r} and {level!r}, which were fitted as two levels."
                break


def _fit(
    options: Namespace, table: Table, shared: dict[str, Any], drawing: bool
) -> fastgd.FitResult:
    (X, y, _), n = table.data, len(table.features)
    rows = 0 if y is None else table.rows
    steps = options.iters if options.iters and math.isfinite(options.iters) else 1
    return fastgd.fit(
        X,
        y,
        options.alpha,
        options.iters,
        l1=options.l1 or 0.0,
        huber=options.huber,
        batch_size=options.batch_size,
        seed=options.seed,
        standardize=options.standardize,
        record_every=math.ceil(abs(steps) / _MOST_RECORDS) if drawing and n <= 2 else None,
        progress=sys.stderr.isatty() and (rows + steps) * (1 + n) ** 2 > _LONG_WORK,
        **shared,
    )
