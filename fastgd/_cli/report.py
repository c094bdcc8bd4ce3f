"""What the command prints."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastgd._api.result import FitResult
from fastgd._api.text import digits_for, escaped
from fastgd._cli.analysis import Analysis
from fastgd._cli.examples import Prediction
from fastgd._cli.table import Table
from fastgd._data.opening import open_data
from fastgd._types import Floats

_JSON_CHUNK = 1 << 16  # entries to turn into text at a time
_MOST_TERMS = 6  # in an equation; more make a table
_WIDEST_NAME = 40  # that the table's numbers make room for


def as_text(analysis: Analysis, table: Table, examples: Sequence[Prediction]) -> str:
    result, limit, summary, validation, cautions = analysis
    digits = _digits(result, table)
    how = result._how().replace("=", " ").replace("_", " ")
    dropped = f" ({table.dropped:,} more lack a value)" if table.dropped else ""
    lines = [
        ("rows", f"{table.rows:,}{dropped}"),
        ("features", ", ".join(table.features)),
        ("target", table.target),
    ]
    if table.weights:
        lines.append(("weights", table.weights))
    if table.ignored:
        lines.append(("not used", ", ".join(table.ignored)))
    lines += [("left out", note) for note in table.notes]
    lines += [("assumed", note) for note in table.assumed]
    if table.kept_labels:
        labels = ", ".join(map(repr, table.kept_labels))
        lines.append(("kept", f"rows labelled {labels}: they do not add up as totals do"))
    categories = result._coding.categories.items()
    if baselines := [f"{name} = {own.levels[0]}" for name, own in categories if own.baseline]:
        lines.append(("baseline", ", ".join(baselines)))
    if validation:
        errors = validation.errors.mean(axis=-1)
        lines.append(("chosen", f"l1 {validation.l1:.6g}, l2 {validation.l2:.6g}, on z-scores"))
        how_found = f"on {validation.errors.shape[-1]} folds, the least of {errors.size:,}"
        lines.append(("held out", f"mean squared error {errors.min():.7g}, {how_found}"))
    if result.huber:
        lines.append(("huber", f"residuals beyond {result.huber:.6g} count by their size alone"))
    lines += [("caution", text) for text in cautions]
    if not summary:
        lines += _model(result, table.target, digits)
    lines += [
        ("cost", f"{result.cost:.7g}"),
        ("R^2", f"{result.score(*table.data):.6f}"),
        ("steps", f"{result.n_iter:,} ({how})"),
        ("converged", "yes" if result.converged else f"no: try {_remedy(result)}, or no --alpha"),
        (
            "rate limit",
            f"{limit:.4g} (a larger alpha {'may diverge' if result.huber else 'diverges'})",
        ),
    ]
    for value, example in examples:
        inputs = (f"{n} = {x if isinstance(x, str) else f'{x:.16g}'}" for n, x in example.items())
        lines.append(("prediction", f"{value:.{digits}g} at {', '.join(inputs)}"))
    report = [f"{name:12}{text}" for name, text in lines]
    if summary:
        report += ["", *repr(summary).split("\n")]
    return "\n".join(map(printable, report))


def _remedy(result: FitResult) -> str:
    if result._objective and result._objective.batch_size:
        return "larger batches, falling rates"
    return "more rates, --standardize" if np.ndim(result.alpha) else "more --iters, --standardize"


def _model(result: FitResult, target: str, digits: int) -> list[tuple[str, str]]:
    """The equation or, if that would be long, a line for each coefficient."""
    terms = list(zip(map(printable, result.feature_names or ()), result.coef, strict=True))
    if result._objective and result._objective.intercept:
        terms.insert(0, ("", result.intercept))
    if len(result.coef) <= _MOST_TERMS:
        text = "".join(
            f" {'-' if c < 0 else '+'} {abs(c):.{digits}g}" + (f" * {name}" if name else "")
            for name, c in terms
        )
        return [("equation", f"{target} = {'-' if text[1] == '-' else ''}{text[3:]}")]
    terms = [(name or "(intercept)", c) for name, c in terms]
    width = min(max(len(name) for name, _ in terms), _WIDEST_NAME)
    rows = [("", f"{name:{width}}  {c: .{digits}g}") for name, c in terms]
    return [("model", f"{'term':{width}}   coefficient"), *rows]


def _digits(result: FitResult, table: Table) -> int:
    """How many significant digits the equation needs, to give the fit's predictions."""
    statistics = (
        open_data(*table.data, None, result._model().wanted).for_passes().statistics(full=False)
    )
    terms = abs(result.intercept) + np.abs(result.coef) @ statistics.root_mean_square[1:]
    return digits_for(float(terms), math.sqrt(statistics.variance[0]))


def as_json(analysis: Analysis, table: Table, examples: Sequence[Prediction]) -> Iterator[str]:
    """One object, in pieces, since the text of a long history would not fit in memory."""
    result, limit, summary, validation, cautions = analysis
    fields = _public(result) | {
        "huber": result.huber,
        "levels": result.levels,
        "target": table.target,
        "rows": table.rows,
        "dropped_rows": table.dropped,
        "not_used": table.ignored,
        "assumed": table.assumed,
        "left_out": table.notes,
        "kept_labels": table.kept_labels,
        "score": result.score(*table.data),
        "limit": limit,
        "cautions": cautions,
        "predictions": [example.value for example in examples],
    }
    for name, part in (("summary", summary), ("cross_validation", validation)):
        if part:
            fields[name] = {key: _json_values(value) for key, value in _public(part).items()}
    for number, (name, value) in enumerate(fields.items()):
        yield f'{", " if number else "{"}"{name}": '
        yield from _array_as_json(value) if isinstance(value, np.ndarray) else [json.dumps(value)]
    yield "}\n"


def _public(value: Any) -> dict[str, Any]:
    return {name: part for name, part in vars(value).items() if name[0] != "_" and name != "result"}


def _json_values(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become null."""
    array = np.asarray(value)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array, None)  # type: ignore[call-overload]
    return array.tolist()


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
