"""Pictures of a fit and of its descent, drawn with matplotlib.

Each function draws on ``ax``, or on a new pyplot figure, and returns what it drew. None shows a
window or changes a setting. The descent's path is drawn if the fit had ``record_every``.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("Plots need matplotlib: pip install matplotlib") from error

from fastgd.plot._choices import coefficients, cross_validation
from fastgd.plot._costs import history, rates
from fastgd.plot._figures import animate, overview
from fastgd.plot._landscape import contours, surface
from fastgd.plot._points import fit, residuals, scatter, snapshots

__all__ = [
    "animate",
    "coefficients",
    "contours",
    "cross_validation",
    "fit",
    "history",
    "overview",
    "rates",
    "residuals",
    "scatter",
    "snapshots",
    "surface",
]
