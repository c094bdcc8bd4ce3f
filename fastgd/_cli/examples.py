"""``--predict``: examples that are typed on the command line."""

import math
from typing import NamedTuple

import numpy as np

from fastgd._api.result import FitResult
from fastgd._data.conversion.tables import read_columns

_BOOLEANS = {"true": "1", "false": "0"}


class Prediction(NamedTuple):
    value: float
    inputs: dict[str, float | str]


def predict(texts: list[str], result: FitResult) -> list[Prediction]:
    """A prediction for each text. With one feature, each value in a text is an example."""
    names, levels = result._model().wanted.features or (), result.levels
    examples = []
    for text in texts:
        cells = [cell.strip() for cell in text.split(",")]
        for row in [[cell] for cell in cells] if len(names) == 1 else [cells]:
            values = [
                c if name in levels else _number(c) for name, c in zip(names, row, strict=False)
            ]
            if len(row) != len(names) or None in values:
                raise ValueError(
                    f"--predict {text!r} must give a value for each of {', '.join(names)}, "
                    "with commas between."
                )
            examples.append(values)
    if not examples:
        return []
    columns = [np.array(column) for column in zip(*examples, strict=True)]
    table = read_columns(columns, names, len(examples), "X", result._coding.categories)
    return [
        Prediction(value, dict(zip(names, example, strict=True)))  # type: ignore[arg-type]
        for value, example in zip(result.predict(table).tolist(), examples, strict=True)
    ]


def _number(text: str) -> float | None:
    try:
        number = float(_BOOLEANS.get(text.lower(), text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
