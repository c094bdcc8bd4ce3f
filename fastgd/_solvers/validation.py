"""Cross-validation: each fold's training and held-out data, the grids, and the errors."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.accumulator import Accumulator, Reduced
from fastgd._data.dataset import Data, DataInMemory, Wanted
from fastgd._data.folds import Folds
from fastgd._data.matching import joined, recoded
from fastgd._data.opening import Input
from fastgd._data.pieces import Part
from fastgd._data.sources.source import Source
from fastgd._objective.objective import Objective
from fastgd._solvers.paths import Paths
from fastgd._types import Floats, Numbers

_L1_VALUES, _L2_VALUES = 100, 50  # in a grid that is chosen from the data
_L1_RANGE = 1e-4  # the least l1 of that grid, as a share of the largest
_WIDE_L1_RANGE = 1e-2  # the same for wide data, whose rows a smaller one would fit exactly
_WORTH_EXTENDING = 0.01  # the share by which the last decade of such a grid lowered the error
_DECADES = 2  # to add to it at a time
_EXTENSIONS = 5  # at most; by passes, only one
_MOST_L2 = 100  # times the Hessian's likely norm: such a penalty leaves 1% of each slope
_LEAST_L2 = 0.01  # of a column's variance over m: far below what noise calls for
_LEAST_BY_PASSES = 1e-3  # of a column's variance: a smaller l2 takes too many passes
_MOST_TRACED = 200  # coefficients to keep along the path, for its picture


class Split(NamedTuple):
    """A data set, and a function that gives each fold's training and held-out parts in turn."""

    whole: Data
    folds: Callable[[], Iterator[tuple[Data, Source]]]
    how_many: int
    by_matrix: bool


def split_factors(folds: Sequence[Accumulator], threads: int | None, wanted: Wanted) -> Split:
    """From the R factor of each fold. They are only ever merged, and never subtracted."""
    _require_folds([bool(fold.parts) for fold in folds])
    columns = functools.reduce(joined, (fold.columns for fold in folds if fold.columns))

    def widened(fold: Accumulator) -> Accumulator:
        assert fold.columns is not None
        total = fold._replace(columns=None, parts=(), height=0)
        for weight, factor, _ in fold.parts:
            total = total.plus(
                Part(weight, Reduced(columns, recoded(factor, fold.columns, columns))), threads
            )
        return total

    def running_totals(parts: Sequence[Accumulator]) -> list[Accumulator]:
        return list(
            itertools.accumulate(parts, lambda a, b: a.plus_all(b, threads), initial=Accumulator())
        )

    folds = list(map(widened, folds))
    before, after = running_totals(folds), running_totals(folds[:0:-1])
    whole = before[-1].data(threads, wanted)
    same = Wanted(whole.columns.names, categories=whole.columns.categories)

    def pairs() -> Iterator[tuple[Data, Source]]:
        for fold, earlier, later in zip(folds, before, reversed(after), strict=False):
            yield (
                earlier.plus_all(later, threads).data(threads, same),
                fold.data(threads, same).source,
            )

    return Split(whole, pairs, len(folds), by_matrix=True)


def split_input(given: Input, folds: Folds, threads: int | None, wanted: Wanted) -> Split:
    """From one read of the data, which reduces each fold to its R factor."""
    _, by_fold, dropped_rows = given.reduce_folds(folds)
    empty = Accumulator(drops_missing=wanted.drop_missing)
    labels = range(folds.how_many) if folds.labels is None else sorted(by_fold)
    factors = [
        empty.plus(by_fold[label], threads) if label in by_fold else empty for label in labels
    ]
    factors[0] = factors[0]._replace(dropped_rows=dropped_rows)
    return split_factors(factors, threads, wanted)


def split_rows(data: DataInMemory, folds: Folds) -> Split:
    """For passes. The training data is all the rows in place, with no weight on the fold's."""
    source = data.source
    data.statistics(full=False)  # so that any error gives its row in the whole
    codes, labels = folds.of(source)
    w = np.ones(source.m) if source.w is None else source.w
    _require_folds(np.bincount(codes, w, len(labels)) > 0)

    def pairs() -> Iterator[tuple[Data, Source]]:
        for fold in range(len(labels)):
            training = DataInMemory(source.with_weights(w * (codes != fold)), data.columns)
            yield training, source.cut(np.flatnonzero(codes == fold))

    return Split(data, pairs, len(labels), by_matrix=False)


