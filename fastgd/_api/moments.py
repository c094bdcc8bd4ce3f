"""Fitting data that arrives in pieces."""

from fractions import Fraction
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fastgd._api.coding import restored_categories, stored_categories
from fastgd._api.fit import fit_data
from fastgd._api.options import (
    check_together,
    read_missing,
    read_objective,
    read_run_options,
    read_stepping,
    read_threads,
    read_wanted,
)
from fastgd._api.result import FitResult
from fastgd._data.accumulator import Accumulated, Accumulator, Reduced
from fastgd._data.conversion import tables
from fastgd._data.conversion.arrays import NoRows, counted
from fastgd._data.dataset import Columns, Wanted
from fastgd._data.opening import open_data
from fastgd._data.pieces import Part, length
from fastgd._data.sources.r_factor import RFactor
from fastgd._runtime import memory
from fastgd._solvers import reading
from fastgd._solvers.options import Callback
from fastgd._types import PerTarget

# Of the pickled state. Format 2 lacks "categories", "dropped_rows" and "drops_missing". Format 1
# also lacks "precision" and "weighted".
_FORMAT = 3
_R_FACTOR_KEY = "digest"  # as every format has spelt it


class Moments(Accumulated):
    """All that a fit needs to know of the rows so far, in a few n × n matrices.

    Add pieces with `update`, and other moments with ``+``. However the rows were split or
    ordered, `fit` gives what `fastgd.fit` would on all of them. Moments pickle, and can stand
    for X and y in `fastgd.learning_rate` and `FitResult.score`.

    Examples
    --------
    >>> first = Moments().update([1, 2], [3, 5])
    >>> second = Moments().update([3], [7])
    >>> (first + second).fit().theta.round(4)
    array([1., 2.])
    """

    @property
    def rows(self) -> int:
        """How many rows have been added, not counting those of weight 0."""
        return sum(part.value.m for part in self._accumulator.parts)

    def update(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        missing: Literal["raise", "drop"] = "raise",
        threads: int | None = None,
    ) -> Self:
        """Add rows, given as to `fastgd.fit`, and return ``self``. An error changes nothing.

        There may be none. If ``y`` is a number, ``X`` is one row. Tables are matched by their
        columns' names, and each may bring new levels of its categories.
        """
        if y is not None and length(y) is None:
            X, y = _as_one_row(X), [y]
            sample_weight = None if sample_weight is None else np.ravel(sample_weight)
        threads = read_threads(threads)
        wanted = Wanted(drop_missing=read_missing(missing), piece=True)
        try:
            given = open_data(X, y, sample_weight, threads, wanted)
            remedy = "Pass all the data to fastgd.fit, as a sparse matrix or with Dask."
            if not given.columns.categories:  # which have a limit of their own
                memory.require_r_factor(given.columns.n, "Moments.update", remedy)
            added = given.reduce()
        except NoRows as error:
            added = Accumulator(dropped_rows=error.dropped_rows, drops_missing=wanted.drop_missing)
        self._accumulator = self._accumulator.plus_all(added, threads)
        return self

    def fit(
        self,
        alpha: float | ArrayLike | None = None,
        iters: float | None = None,
        *,
        theta0: Any = None,
        fit_intercept: bool | Literal["auto"] = "auto",
        tol: float | None = None,
        standardize: bool = False,
        l2: float = 0.0,
        l1: float = 0.0,
        scale_penalty: bool = False,
        huber: float | Literal["auto"] | None = None,
        momentum: float = 0.0,
        nesterov: bool = False,
        batch_size: int | None = None,
        seed: int = 0,
        on_divergence: Literal["raise", "continue"] = "raise",
        record_every: int | None = None,
        callback: Callback | None = None,
        progress: bool = False,
        method: Literal["auto", "fused", "gram", "krylov"] = "auto",
        threads: int | None = None,
    ) -> FitResult[PerTarget]:
        """`fastgd.fit` on the rows so far. More can be added afterwards.

        ``huber`` and ``batch_size`` need the rows themselves, and so are errors.
        """
        objective = read_objective(fit_intercept, l2, standardize, l1, scale_penalty, huber)
        stepping = read_stepping(momentum, nesterov, batch_size, seed)
        options = read_run_options(
            alpha, iters, tol, on_divergence, record_every, callback, progress, method, stepping
        )
        check_together(objective, options)
        given = open_data(self, None, None, read_threads(threads), read_wanted(objective, "raise"))
        data = reading.read_for_fit(given, objective, options)
        return fit_data(data, objective, options, theta0)

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        total = Moments()
        total._accumulator = self._accumulator.plus_all(other._accumulator, None)
        return total

    def __radd__(self, other: Literal[0]) -> Moments:
        """For ``sum``, which starts from 0."""
        return Moments() + self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        columns = self._accumulator.columns
        if columns is None:
            return "Moments: no rows"
        counts = (self.rows, "row"), (columns.n, "feature"), (columns.k, "target")
        return "Moments: " + ", ".join(counted(number, noun) for number, noun in counts)

    def __getstate__(self) -> dict[str, Any]:
        """Plain values alone, so that stored moments outlive the classes behind them."""
        columns, parts, _, dropped_rows, drops_missing = self._accumulator.compressed(1)
        state = {"format": _FORMAT, "dropped_rows": dropped_rows, "drops_missing": drops_missing}
        if columns is None:
            return state
        ((weight, factor, _),) = parts
        return state | {
            "columns": columns[:-1],
            "categories": stored_categories(columns.categories),
            "weight": weight.as_integer_ratio(),
            _R_FACTOR_KEY: (factor.m, factor.mean, factor.rows, factor.unexplained),
            "precision": np.asarray(factor.precision).tolist(),
            "weighted": factor.weighted,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError("These Moments were stored by a later fastgd. Upgrade it.")
        self._accumulator = Accumulator(
            dropped_rows=state.get("dropped_rows", 0),
            drops_missing=state.get("drops_missing", False),
        )
        if "columns" in state:
            weight, factor = Fraction(*state["weight"]), RFactor(*state[_R_FACTOR_KEY])
            factor.precision = np.array(state.get("precision", 0.0))
            factor.weighted = state.get("weighted", weight != factor.m)
            categories = restored_categories(state.get("categories", {}))
            columns = Columns(*state["columns"])._replace(categories=categories)
            self._accumulator = self._accumulator.plus(Part(weight, Reduced(columns, factor)), 1)


def _as_one_row(X: Any) -> Any:
    if tables.is_pandas(X) and X.ndim == 1:
        return X.to_frame().T.infer_objects()
    if tables.column_labels(X) is not None:
        return X
    return X.reshape(1, -1) if hasattr(type(X), "tocsr") else np.ma.atleast_2d(X)
