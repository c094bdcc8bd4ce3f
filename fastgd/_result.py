"""What a fit returns."""

import dataclasses
import functools
from typing import Any

import numpy as np

from fastgd._inputs.data import as_source, check_finite, read_matrix
from fastgd._inputs.options import read_threads
from fastgd._kernels.products import MEAN, VARIANCE
from fastgd._large.pieces import any_dask, is_dask
from fastgd._large.route import open_data, open_in_place
from fastgd._sources.in_memory import InMemory
from fastgd._types import Floats

_SHOWN = 6  # coefficients in the summary
_NUMPY_UP_TO = 1 << 15  # numbers in X; below this, a kernel is not worth calling or compiling


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """A fitted linear model and the run that found it. It is immutable and picklable.

    With a 2-D ``y`` of k columns, each number or array about the targets has a last axis of k.

    Attributes
    ----------
    theta : ndarray
        The intercept, if one was added, and then an entry for each column of X.
    coef, intercept
        The prediction is always ``X @ coef + intercept``.
    cost : float
        The final J.
    cost_history : ndarray
        J after each step.
    n_iter : int
        The steps taken.
    converged : bool
        Whether the ``tol`` test holds for every target, at 1e-8 if ``tol`` was not given.
    alpha : float or None
        The rate that was given.
    method : {"fused", "gram"}
        The method that ran.
    path, path_steps : ndarray or None
        ``theta`` at the recorded steps, and those steps.
    feature_names : tuple of str or None
        X's column names.
    """

    theta: Floats
    coef: Floats
    intercept: Any
    cost: Any
    cost_history: Floats
    n_iter: int
    converged: bool
    alpha: float | None
    method: str
    path: Floats | None
    path_steps: np.ndarray[Any, np.dtype[np.int_]] | None
    feature_names: tuple[str, ...] | None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if type(value) is np.ndarray:
                value.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(vars(self).values())

    def predict(self, X: Any, *, threads: int | None = None) -> Any:
        """Return ``X @ coef + intercept``.

        A table's columns are matched by name. One example alone, as a number or as one flat
        row of several features, gives its prediction alone. Dask data gives a Dask array.

        >>> import fastgd
        >>> line = fastgd.fit([10, 20, 30], [25, 45, 65])
        >>> round(line.predict(40), 9), line.predict([0, 1]).round(9)
        (85.0, array([5., 7.]))
        """
        if is_dask(X) and (X.ndim > 1 or X.ndim == len(self.coef) == 1):
            from fastgd._large.lazy import map_rows  # noqa: PLC0415 (needs an extra)

            model = dataclasses.replace(self, cost_history=np.empty(0), path=None, path_steps=None)
            return map_rows(functools.partial(model.predict, threads=1), X, self.feature_names)
        if len(self.coef) > 1 and hasattr(type(X), "tocsr") and X.ndim == 1:
            X = X.toarray()  # one row
        matrix, names = read_matrix(X, "X", self.feature_names)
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

    def score(self, X: Any, y: Any = None, *, threads: int | None = None) -> Any:
        """Return R² for each target, in the order in which they were fitted.

        A constant target scores 1 if it is met, and otherwise 0. `Moments` need no ``y``.
        """
        threads, names = read_threads(threads), self.feature_names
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

    def __repr__(self) -> str:
        names = self.feature_names or [f"x{j + 1}" for j in range(len(self.coef))]
        rows = [("intercept", self.intercept), *zip(names[:_SHOWN], self.coef, strict=False)]
        if len(names) > _SHOWN:
            rows.append((f"and {len(names) - _SHOWN:,} more", None))
        rows.append(("cost", self.cost))
        width = max(len(name) for name, _ in rows)
        how = "least squares" if self.alpha is None else f"alpha={self.alpha:g}"
        steps = f"{self.n_iter:,} step{'s' * (self.n_iter != 1)}"
        state = "converged" if self.converged else "not converged"
        lines = [f"  {name:{width}}  {_figures(values)}".rstrip() for name, values in rows]
        return "\n".join([f"FitResult: {how}, {steps}, {state}", *lines])

    def _parameters(self) -> Floats:
        parameters = np.empty((np.size(self.intercept), 1 + len(self.coef)))
        parameters[:, 0], parameters[:, 1:] = self.intercept, self.coef.T
        return parameters

    def _check_width(self, shape: tuple[int, ...]) -> None:
        n = len(self.coef)
        if shape[1:] != (n,):
            ones = shape[1:] == (n - 1,) and len(self.theta) == n
            hint = " If that X began with a column of ones, this one needs it too." * ones
            raise ValueError(
                f"X must have shape (rows, {n}), like the X that was fitted, not {shape}.{hint}"
            )


def _figures(values: Any) -> str:
    if values is None:
        return ""
    values = np.atleast_1d(values)
    return "  ".join(f"{value: .7g}" for value in values[:_SHOWN]) + " ..." * (len(values) > _SHOWN)
