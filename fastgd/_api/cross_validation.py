"""Choosing the penalties by cross-validation."""

import dataclasses
import warnings
from typing import Any, Literal

import numpy as np

from fastgd._api.errors import ConvergenceWarning
from fastgd._api.fit import fit_data
from fastgd._api.frozen import Frozen
from fastgd._api.moments import Moments
from fastgd._api.options import (
    read_count,
    read_objective,
    read_threads,
    read_wanted,
)
from fastgd._api.result import FitResult
from fastgd._data.conversion import tables
from fastgd._data.conversion.arrays import as_numbers, counted
from fastgd._data.dataset import DataInMemory, Wanted
from fastgd._data.folds import Folds
from fastgd._data.opening import open_data
from fastgd._data.pieces import is_dask, length
from fastgd._objective.penalty import Penalty
from fastgd._runtime import memory
from fastgd._solvers import planner, validation
from fastgd._solvers.options import TO_SOLUTION
from fastgd._solvers.paths import Paths
from fastgd._types import Floats, Numbers

_LIKELY_FOLDS = 5  # to plan for, if they are given as labels that have yet to be read


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Frozen):
    """The held-out errors over a grid of penalties, and the best fit.

    It is immutable and picklable.

    Attributes
    ----------
    l1_values, l2_values : ndarray
    errors : ndarray
        ``errors[i, j, fold]`` is the held-out mean squared error at ``l1_values[i]`` and
        ``l2_values[j]``. Folds that were given as labels are in sorted order.
    l1, l2 : float
        The penalties with the least mean of that over the folds.
    result : FitResult
        The fit to all the rows with those.
    """

    l1_values: Floats
    l2_values: Floats
    errors: Floats
    l1: float
    l2: float
    result: FitResult
    # For the picture: the largest coefficients, times their columns' deviations, for each value of
    # l1 or, if it has only one, of l2.
    _traced: Numbers
    _path: Floats

    def __repr__(self) -> str:
        means, coef = self.errors.mean(axis=-1), self.result.coef
        sizes = counted(means.size, "setting"), counted(self.errors.shape[-1], "fold")
        lines = [f"CrossValidation: {', '.join(sizes)}"]
        lines += [f"  best l1         {self.l1:.6g}", f"  best l2         {self.l2:.6g}"]
        lines.append(f"  held-out error  {means.min():.7g}")
        lines.append(f"  slopes not 0    {np.count_nonzero(coef):,} of {len(coef):,}")
        return "\n".join(lines)


def cross_validate(
    X: Any,
    y: Any = None,
    *,
    l2: Any = "auto",
    l1: Any = 0.0,
    folds: Any = 5,
    seed: int = 0,
    scale_penalty: bool = True,
    fit_intercept: bool | Literal["auto"] = "auto",
    sample_weight: Any = None,
    missing: Literal["raise", "drop"] = "raise",
    threads: int | None = None,
) -> CrossValidation:
    """Choose the ridge and lasso penalties by their error on held-out rows.

    Parameters
    ----------
    X, y : as for `fit`, with one target
        X may also be a list with the `Moments` of each fold, which need no ``y``.
    l2, l1 : float, sequence of float or "auto"
        The values to try, in every combination. "auto" is a grid that is chosen from the data.
        For the lasso alone, pass ``l1="auto", l2=0``.
    folds : int, or array of shape (m,)
        How many folds to deal the rows into at random, or the label of each row's fold.
    seed : int
        For dealing the rows.
    scale_penalty : bool
        As for `fit`, but true by default. Each fit takes its scales from its own training rows.

    The other options are those of `fit`.

    Returns
    -------
    CrossValidation

    Warns
    -----
    UserWarning
        If the best value is at an end of a grid that was given, beyond which may be a better one.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> chosen = cross_validate(X, X[:, 0] + rng.normal(size=100), l1=[10, 0.1, 1e-3], l2=0)
    >>> chosen.l1, chosen.errors.shape
    (0.1, (3, 1, 5))
    """
    objective = read_objective(fit_intercept, 0.0, scale_penalty=scale_penalty)
    grids = {"l1": _read_grid("l1", l1), "l2": _read_grid("l2", l2)}
    wanted, threads = read_wanted(objective, missing), read_threads(threads)
    lassos = validation.count_lassos(grids["l1"], grids["l2"])
    split = _split(X, y, sample_weight, _read_folds(folds, seed), threads, wanted, lassos)

    whole = Paths(split.whole, objective, by_matrix=split.by_matrix)
    l1_values, l2_values, errors, converged = validation.search(
        split, whole, objective, *grids.values()
    )
    i, j = np.unravel_index(np.argmin(errors.mean(axis=-1)), errors.shape[:2])
    best = {"l1": float(l1_values[i]), "l2": float(l2_values[j])}
    if not converged:
        message = "Some fits had not converged, so their errors are rough. Try larger penalties."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    for name, grid in grids.items():
        _warn_of_edge(name, grid, best[name], whole.largest_l1())

    objective = objective._replace(penalty=Penalty(best["l2"], best["l1"]))
    result = fit_data(split.whole, objective, TO_SOLUTION, None)
    along = (l1_values, l2_values[j : j + 1]) if len(l1_values) > 1 else (l1_values, l2_values)
    traced, path = validation.coefficient_path(whole, result.coef, *along)
    return CrossValidation(
        l1_values, l2_values, errors, best["l1"], best["l2"], result, traced, path
    )


