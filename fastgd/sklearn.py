"""`fastgd.fit` as a scikit-learn estimator."""

import copy
import numbers
import warnings
from typing import Any, Literal, Self

import numpy as np

try:
    from sklearn import exceptions
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "fastgd.sklearn needs scikit-learn 1.10 or later: pip install --upgrade scikit-learn"
    ) from error

import fastgd
from fastgd._api.options import (
    read_objective,
    read_run_options,
    read_threads,
    read_wanted,
)
from fastgd._api.prediction import LinearModel
from fastgd._api.result import FitResult
from fastgd._data.conversion import tables
from fastgd._data.conversion.arrays import as_numbers
from fastgd._data.conversion.missing import unmasked
from fastgd._data.conversion.weights import read_weights
from fastgd._data.dataset import Wanted
from fastgd._data.opening import open_data
from fastgd._data.pieces import is_dask, length
from fastgd._solvers import reading
from fastgd._solvers.descent import descend
from fastgd._solvers.options import DESCENT_CAP, Callback
from fastgd._solvers.solution import minimum
from fastgd._types import Floats

__all__ = ["GDRegressor"]

# fastgd finds NaN in the pass that it makes anyway.
_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}

_KEPT_UP_TO = 100  # features, for which fit keeps Moments; they then come from its own pass
_SOLVED_UP_TO = 100  # features, for which the minimum is cheap enough to compare a run with
_NEAR = 0.01  # of the first gradient: a run that ends with more is far from converged
_NEAR_IN_BATCHES = 0.3
_UNEXPLAINED = 0.1  # or with a cost that is above its minimum by this share of a constant model's
_DIVERGED = 1e200


