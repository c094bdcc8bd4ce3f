"""``fastgd fit`` and ``fastgd demo``: from the parsed options to the output."""

import dataclasses
import functools
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from fastgd._api import model_file
from fastgd._api.result import FitResult
from fastgd._cli import analysis, demo, examples, pictures, report
from fastgd._cli.files.request import Request
from fastgd._cli.inputs import find_inputs
from fastgd._cli.outputs import check_outputs
from fastgd._cli.table import Table, gather
from fastgd._data import pieces
from fastgd._data.accumulator import TooManyLevels
from fastgd._data.dataset import Wanted
from fastgd._data.folds import Folds


def run(options: Namespace) -> None:
    files, request = find_inputs(options) if options.files else ([], Request())
    outputs = {"--plot": options.plot, "--animate": options.animate, "--save": options.save}
    check_outputs(outputs, files)
    analysis.check(options)
    drawing = pictures.check(options)
    table = _read(files, request, drawing, options) if files else demo.salaries()
    if options.animate and (n := len(table.features)) > 1:
        raise ValueError(f"--animate needs one feature, not {n}. Choose it with --features.")

    again = functools.partial(_read_again, files, request)
    found = analysis.analyse(options, table, again, drawing=drawing)
    predictions = examples.predict(options.predict, found.result)
    if options.save:
        _save(found.result, table, request, options.save)
    if drawing:
        pictures.draw(options, found, table)
    if options.json:
        sys.stdout.writelines(report.as_json(found, table, predictions))
    else:
        print(report.as_text(found, table, predictions))


def _open(files: list[str], request: Request) -> tuple[Any, Any]:
    """The batches of values, and the selection that says what they are."""
    from fastgd._cli.files.cells import checked  # noqa: PLC0415 (these need an extra)
    from fastgd._cli.files.read import read_files  # noqa: PLC0415
    from fastgd._cli.files.selection import Selection  # noqa: PLC0415

    selection = Selection(request)
    return read_files(files, selection, checked), selection


def _read(files: list[str], request: Request, drawing: bool, options: Namespace) -> Table:
    folds = Folds(options.cv or 1, options.seed)
    if options.huber is not None or options.batch_size:  # these need each row
        return gather(*_open(files, request), folds, sample=drawing, hold=True)
    try:
        return gather(*_open(files, request), folds, sample=drawing, hold=False)
    except TooManyLevels:
        if not all(map(os.path.isfile, files)):
            raise
    return gather(*_open(files, request), folds, sample=drawing, hold=True)


def _read_again(
    files: list[str], request: Request, wanted: Wanted, function: Callable[..., tuple[Any, ...]]
) -> tuple[Any, ...]:
    """The weighted mean over the batches of what ``function`` gives."""
    if not all(map(os.path.isfile, files)):
        raise ValueError(
            "--errors hc1 and hc3 read the rows twice, and this stream cannot be read again. "
            "Name a file, or use --errors classical."
        )
    batches, selection = _open(files, request)
    total = pieces.without_rows(0)
    for values, _ in batches:
        part = pieces.measure(selection.arguments(values), 1, wanted, function)
        total = pieces.combined(pieces.average, [total, part])
    return total.value


def _save(result: FitResult, table: Table, request: Request, path: str) -> None:
    """Save the model with what it takes to read the next file as this one was read."""
    coding = result._coding._replace(drops_missing=request.drop_missing)
    result = dataclasses.replace(result, dropped_rows=table.dropped, _coding=coding)
    model_file.write(result.__getstate__(), path, {"marks": table.marks or {}, "na": request.na})
