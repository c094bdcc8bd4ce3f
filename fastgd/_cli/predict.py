"""``fastgd predict``: a saved model's prediction beside each row of a file."""

import contextlib
import functools
import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from fastgd._api import model_file
from fastgd._api.prediction import LinearModel
from fastgd._api.result import restored
from fastgd._cli.files.batch import Batch
from fastgd._cli.files.cells import refuse_bad_cells
from fastgd._cli.files.choice import for_model
from fastgd._cli.files.conventions import Conventions
from fastgd._cli.files.read import read_files
from fastgd._cli.files.selection import Selection
from fastgd._cli.files.write import header_line, lines
from fastgd._cli.inputs import find_inputs
from fastgd._cli.outputs import check_outputs
from fastgd._cli.report import printable
from fastgd._data.conversion.arrays import counted
from fastgd._runtime.replace import replacing
from fastgd._types import Floats


def run(options: Namespace) -> None:
    state, reading = model_file.read(options.model)
    model = restored(state)._model()
    files, request = find_inputs(options)
    check_outputs({"--output": options.output}, [*files, options.model])
    wanted = model.wanted._replace(drop_missing=model.wanted.drop_missing or request.drop_missing)
    request = request._replace(
        features=",".join(wanted.features or ()) or None,
        na=[*reading["na"], *request.na],
        drop_missing=wanted.drop_missing,
    )
    choose = functools.partial(
        for_model, wanted.features or len(model.coef), wanted.categories or {}
    )
    selection = Selection(request, choose, Conventions(reading["marks"]))
    batches = read_files(
        files, selection, functools.partial(_predict, model._replace(wanted=wanted))
    )

    first = next(batches)
    names = [name for name, _ in first[1]]
    empty = 0
    with _output(options.output) as out:
        out.write(header_line([*names, *_prediction_names(model, names)]))
        for predictions, columns in itertools.chain([first], batches):
            empty += int(np.isnan(predictions[0]).sum())
            out.write(lines(names, predictions, columns))
    remarks = [*(f"left out {note}" for note in selection.notes), *selection.assumed]
    if empty:
        remarks.append(f"no prediction for {counted(empty, 'row')} with a missing value")
    for remark in remarks:
        print(f"fastgd: {printable(remark)}.", file=sys.stderr)


def _predict(
    model: LinearModel, batches: Iterator[Batch], selection: Selection
) -> Iterator[tuple[Floats, Any]]:
    """The predictions for each batch, with a row for each target, and the batch's own columns."""
    for batch in batches:
        if not batch.values.size:
            continue
        if not np.isfinite(batch.values).all():
            refuse_bad_cells(batch, True, selection)
        _refuse_unseen_levels(batch, model, selection)
        table = selection.table(batch.values)._replace(names=model.wanted.features)
        predictions = model.predict(table, threads=1)  # the reader has the cores
        yield predictions.reshape(len(predictions), -1).T, list(batch.columns)


def _refuse_unseen_levels(batch: Batch, model: LinearModel, selection: Selection) -> None:
    features, categories = model.wanted.features or (), model.wanted.categories or {}
    for j, levels in selection.levels.items():
        known = set(map(str, categories[features[j]].levels))
        unseen = [code for code, label in enumerate(levels.labels()) if label not in known]
        if not unseen:
            continue
        rows = np.isin(batch.values[j], unseen) & ~np.isnan(batch.values).any(axis=0)
        if rows.any():
            row = int(np.argmax(rows))
            raise ValueError(
                f"{batch.place(row)}, column {selection.chosen[j]!r} holds "
                f"{levels.labels()[int(batch.values[j, row])]!r:.40}, a level that the model was "
                "not fitted on. Fit with such rows or, to leave their predictions empty, pass it "
                "to --na with --drop-missing."
            )


def _prediction_names(model: LinearModel, taken: list[str]) -> list[str]:
    k = model.coef.size // len(model.coef)
    names = [f"predicted_{name}" for name in model.wanted.targets or range(1, 1 + k)]
    if k == 1 and not model.wanted.targets:
        names = ["prediction"]
    while not set(taken).isdisjoint(names):  # as when the file is an earlier output
        names = [f"new_{name}" for name in names]
    return names


@contextlib.contextmanager
def _output(path: str | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that takes an older one's place only once it is whole."""
    if path is None or path == "-":
        yield sys.stdout.buffer
        return
    with replacing(path) as draft, open(draft, "wb") as file:
        yield file