def _require_folds(filled: Any) -> None:
    if len(filled) < 2 or not all(filled):
        raise ValueError(
            f"Only {sum(filled)} of the {len(filled)} folds have any rows with weight. Cross-"
            "validation needs two or more, and none that is empty. Pass other folds, or more rows."
        )


def count_lassos(l1: Floats | None, l2: Floats | None) -> int:
    """How many lassos each fold needs for these grids. None stands for a grid from the data."""
    if l1 is not None and not l1.any():
        return 0
    return (_L1_VALUES if l1 is None else len(l1)) * (_L2_VALUES if l2 is None else len(l2))


def search(
    split: Split, whole: Paths, objective: Objective, l1: Floats | None, l2: Floats | None
) -> tuple[Floats, Floats, Floats, bool]:
    """The two grids, the errors by l1, l2 and fold, and whether every fit converged.

    A grid that is None is chosen from the data, and extended while the error falls at its end.
    """
    grids = [
        l1_grid(whole) if l1 is None else l1,
        l2_grid(whole, split.by_matrix) if l2 is None else l2,
    ]
    errors, converged = held_out_errors(split, objective, *grids)
    for axis, given in enumerate((l1, l2)):
        if given is not None:
            continue
        for _ in range(_EXTENSIONS if split.by_matrix else 1):
            more = grids.copy()
            more[axis] = extension(grids[axis], errors.mean(-1).min(axis=1 - axis))
            if not len(more[axis]):
                break
            further, reached = held_out_errors(split, objective, *more)
            errors = np.concatenate([errors, further], axis)
            converged &= reached
            grids[axis] = np.append(grids[axis], more[axis])
    return grids[0], grids[1], errors, converged


def l1_grid(paths: Paths) -> Floats:
    """From the penalty that leaves no slope, down to one that hardly matters."""
    source, largest = paths.problem.source, paths.largest_l1() or 1.0
    return largest * np.geomspace(
        1, _WIDE_L1_RANGE if source.m < source.n else _L1_RANGE, _L1_VALUES
    )


def l2_grid(paths: Paths, by_matrix: bool) -> Floats:
    """From far above the Hessian's eigenvalues, down to below what noise would call for."""
    source, curvatures = paths.problem.source, paths.curvatures()
    if not len(curvatures):
        curvatures = np.ones(1)
    largest = _MOST_L2 * max(curvatures.max(), curvatures.sum() / source.m)
    least = (
        curvatures.min() * _LEAST_L2 / source.m
        if by_matrix
        else curvatures.mean() * _LEAST_BY_PASSES
    )
    return np.geomspace(largest, least, _L2_VALUES)


def held_out_errors(
    split: Split, objective: Objective, l1_values: Floats, l2_values: Floats
) -> tuple[Floats, bool]:
    """The mean squared errors by l1, l2 and fold, and whether every fit converged."""
    errors, converged = np.empty((len(l1_values), len(l2_values), split.how_many)), True
    for fold, (training, held_out) in enumerate(split.folds()):
        paths = Paths(training, objective, by_matrix=split.by_matrix)
        for i, j, parameters, reached in paths.minima(l1_values, l2_values):
            errors[i, j, fold] = 2 * held_out.costs(parameters, paths.problem.shift)
            converged &= reached
    return errors, converged


def extension(grid: Floats, errors: Floats) -> Floats:
    """Smaller values to add to a falling grid, if its mean ``errors`` still fall at its end."""
    ratio = grid[1] / grid[0]
    decade = math.ceil(math.log(0.1, ratio))
    if errors.argmin() < len(grid) - 1 or errors[-1] > (1 - _WORTH_EXTENDING) * errors[-1 - decade]:
        return grid[:0]
    return grid[-1] * ratio ** np.arange(1, 1 + _DECADES * decade)


def coefficient_path(
    paths: Paths, coef: Floats, l1_values: Floats, l2_values: Floats
) -> tuple[Numbers, Floats]:
    """Which entries of ``coef`` are largest, and their sizes along the path."""
    deviations = np.sqrt(paths.problem.scaling.variance)
    traced = np.sort(np.argsort(-np.abs(coef.ravel()) * deviations)[:_MOST_TRACED])
    path = np.empty((len(l1_values), len(l2_values), len(traced)))
    for i, j, parameters, _ in paths.minima(l1_values, l2_values):
        path[i, j] = parameters[:, 1 + traced] * deviations[traced]
    return traced, path.reshape(-1, len(traced))
