"""Fitting data that arrives in pieces."""

from fractions import Fraction
from typing import Any, Literal, Self

import numpy as np

from fastgd._fit import run
from fastgd._inputs import tables
from fastgd._inputs.data import Columns
from fastgd._inputs.options import Callback, read_objective, read_schedule, read_threads
from fastgd._large.pieces import Part, length
from fastgd._large.pile import Pile, Piled
from fastgd._large.route import pile_of
from fastgd._result import FitResult
from fastgd._sources.digest import Digest
from fastgd._types import PerTarget

_FORMAT = 2  # of the pickled state. Format 1 lacks "precision" and "weighted"


class Moments(Piled):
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
        return sum(part.value.m for part in self._pile.parts)

    def update(
        self, X: Any, y: Any, sample_weight: Any = None, *, threads: int | None = None
    ) -> Self:
        """Add rows, given as to `fastgd.fit`, and return ``self``. An error changes nothing.

        There may be none. If ``y`` is a number, ``X`` is one row. Tables are matched by their
        columns' names.
        """
        if y is not None and length(y) is None:
            X, y = _as_one_row(X), [y]
            sample_weight = None if sample_weight is None else np.ravel(sample_weight)
        threads = read_threads(threads)
        self._pile = self._pile.plus_pile(pile_of(X, y, sample_weight, threads), threads)
        return self

    def fit(
        self,
        alpha: float | None = None,
        iters: float | None = None,
        *,
        theta0: Any = None,
        fit_intercept: bool | Literal["auto"] = "auto",
        tol: float | None = None,
        standardize: bool = False,
        l2: float = 0.0,
        on_divergence: Literal["raise", "continue"] = "raise",
        record_every: int | None = None,
        callback: Callback | None = None,
        progress: bool = False,
        method: Literal["auto", "fused", "gram"] = "auto",
        threads: int | None = None,
    ) -> FitResult[PerTarget]:
        """`fastgd.fit` on the rows so far. More can be added afterwards."""
        objective = read_objective(fit_intercept, l2, standardize)
        schedule = read_schedule(
            alpha, iters, tol, on_divergence, record_every, callback, progress, method
        )
        return run(self._pile.data(read_threads(threads)), objective, schedule, theta0)

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        total = Moments()
        total._pile = self._pile.plus_pile(other._pile, None)
        return total

    def __radd__(self, other: Literal[0]) -> "Moments":
        """For ``sum``, which starts from 0."""
        return Moments() + self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        columns = self._pile.columns
        if columns is None:
            return "Moments: no rows"
        counts = (self.rows, "row"), (columns.n, "feature"), (columns.k, "target")
        return "Moments: " + ", ".join(f"{n:,} {word}{'s' * (n != 1)}" for n, word in counts)

    def __getstate__(self) -> dict[str, Any]:
        """Plain values alone, so that stored moments outlive the classes behind them."""
        columns, parts, _ = self._pile.shrunk(1)
        if columns is None:
            return {"format": _FORMAT}
        ((weight, digest),) = parts
        return {
            "format": _FORMAT,
            "columns": tuple(columns),
            "weight": weight.as_integer_ratio(),
            "digest": (digest.m, digest.mean, digest.rows, digest.unexplained),
            "precision": np.asarray(digest.precision).tolist(),
            "weighted": digest.weighted,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError("These Moments were stored by a later fastgd. Upgrade it.")
        if "columns" in state:
            weight, digest = Fraction(*state["weight"]), Digest(*state["digest"])
            digest.precision = np.array(state.get("precision", 0.0))
            digest.weighted = state.get("weighted", weight != digest.m)
            self._pile = Pile().plus(Columns(*state["columns"]), Part(weight, digest), 1)


def _as_one_row(X: Any) -> Any:
    if tables.is_pandas(X) and X.ndim == 1:
        return X.to_frame().T
    if tables.column_labels(X) is not None:
        return X
    return X.reshape(1, -1) if hasattr(type(X), "tocsr") else np.ma.atleast_2d(X)