def _read_grid(name: str, value: Any) -> Floats | None:
    """The values, or None for "auto"."""
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"{name} must be a number, a sequence or 'auto', not {value!r}.")
        return None
    grid = np.array(as_numbers(value, name), float, ndmin=1)
    if grid.ndim > 1 or not len(grid) or not ((grid >= 0) & (grid < np.inf)).all():
        raise ValueError(f"{name} must be a flat list of finite values, zero or more, not {grid}.")
    return grid


def _read_folds(folds: Any, seed: Any) -> Folds:
    seed = read_count("seed", seed, least=0)
    if hasattr(folds, "split") or (isinstance(folds, list) and folds and type(folds[0]) is tuple):
        raise TypeError(
            "folds must be a number, or a label for each row, and not a splitter or its splits. "
            "Label each row with the number of the split that tests it."
        )
    if is_dask(folds) or length(folds) is not None:
        return Folds(0, seed, folds)
    return Folds(read_count("folds", folds, least=2), seed)


def _split(
    X: Any, y: Any, w: Any, folds: Folds, threads: int | None, wanted: Wanted, lassos: int
) -> validation.Split:
    if isinstance(X, list | tuple) and X and all(isinstance(fold, Moments) for fold in X):
        given = [open_data(fold, y, w, threads) for fold in X if fold.rows]
        _require_one_target(given[0].columns.k if given else 1)
        return validation.split_factors([fold._accumulator for fold in X], threads, wanted)

    opened = open_data(X, y, w, threads, wanted)
    _require_one_target(opened.columns.k)
    if opened.lazy:
        memory.require_r_factor(
            opened.columns.n, "cross_validate on Dask data", "Compute it first."
        )
    elif isinstance(data := opened.for_passes(), DataInMemory):
        if is_dask(folds.labels):
            folds = folds._replace(labels=folds.labels.compute())
        tables.check_pairing(X=X, y=y, folds=folds.labels)
        if folds.how_many > data.source.m:
            raise ValueError(
                f"folds={folds.how_many:,} is more than the {data.source.m:,} rows. Lower it."
            )
        if not planner.validates_by_matrix(data.source, folds.how_many or _LIKELY_FOLDS, lassos):
            return validation.split_rows(data, folds)
    return validation.split_input(opened, folds, threads, wanted)


def _require_one_target(k: int) -> None:
    if k > 1:
        raise ValueError(f"cross_validate takes one target, but y has {k}. Call it for each.")


def _warn_of_edge(name: str, grid: Floats | None, best: float, largest_l1: float) -> None:
    if grid is None or grid.min() == grid.max() or best == 0 or grid.min() < best < grid.max():
        return
    if name == "l1" and best >= largest_l1:  # every slope is 0, as for any larger value
        return
    beyond = "smaller" if best == grid.min() else "larger"
    warnings.warn(
        f"The best {name}, {best:g}, is at the edge of the grid. Add {beyond} values, "
        f"or set {name} to 'auto'.",
        stacklevel=3,
    )
