"""As many rows as a picture can show."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._api.moments import Moments
from fastgd._api.result import FitResult
from fastgd._data.conversion.matrices import read_data
from fastgd._data.conversion.tables import Named
from fastgd._data.dataset import Wanted
from fastgd._data.extremes import extreme_rows
from fastgd._data.opening import as_input, open_data
from fastgd._data.sources.in_memory import InMemory
from fastgd._types import Floats, Numbers

_MOST_POINTS = 5000
_SCAN = 1 << 22  # numbers to search for extremes at a time


class Excerpt(NamedTuple):
    """As X: a sample of data that is too large to hold, and the moments of all of it."""

    X: Any
    whole: Moments


class Sample:
    """All the rows, or the extreme ones and a random few, with the names for the axes."""

    def __init__(
        self, X: Any, y: Any, result: FitResult | None = None, weights: Any = None
    ) -> None:
        known = result.feature_names if result else None
        wanted = result._coding.wanted(known) if result else Wanted(categories={})
        X, whole = X if isinstance(X, Excerpt) else (X, None)
        data = read_data(X, y, weights, None, wanted)
        source = data.source
        self._given_rows = source.m
        self._kept: Any = slice(None)
        if source.dropped_rows:
            assert source.w is not None
            self._kept = np.flatnonzero(source.w)
            source = source.cut(self._kept)
        self._source = source
        self.input = as_input(data) if whole is None else open_data(whole, None, None, None, wanted)
        self.data = self.input.for_passes()
        self.has_weights = weights is not None
        self.names = data.columns.feature_names or known
        if source.k > 1:
            raise ValueError(f"A picture shows one target, but y has {source.k}. Fit one column.")
        if result is not None and result.coef.size != source.n:
            raise ValueError(
                f"The result has {result.coef.size} coefficients, but X has {source.n} columns. "
                "Pass the data that was fitted."
            )
        self.rows: Any = slice(None)
        self.note = ""
        if source.m > _MOST_POINTS:
            extremes = _extremes(source, result)
            others = np.random.default_rng(0).choice(source.m, _MOST_POINTS, False)
            others = others[~np.isin(others, extremes)][: _MOST_POINTS - len(extremes)]
            self.rows = np.union1d(extremes, others)
        self.y = source.y[0, self.rows].astype(float)
        if len(self.y) < (total := source.m if whole is None else whole.rows):
            self.note = f" ({len(self.y):,} of {total:,} rows, with the extremes)"
        self.x_name = self.names[-1] if self.names else "x"
        self.y_name = data.columns.target_names[0] if data.columns.target_names else "y"
        self.one_feature = source.n == 1 or (source.n == 2 and self.data.source.starts_with_ones())

    def x(self) -> Floats:
        """The only feature."""
        n = self._source.n
        if not self.one_feature:
            raise ValueError(f"This picture needs one feature, but X has {n}. Fit one column.")
        return self._source.take(self.rows, slice(n - 1, n))[:, 0].astype(float)

    def column(self, against: Any) -> tuple[Floats, str]:
        """The values and the name of a column of X, or of a variable that is given for each row."""
        source, names = self._source, self.names or ()
        if np.ndim(against):
            values = read_data(against, np.zeros(self._given_rows), None, 1, Wanted(categories={}))
            if values.source.n != 1:
                raise ValueError(f"against must be one column, not {values.source.n}.")
            name = values.columns.names[0] if values.columns.names else "x"
            return values.source.take(self._kept)[self.rows, 0].astype(float), name
        j = names.index(against) if against in names else against
        if not (isinstance(j, int | np.integer) and 0 <= j < source.n):
            raise ValueError(
                f"against must be the name of a column of X, its index from 0 to {source.n - 1}, "
                f"or a value for each row, not {against!r}."
            )
        return self.features()[:, j], names[j] if names else "x"

    def features(self) -> Floats:
        return self._source.take(self.rows).astype(float)

    def predictions(self, result: FitResult) -> Floats:
        return _predictions(result, self._source, self.rows)

    def line(self, theta: Floats, x: Floats) -> Floats:
        """The predictions of ``theta``, whose last entry is the feature's slope."""
        return theta.ravel()[:-1].sum() + theta.ravel()[-1] * x


def _predictions(result: FitResult, source: InMemory, rows: Any) -> Floats:
    return result.predict(Named(source.X[rows], None)).reshape(-1)


def _extremes(source: InMemory, result: FitResult | None) -> Numbers:
    """The rows at the ends of every axis that a picture of this data can have."""

    def among(rows: slice | Numbers) -> Numbers:
        y = source.y[0, rows]
        if result is None:
            return extreme_rows([y, source.take(rows, slice(-1, None))[:, 0]])
        predictions = _predictions(result, source, rows)  # with one feature, they stand for it
        with np.errstate(all="ignore"):  # a run may have been left to diverge
            return extreme_rows([y, predictions, y - predictions])

    height = max(_SCAN // source.n, _MOST_POINTS)
    found = [top + among(slice(top, top + height)) for top in range(0, source.m, height)]
    candidates = np.concatenate(found)
    return candidates[among(candidates)]


def recorded(result: FitResult) -> tuple[Floats, Any]:
    """The path, with one flat θ in each row, and its steps."""
    if result.path is None:
        raise ValueError("This picture needs the descent's path. Fit with record_every=1, or more.")
    return result.path.reshape(len(result.path), -1), result.path_steps


def spaced(steps: Any, count: int) -> Any:
    """Indices of up to ``count`` steps, denser at the start, where most happens."""
    wanted = np.geomspace(1, steps[-1] + 1, count).round() - 1
    return np.unique(np.searchsorted(steps, wanted).clip(max=len(steps) - 1))
