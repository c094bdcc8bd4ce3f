"""From the parsed options to the output."""

import math
import sys
import warnings
from argparse import Namespace

import numpy as np

import fastgd
from fastgd._cli import demo, pictures, report
from fastgd._cli.files.paths import expand
from fastgd._cli.files.request import Request, Selection
from fastgd._cli.table import Table, gather
from fastgd._types import Floats

_LONG_WORK = 1e8  # multiplications, beyond which a fit shows its progress
_MOST_RECORDS = 100_000  # of the path, for pictures


def run(options: Namespace) -> None:
    if "-" in options.files and sys.stdin is None:
        raise ValueError("standard input is closed. Name a file instead of -.")
    if options.files and options.thousands and options.thousands == options.decimal:
        raise ValueError("--thousands and --decimal must be different marks.")
    files, skipped = expand(options.files)
    drawing = pictures.check(options, files)
    if files:
        from fastgd._cli.files.read import read_values  # noqa: PLC0415 (needs an extra)

        selection = Selection(Request(*(getattr(options, field) for field in Request._fields)))
        table = gather(read_values(files, selection), selection, sample=drawing)
    else:
        table = demo.salaries()
    if skipped:
        more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
        print(f"fastgd: skipped {report.printable(skipped[0])}{more}: no table.", file=sys.stderr)
    rows, n = len(table.y) if table.y is not None else 0, len(table.features)
    examples = _examples(options.predict, table)
    if options.animate and n > 1:
        raise ValueError(f"--animate needs one feature, not {n}. Choose it with --features.")

    objective = {"standardize": options.standardize, "l2": options.l2}
    steps = options.iters if options.iters and math.isfinite(options.iters) else 1
    with warnings.catch_warnings(action="ignore", category=fastgd.ConvergenceWarning):
        result = fastgd.fit(
            table.X,
            table.y,
            options.alpha,
            options.iters,
            record_every=math.ceil(abs(steps) / _MOST_RECORDS) if drawing and n <= 2 else None,
            progress=sys.stderr.isatty() and (rows + steps) * (1 + n) ** 2 > _LONG_WORK,
            **objective,
        )
    limit = fastgd.learning_rate(table.X, **objective).limit
    if drawing:
        pictures.draw(options, result, table)
    if options.json:
        sys.stdout.writelines(report.as_json(result, table, limit, examples))
    else:
        print(report.as_text(result, table, limit, examples))


def _examples(texts: list[str], table: Table) -> Floats:
    """One row for each prediction. With one feature, each value is a row."""
    n, examples = len(table.features), []
    for text in texts:
        try:
            values = [float(value) for value in text.split(",")]
        except ValueError:
            values = []
        if not values or not np.isfinite(values).all() or (n > 1 and len(values) != n):
            raise ValueError(
                f"--predict {text!r} must give a number for each of {', '.join(table.features)}, "
                "with commas between."
            )
        examples += values
    return np.reshape(examples, (-1, n))
