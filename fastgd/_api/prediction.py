"""Predictions and R² of a linear model."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd._api.options import read_threads
from fastgd._data import products
from fastgd._data.conversion import missing, tables
from fastgd._data.conversion.categories import feature_names
from fastgd._data.conversion.coding import Features
from fastgd._data.conversion.matrices import as_source, read_features
from fastgd._data.dataset import Wanted, check_finite
from fastgd._data.opening import map_rows, open_data
from fastgd._data.pieces import length
from fastgd._data.sources.frame import Frame
from fastgd._data.sources.statistics import UNDERFLOW
from fastgd._solvers import reading
from fastgd._types import Floats

_NEARLY_CONSTANT = 1e-20  # variance / mean² below which the mean's rounding spoils the variance


class LinearModel(NamedTuple):
    """``X @ coef + intercept``, and how to read the data."""

    coef: Floats
    intercept: Any
    wanted: Wanted

    def predict(self, X: Any, threads: int | None) -> Any:
        threads = read_threads(threads)
        return map_rows(self._predict_in_memory, X, len(self.coef), self.wanted, threads)

    def _predict_in_memory(self, X: Any, threads: int | None) -> Any:
        features, single = self.read(X)
        predictions = self.predict_features(features, threads)
        if single:
            return float(predictions[0]) if self.coef.ndim == 1 else predictions[0]
        return predictions

    def read(self, X: Any) -> tuple[Features, bool]:
        """X as a matrix of the model's features, and whether it was one example alone."""
        if len(self.coef) > 1 and hasattr(type(X), "tocsr") and X.ndim == 1:
            X = X.toarray()  # one row
        row = _as_table_of_one_row(X, self.wanted)
        features = read_features(X if row is None else row, self.wanted)
        matrix = features.matrix
        single = row is not None or matrix.ndim == 0 or (matrix.ndim == 1 and len(self.coef) > 1)
        if matrix.ndim < 2:
            matrix = matrix.reshape((1, -1) if single else (-1, 1))
        self._check_width(matrix.shape)
        return features._replace(matrix=matrix), single

    def predict_features(self, features: Features, threads: int | None) -> Floats:
        matrix = features.matrix
        if products.is_small(matrix) and not isinstance(matrix, Frame):
            predictions, total = products.predictions(matrix, self.coef, self.intercept)
            finite = math.isfinite(total)
        else:
            source = as_source(matrix, np.empty((0, matrix.shape[0])), None, threads)
            predictions, finite = source.predict(self._parameters())
            predictions = predictions[0] if self.coef.ndim == 1 else predictions.T
        if not finite:
            check_features(features, self.wanted)
        if isinstance(matrix, Frame) and matrix.complete is not None:
            predictions[~matrix.complete] = np.nan  # the pass has found these rows
        return predictions

    def score(self, X: Any, y: Any, threads: int | None, sample_weight: Any = None) -> Any:
        plain = sample_weight is None and threads is None and products.are_plain(X, y)
        if plain and not self.wanted.categories and self.coef.shape == (X.size // len(y),):
            error = products.mean_squared_error(X, y, self.coef, self.intercept)
            level, spread = products.mean_and_variance(y)
            if (
                error < math.inf
                and max(_NEARLY_CONSTANT * level * level, UNDERFLOW**2) < spread < math.inf
            ):
                return 1 - error / spread
        several = self.coef.size > len(self.coef)
        wanted = self.wanted if several else self.wanted._replace(targets=None)
        given = open_data(X, y, sample_weight, read_threads(threads), wanted)
        data = reading.read_for_one_pass(given)
        source, theta = data.source, self._parameters()
        self._check_width((source.m, source.n))
        if source.k != len(theta):
            raise ValueError(f"y has {source.k} columns, but the model has {len(theta)} targets.")
        errors = 2 * source.cost(theta)
        if not np.isfinite(errors).all():
            data.statistics(full=False)  # raises if the data is to blame
        statistics = data.target_statistics()
        mean, variance = statistics.mean[0, : source.k], statistics.variance[: source.k]
        missed = ~(errors <= (1e-12 * mean) ** 2)  # this decides the score of a constant target
        scores = 1 - np.divide(errors, variance, out=missed.astype(float), where=variance > 0)
        return float(scores[0]) if data.columns.flat else scores

    def _parameters(self) -> Floats:
        parameters = np.empty((self.coef.size // len(self.coef), 1 + len(self.coef)))
        parameters[:, 0], parameters[:, 1:] = self.intercept, self.coef.T
        return parameters

    def _check_width(self, shape: tuple[int, ...]) -> None:
        n = len(self.coef)
        if shape[1:] != (n,):
            ones = shape[1:] == (n - 1,) and not self.coef[0].any()
            hint = " If that X began with a column of ones, this one needs it too." if ones else ""
            raise ValueError(
                f"X must have shape (rows, {n}), like the X that was fitted, not {shape}.{hint}"
            )


def check_features(features: Features, wanted: Wanted) -> None:
    """Raise ValueError at X's first infinity, or at its first NaN unless the model allows those."""
    matrix, _, categories, columns = features
    if wanted.drop_missing and not isinstance(matrix, Frame):
        matrix = missing.blanked(matrix, missing.complete_rows(matrix))
    names = columns and feature_names(columns, categories)
    check_finite(as_source(matrix, np.empty((0, matrix.shape[0])), None, 1), "X", names)


def _as_table_of_one_row(X: Any, wanted: Wanted) -> Any:
    """For a model with categories, a pandas row or one label in a form that holds many rows."""
    if not (wanted.categories and wanted.features):
        return None
    if tables.is_row(X, wanted.features):
        return X.to_frame().T.infer_objects()
    return [X] if isinstance(X, str) or length(X) is None else None
