"""``fastgd fit`` and ``fastgd demo``: from the parsed options to the output."""

import dataclasses
import math
import os
import sys
import warnings
from argparse import Namespace
from typing import Any

import fastgd
from fastgd._api import model_file
from fastgd._api.result import FitResult
from fastgd._cli import demo, examples, pictures, report
from fastgd._cli.files.request import Request
from fastgd._cli.inputs import find_inputs
from fastgd._cli.outputs import check_outputs
from fastgd._cli.table import Table, gather
from fastgd._data.accumulator import TooManyLevels

_LONG_WORK = 1e8  # multiplications, beyond which a fit shows its progress
_MOST_RECORDS = 100_000  # of the path, for pictures


def run(options: Namespace) -> None:
    files, request = find_inputs(options) if options.files else ([], Request())
    outputs = {"--plot": options.plot, "--animate": options.animate, "--save": options.save}
    check_outputs(outputs, files)
    drawing = pictures.check(options)
    table = _read(files, request, drawing) if files else demo.salaries()
    X, y, weights = table.data
    n = len(table.features)
    if options.animate and n > 1:
        raise ValueError(f"--animate needs one feature, not {n}. Choose it with --features.")

    objective: dict[str, Any] = {
        "fit_intercept": "auto" if options.intercept else False,
        "standardize": options.standardize,
        "l2": options.l2,
        "sample_weight": weights,
    }
    rows = 0 if y is None else table.rows
    steps = options.iters if options.iters and math.isfinite(options.iters) else 1
    with warnings.catch_warnings(action="ignore", category=fastgd.ConvergenceWarning):
        result = fastgd.fit(
            X,
            y,
            options.alpha,
            options.iters,
            record_every=math.ceil(abs(steps) / _MOST_RECORDS) if drawing and n <= 2 else None,
            progress=sys.stderr.isatty() and (rows + steps) * (1 + n) ** 2 > _LONG_WORK,
            **objective,
        )
    predictions = examples.predict(options.predict, result)
    limit = fastgd.learning_rate(X, **objective).limit
    if options.save:
        _save(result, table, request, options.save)
    if drawing:
        pictures.draw(options, result, table)
    if options.json:
        sys.stdout.writelines(report.as_json(result, table, limit, predictions))
    else:
        print(report.as_text(result, table, limit, predictions))


def _read(files: list[str], request: Request, drawing: bool, hold: bool = False) -> Table:
    from fastgd._cli.files.cells import checked  # noqa: PLC0415 (these need an extra)
    from fastgd._cli.files.read import read_files  # noqa: PLC0415
    from fastgd._cli.files.selection import Selection  # noqa: PLC0415

    selection = Selection(request)
    try:
        return gather(read_files(files, selection, checked), selection, sample=drawing, hold=hold)
    except TooManyLevels:
        if hold or not all(map(os.path.isfile, files)):
            raise
    return _read(files, request, drawing, hold=True)


def _save(result: FitResult, table: Table, request: Request, path: str) -> None:
    """Save the model with what it takes to read the next file as this one was read."""
    coding = result._coding._replace(drops_missing=request.drop_missing)
    result = dataclasses.replace(result, dropped_rows=table.dropped, _coding=coding)
    model_file.write(result.__getstate__(), path, {"marks": table.marks or {}, "na": request.na})
