"""What the command prints."""

import json
import math
import sys
from collections.abc import Iterator

import numpy as np

from fastgd._api.result import FitResult
from fastgd._api.text import digits_for, escaped
from fastgd._cli.table import Table
from fastgd._data.opening import open_data
from fastgd._types import Floats

_JSON_CHUNK = 1 << 16  # entries to turn into text at a time


def as_text(result: FitResult, table: Table, limit: float, examples: Floats) -> str:
    digits = _digits(result, table)
    terms = zip(result.coef, table.features, strict=True)
    equation = "".join(f" {'-' if c < 0 else '+'} {abs(c):.{digits}g} * {x}" for c, x in terms)
    how = "least squares" if result.alpha is None else f"alpha {result.alpha:g}"
    dropped = f" ({table.dropped:,} more lack a value)" if table.dropped else ""
    lines = [
        ("rows", f"{table.rows:,}{dropped}"),
        ("features", ", ".join(table.features)),
        ("target", table.target),
    ]
    if table.ignored:
        lines.append(("not used", ", ".join(table.ignored)))
    lines += [("left out", note) for note in table.notes]
    if table.kept_labels:
        labels = ", ".join(map(repr, table.kept_labels))
        lines.append(("kept", f"rows labelled {labels}: they do not add up as totals do"))
    lines += [
        ("equation", f"{table.target} = {result.intercept:.{digits}g}{equation}"),
        ("cost", f"{result.cost:.7g}"),
        ("R^2", f"{result.score(table.X, table.y):.6f}"),
        ("steps", f"{result.n_iter:,} ({how})"),
        (
            "converged",
            "yes" if result.converged else "no: try more --iters, --standardize, or no --alpha",
        ),
        ("rate limit", f"{limit:.4g} (a larger alpha diverges)"),
    ]
    for example, value in zip(examples, result.predict(examples), strict=True):
        inputs = ", ".join(f"{n} = {x:.16g}" for n, x in zip(table.features, example, strict=True))
        lines.append(("prediction", f"{value:.{digits}g} at {inputs}"))
    return "\n".join(f"{name:12}{printable(text)}" for name, text in lines)


def _digits(result: FitResult, table: Table) -> int:
    """How many significant digits the equation needs, to give the fit's predictions."""
    statistics = open_data(table.X, table.y, None, None).for_passes().statistics(full=False)
    terms = abs(result.intercept) + np.abs(result.coef) @ statistics.root_mean_square[1:]
    return digits_for(float(terms), math.sqrt(statistics.variance[0]))


def as_json(result: FitResult, table: Table, limit: float, examples: Floats) -> Iterator[str]:
    """One object, in pieces, since the text of a long history would not fit in memory."""
    public = {name: value for name, value in vars(result).items() if not name.startswith("_")}
    fields = public | {
        "feature_names": table.features,
        "target": table.target,
        "rows": table.rows,
        "dropped_rows": table.dropped,
        "left_out": table.notes,
        "kept_labels": table.kept_labels,
        "score": result.score(table.X, table.y),
        "limit": limit,
        "predictions": result.predict(examples),
    }
    for number, (name, value) in enumerate(fields.items()):
        yield f'{", " if number else "{"}"{name}": '
        yield from _array_as_json(value) if isinstance(value, np.ndarray) else [json.dumps(value)]
    yield "}\n"


def _array_as_json(array: Floats) -> Iterator[str]:
    yield "["
    for start in range(0, len(array), _JSON_CHUNK):
        entries = json.dumps(array[start : start + _JSON_CHUNK].tolist())[1:-1]
        yield f", {entries}" if start else entries
    yield "]"


def printable(text: str) -> str:
    """A file's text, with nothing that a terminal would obey or could not encode."""
    encoding = sys.stdout.encoding or "utf-8"
    return escaped(text).encode(encoding, "backslashreplace").decode(encoding)
