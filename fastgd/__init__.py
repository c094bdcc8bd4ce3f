"""Linear regression by batch gradient descent, at the speed of memory."""

from fastgd._cli import interrupt as _interrupt

# The command has to import this package first, and the imports below take a while.
_interrupt.exit_quietly_if_command()

from fastgd._api import compiled as _compiled  # noqa: F401 (lets @njit code call fit)
from fastgd._api.cost import cost, cost_and_gradient, cost_surface
from fastgd._api.errors import ConvergenceWarning, DivergenceError
from fastgd._api.fit import fit
from fastgd._api.fits import Fits
from fastgd._api.learning_rate import LearningRate, learning_rate
from fastgd._api.many import fit_groups, fit_rolling
from fastgd._api.moments import Moments
from fastgd._api.result import FitResult, load

__version__ = "0.4.0"

__all__ = [
    "ConvergenceWarning",
    "DivergenceError",
    "FitResult",
    "Fits",
    "LearningRate",
    "Moments",
    "cost",
    "cost_and_gradient",
    "cost_surface",
    "fit",
    "fit_groups",
    "fit_rolling",
    "learning_rate",
    "load",
]

# Pickles and tracebacks then name these by their public paths, which will not change.
for _public in (ConvergenceWarning, DivergenceError, FitResult, Fits, LearningRate, Moments):
    _public.__module__ = __name__