class ConvergenceWarning(fastgd.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A warning that a filter for either library's class will catch."""


class GDRegressor(RegressorMixin, BaseEstimator):
    """Linear regression by batch gradient descent. The parameters are those of `fastgd.fit`.

    Here ``alpha`` is the learning rate, and the penalties are ``l2`` and ``l1``. Without
    ``alpha`` the fit is the solution. A run that ends far from that gives a ``ConvergenceWarning``.
    As elsewhere in scikit-learn, the intercept is added by default.

    Attributes
    ----------
    coef_ : ndarray of shape (n,) or (k, n)
    intercept_ : float or ndarray of shape (k,)
    n_iter_ : int
    result_ : FitResult

    Examples
    --------
    >>> GDRegressor().fit([[1], [2], [3]], [3, 5, 7]).predict([[4]]).round(9)
    array([9.])
    """

    def __init__(
        self,
        alpha: Any = None,
        iters: int | None = None,
        *,
        theta0: Any = None,
        fit_intercept: bool | Literal["auto"] = True,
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
        missing: Literal["raise", "drop"] = "raise",
        on_divergence: Literal["raise", "continue"] = "raise",
        record_every: int | None = None,
        callback: Callback | None = None,
        progress: bool = False,
        method: Literal["auto", "fused", "gram", "krylov"] = "auto",
        threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.iters = iters
        self.theta0 = theta0
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.standardize = standardize
        self.l2 = l2
        self.l1 = l1
        self.scale_penalty = scale_penalty
        self.huber = huber
        self.momentum = momentum
        self.nesterov = nesterov
        self.batch_size = batch_size
        self.seed = seed
        self.missing = missing
        self.on_divergence = on_divergence
        self.record_every = record_every
        self.callback = callback
        self.progress = progress
        self.method = method
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Rows in memory are paired by position, as elsewhere in scikit-learn."""
        options = self._options()
        objective = read_objective(options["fit_intercept"], 0.0)
        wanted = read_wanted(objective, options["missing"])
        data = self._validated(X, y, sample_weight, reset=True)
        given = open_data(*data, read_threads(options["threads"]), wanted)
        self._take(fastgd.fit(given, None, **options), given, options)
        self._moments = None
        by_moments = options["method"] in ("auto", "gram") and self._suits_moments()
        if len(self.result_.coef) <= _KEPT_UP_TO and by_moments:
            self._moments = fastgd.Moments().update(given, None, threads=options["threads"])
        return self

    def _suits_moments(self) -> bool:
        return all(getattr(self, name, None) is None for name in ("huber", "batch_size"))

    @available_if(_suits_moments)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows, and fit all the rows so far exactly as `fit` would. They are kept as `Moments`.

        It can follow `fit` if that had at most 100 features, and ``method`` "auto" or "gram".
        It is not available with ``huber`` or ``batch_size``, which need the rows themselves.
        """
        first, options = not hasattr(self, "result_"), self._options()
        data = self._validated(X, y, sample_weight, reset=first)
        earlier = fastgd.Moments() if first else getattr(self, "_moments", None)
        if earlier is None:
            raise ValueError(
                "fit has kept nothing of its rows for partial_fit to add to, since they were too "
                "wide or the method makes passes. Give the first rows to partial_fit too."
            )
        reading = {"missing": options["missing"], "threads": options["threads"]}
        moments = (fastgd.Moments() + earlier).update(*data, **reading)
        self._take(fastgd.fit(moments, None, **options), moments, options)
        self._moments = moments
        return self

    def _options(self) -> dict[str, Any]:
        """Not ``get_params()``, which gives a subclass's parameters."""
        return {name: getattr(self, name, default) for name, default in _DEFAULTS.items()}

    def _validated(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool
    ) -> tuple[Any, Any, Any]:
        X, y = unmasked(X), unmasked(y)  # scikit-learn would read what lies under a mask
        if isinstance(sample_weight, numbers.Real):
            read_weights([sample_weight], rows=1)
            # Equal weights do not change J, but they matter beside those of other pieces.
            if is_dask(y):
                rows = y if y.ndim == 1 else y.sum(axis=1)
                sample_weight = (rows > 0) * 0.0 + sample_weight
            else:
                sample_weight = None if length(y) is None else np.full(len(y), sample_weight)
        if is_dask(X):  # scikit-learn would compute it, if only to count its columns
            self.__dict__.pop("feature_names_in_", None)
            if (labels := tables.column_labels(X)) and all(type(name) is str for name in labels):
                self.feature_names_in_ = np.array(labels, object)
        elif _is_table(X):
            validate_data(self, X, y, reset=reset, skip_check_array=True)
            y, sample_weight = _without_index(y), _without_index(sample_weight)
        else:
            if getattr(self, "missing", None) == "drop":  # scikit-learn allows no NaN in y
                X, y = check_array(X, **_CHECKS), y if y is None else as_numbers(y, "y")
                validate_data(self, X, y, reset=reset, skip_check_array=True)
                return X, y, sample_weight
            skip = _is_plain(X, 2) and (_is_plain(y, 1) or _is_plain(y, 2))
            checks = {"multi_output": True, "y_numeric": True, **_CHECKS}
            X, y = validate_data(self, X, y, reset=reset, skip_check_array=skip, **checks)
        return X, y, sample_weight

    def _take(self, result: FitResult, data: Any, options: dict[str, Any]) -> None:
        self.result_ = result
        self.n_features_in_ = len(self.result_._coding.columns or self.result_.coef)
        self.coef_ = np.array(self.result_.coef.T)
        self.intercept_ = copy.copy(self.result_.intercept)
        self.n_iter_ = self.result_.n_iter
        steps = options["iters"]
        if steps is None:
            steps = len(result.alpha) if np.ndim(result.alpha) else DESCENT_CAP
        ran_out = options["alpha"] is not None and result.n_iter == steps
        if ran_out and not _is_near_minimum(result, data, options):
            warnings.warn(
                f"The fit is far from converged after {result.n_iter:,} steps. Here alpha="
                f"{np.max(result.alpha):g} is the learning rate, and the penalties are l2 and l1. "
                "Leave alpha and iters out to get the solution, or raise iters.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def predict(self, X: Any) -> Floats:
        """Return ``X @ coef_.T + intercept_``, which is lazy for Dask data."""
        check_is_fitted(self)
        if is_dask(X):
            return self._model(by_name=True).predict(X, self._threads())
        X = unmasked(X)
        skip = _is_table(X) or _is_plain(X, 2)
        X = validate_data(self, X, reset=False, skip_check_array=skip, **_CHECKS)
        return self._model(by_name=False).predict(X, self._threads())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the targets."""
        if not is_dask(X) and getattr(self, "missing", None) != "drop":
            return super().score(X, y, sample_weight)
        check_is_fitted(self)
        if not is_dask(X):
            y, sample_weight = _without_index(y), _without_index(sample_weight)
        model = self._model(by_name=True)
        return float(np.mean(model.score(X, y, self._threads(), sample_weight)))

    def _model(self, *, by_name: bool) -> LinearModel:
        """Categories are always found by name. scikit-learn has checked the others' order."""
        wanted = Wanted(categories={})
        if result := getattr(self, "result_", None):  # ``coef_`` may have been set by hand
            wanted = result._coding.wanted(result.feature_names if by_name else None)
        return LinearModel(np.asarray(self.coef_, float).T, self.intercept_, wanted)

    def _threads(self) -> int | None:
        return getattr(self, "threads", None)  # a subclass need not call __init__

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An estimator that was stored before a parameter existed gets its default."""
        super().__setstate__(_DEFAULTS | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = getattr(self, "missing", None) == "drop"
        return tags


_DEFAULTS = GDRegressor().get_params()


def _is_near_minimum(result: FitResult, data: Any, options: dict[str, Any]) -> bool:
    """Whether a run of no steps from the result would count as converged, at a loose tolerance."""
    if result.converged or not np.all(result.cost < _DIVERGED):
        return result.converged
    names = ("fit_intercept", "l2", "l1", "scale_penalty", "huber")
    objective = read_objective(**{name: options[name] for name in names})
    # The noise of batches keeps the gradient from falling as far.
    near = _NEAR if options["batch_size"] is None else _NEAR_IN_BATCHES
    run = read_run_options(1.0, 0, near)
    given = open_data(data, None, None, 1, read_wanted(objective, "raise"))
    data = reading.read_for_fit(given, objective, run)
    if not descend(data, objective, run, result.theta).converged:
        return False
    if objective.huber or data.source.n > _SOLVED_UP_TO:
        return True
    # Along a narrow valley the gradient is small, however much of the cost is yet to be shed.
    problem, least = minimum(data, objective)
    at_constant = problem.statistics.variance[: data.source.k] / 2
    return bool(
        np.all(result.cost - least.cost <= _UNEXPLAINED * np.maximum(at_constant, least.cost))
    )


def _is_table(value: Any) -> bool:
    """Whether it is a table. fastgd reads those itself, to know the type of each column."""
    return tables.column_labels(value) is not None


def _without_index(value: Any) -> Any:
    return np.asarray(value) if tables.is_pandas(value) and not is_dask(value) else value


def _is_plain(value: Any, dimensions: int) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, have nothing to add."""
    array = type(value) is np.ndarray and value.ndim == dimensions
    return array and value.size > 0 and value.dtype.kind in "iuf"
