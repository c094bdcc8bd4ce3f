"""What the command prints."""

import json
import sys

import numpy as np

from fastgd._command.table import Table
from fastgd._result import FitResult
from fastgd._types import Floats


def as_text(result: FitResult, table: Table, limit: float, examples: Floats) -> str:
    terms = zip(result.coef, table.features, strict=True)
    equation = "".join(f" {'-' if c < 0 else '+'} {abs(c):.7g} * {name}" for c, name in terms)
    how = "least squares" if result.alpha is None else f"alpha {result.alpha:g}"
    dropped = f" ({table.dropped:,} more lack a value)" if table.dropped else ""
    lines = [
        ("rows", f"{table.rows:,}{dropped}"),
        ("features", ", ".join(table.features)),
        ("target", table.target),
        *[("not used", ", ".join(table.ignored))] * bool(table.ignored),
        ("equation", f"{table.target} = {result.intercept:.7g}{equation}"),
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
        inputs = ", ".join(f"{n} = {x:.10g}" for n, x in zip(table.features, example, strict=True))
        lines.append(("prediction", f"{value:.7g} at {inputs}"))
    return "\n".join(f"{name:12}{printable(text)}" for name, text in lines)


def as_json(result: FitResult, table: Table, limit: float, examples: Floats) -> str:
    fields = vars(result) | {
        "feature_names": table.features,
        "target": table.target,
        "rows": table.rows,
        "dropped_rows": table.dropped,
        "score": result.score(table.X, table.y),
        "limit": limit,
        "predictions": result.predict(examples),
    }
    return json.dumps(fields, default=np.ndarray.tolist)


def printable(text: str) -> str:
    """A file's text, with nothing that a terminal would obey or could not encode."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
