"""What a fit can raise or warn of, beyond ``ValueError`` and ``TypeError``."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastgd._api.result import FitResult


class DivergenceError(ArithmeticError):
    """A step raised the cost, because the learning rate is too large for this data.

    Attributes
    ----------
    limit : float
        The largest stable rate.
    result : FitResult
        The run up to and including that step.
    """

    def __init__(self, limit: float, result: "FitResult", standardized: bool = False) -> None:
        super().__init__(
            f"the cost rose at step {result.n_iter}: alpha={result.alpha:.4g} is above "
            f"{limit:.4g}, the largest stable rate for this data. Try alpha={limit / 2:.2g}, "
            f"{'' if standardized else 'put the columns on one scale with standardize=True, '}"
            "or leave alpha out to get the least-squares solution."
        )
        self.limit, self.result, self._standardized = limit, result, standardized

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.limit, self.result, self._standardized)


class ConvergenceWarning(UserWarning):
    """A fit that was to run until it converged stopped short."""
