"""Predictions and R² of a linear model."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fastgd._inputs.data import Names, Wanted, as_source, check_finite, read_matrix
from fastgd._inputs.options import read_threads
from fastgd._kernels.products import MEAN, VARIANCE
from fastgd._large.pieces import any_dask, is_dask
from fastgd._large.route import open_data, open_in_place
from fastgd._sources.in_memory import InMemory
from fastgd._types import Floats

_NUMPY_UP_TO = 1 << 15  # numbers in X; below this, a kernel is not worth calling or compiling


class LinearModel(NamedTuple):
    """``X @ coef + intercept``, and the names by which to find the columns of tables."""

    coef: Floats
    intercept: Any
    feature_names: Names
    target_names: Names = None

    def predict(self, X: Any, threads: int | None) -> Any:
        if is_dask(X) and (X.ndim > 1 or X.ndim == len(self.coef) == 1):
            from fastgd._large.lazy import map_rows  # noqa: PLC0415 (needs an extra)

            return map_rows(functools.partial(self.predict, threads=1), X, self.feature_names)
        if len(self.coef) > 1 and hasattr(type(X), "tocsr") and X.ndim == 1:
            X = X.toarray()  # one row
        matrix, names, _ = read_matrix(X, "X", self.feature_names)
        single = matrix.ndim == 0 or (matrix.ndim == 1 and len(self.coef) > 1)
        if matrix.ndim < 2:
            matrix = matrix.reshape((1, -1) if single else (-1, 1))
        self._check_width(matrix.shape)
        no_targets = np.empty((0, matrix.shape[0]))
        with np.errstate(all="ignore"):
            if max(matrix.size, matrix.shape[0]) <= _NUMPY_UP_TO:
                predictions = matrix @ self.coef + self.intercept
                finite = np.isfinite(predictions.sum())
            else:
                source = as_source(matrix, no_targets, None, read_threads(threads))
                predictions, finite = source.predict(self._parameters())
                predictions = predictions[0] if self.coef.ndim == 1 else predictions.T
        if not finite:
            check_finite(as_source(matrix, no_targets, None, 1), "X", names)
        if single:
            return float(predictions[0]) if self.coef.ndim == 1 else predictions[0]
        return predictions

    def score(self, X: Any, y: Any, threads: int | None) -> Any:
        several = np.size(self.intercept) > 1
        names = Wanted(self.feature_names, self.target_names if several else None)
        threads = read_threads(threads)
        if any_dask(X, y, None):
            data = open_data(X, y, None, threads, wanted=names)
        else:
            data = open_in_place(X, y, None, threads, names)
        source, theta = data.source, self._parameters()
        self._check_width((source.m, source.n))
        if source.k != len(theta):
            raise ValueError(f"y has {source.k} columns, but the model has {len(theta)} targets.")
        errors, targets = 2 * source.cost(theta), source
        if not np.isfinite(errors).all():
            data.summary(full=False)  # raises if the data is to blame
        if isinstance(source, InMemory):  # their variances, with one of them in the place of X
            targets = as_source(source.y[0], source.y, None, source.threads)
        moments = data.read(targets.summary, False).moments[:, 1 : 1 + source.k]
        variance, missed = moments[VARIANCE], ~(errors <= (1e-12 * moments[MEAN]) ** 2)
        scores = 1 - np.divide(errors, variance, out=missed.astype(float), where=variance > 0)
        return float(scores[0]) if data.columns.flat else scores

    def _parameters(self) -> Floats:
        parameters = np.empty((np.size(self.intercept), 1 + len(self.coef)))
        parameters[:, 0], parameters[:, 1:] = self.intercept, self.coef.T
        return parameters

    def _check_width(self, shape: tuple[int, ...]) -> None:
        n = len(self.coef)
        if shape[1:] != (n,):
            ones = shape[1:] == (n - 1,) and not self.coef[0].any()
            hint = " If that X began with a column of ones, this one needs it too." * ones
            raise ValueError(
                f"X must have shape (rows, {n}), like the X that was fitted, not {shape}.{hint}"
            )
