"""Linear regression by batch gradient descent, at the speed of memory."""

from fastgd._cli import interrupt as _interrupt

# The command has to import this package first, and the imports below take a while.
_interrupt.exit_quietly_if_command()

from fastgd._api import compiled as _compiled  # noqa: F401 (lets @njit code call fit)
from fastgd._api.cost import cost, cost_and_gradient, cost_surface
from fastgd._api.cross_validation import CrossValidation, cross_validate
from fastgd._api.errors import ConvergenceWarning, DivergenceError
from fastgd._api.fit import fit
from fastgd._api.fits import Fits
from fastgd._api.learning_rate import LearningRate, learning_rate
from fastgd._api.many import fit_groups, fit_rolling
from fastgd._api.moments import Moments
from fastgd._api.result import FitResult, load
from fastgd._api.summary import summary
from fastgd._api.summary_table import Summary

__version__ = "0.4.0"

__all__ = [
    "ConvergenceWarning",
    "CrossValidation",
    "DivergenceError",
    "FitResult",
    "Fits",
    "LearningRate",
    "Moments",
    "Summary",
    "cost",
    "cost_and_gradient",
    "cost_surface",
    "cross_validate",
    "fit",
    "fit_groups",
    "fit_rolling",
    "learning_rate",
    "load",
    "summary",
]

# Pickles and tracebacks then name these by their public paths, which will not change.
for _name in __all__:
    if isinstance(_public := globals()[_name], type):
        _public.__module__ = __name__
