"""`fastgd.fit` as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "fastgd.sklearn needs scikit-learn 1.6 or later: pip install --upgrade scikit-learn"
    ) from error

import fastgd
from fastgd._types import Floats

__all__ = ["GDRegressor"]

# fastgd finds NaN in the pass that it makes anyway.
_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}


class GDRegressor(RegressorMixin, BaseEstimator):
    """Linear regression by batch gradient descent. The parameters are those of `fastgd.fit`.

    Here ``alpha`` is the learning rate, and the penalty is ``l2``. Without ``alpha`` the fit is
    the least-squares solution. As elsewhere in scikit-learn, the intercept is added by default.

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
        alpha: float | None = None,
        iters: int | None = None,
        *,
        fit_intercept: bool = True,
        tol: float | None = None,
        standardize: bool = False,
        l2: float = 0.0,
        method: Literal["auto", "fused", "gram"] = "auto",
        threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.iters = iters
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.standardize = standardize
        self.l2 = l2
        self.method = method
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Rows are paired by position, as elsewhere in scikit-learn."""
        skip = _is_plain(X, 2) and (_is_plain(y, 1) or _is_plain(y, 2))
        checks = {"multi_output": True, "y_numeric": True, **_CHECKS}
        X, y = validate_data(self, X, y, skip_check_array=skip, **checks)
        self.result_ = fastgd.fit(X, y, sample_weight=sample_weight, **self.get_params())
        self.coef_ = np.array(self.result_.coef.T)
        self.intercept_ = self.result_.intercept
        self.n_iter_ = self.result_.n_iter
        return self

    def predict(self, X: Any) -> Floats:
        """Return ``X @ coef_.T + intercept_``."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, skip_check_array=_is_plain(X, 2), **_CHECKS)
        return self.result_.predict(X, threads=self.threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags


def _is_plain(value: Any, dimensions: int) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, have nothing to add."""
    array = type(value) is np.ndarray and value.ndim == dimensions
    return array and value.size > 0 and value.dtype.kind in "iuf"
