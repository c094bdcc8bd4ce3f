"""Pictures of the data, and of the model against it."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fastgd._api.result import FitResult
from fastgd._api.text import digits_for
from fastgd._types import Floats
from fastgd.plot._sample import Sample, recorded, spaced
from fastgd.plot._style import DATA, GUIDE, MODEL, axes, label

_SNAPSHOTS = 8  # also the most that a legend lists


def scatter(X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the target against the only feature."""
    sample = Sample(X, y)
    x, ax = sample.x(), axes(ax)
    _dots(ax, x, sample.y)
    label(ax, f"Data{sample.note}", sample.x_name, sample.y_name)
    return ax


def fit(result: FitResult, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the data and the fitted line or, with several features, predicted against actual."""
    return draw_fit(result, Sample(X, y, result), axes(ax))


def residuals(result: FitResult, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw actual minus predicted, against predicted."""
    return draw_residuals(result, Sample(X, y, result), axes(ax))


def snapshots(
    result: FitResult, X: Any, y: Any, every: int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the line at the recorded steps that are multiples of ``every``, and at the last.

    By default, draw a few that are further and further apart.
    """
    path, steps = recorded(result)
    if every is None:
        shown = spaced(steps, _SNAPSHOTS)
    elif every >= 1:
        shown = np.flatnonzero((steps % every == 0) | (steps == steps[-1]))
    else:
        raise ValueError(f"every must be 1 or more, not {every}.")
    sample = Sample(X, y, result)
    ax = axes(ax)
    lines = draw_lines(sample, path[shown], "The line settles", ax)
    colours = colormaps["plasma_r"](np.linspace(0.12, 0.9, len(lines)))
    for line, step, colour in zip(lines, steps[shown], colours, strict=True):
        line.set(color=colour, linewidth=1.4, label=f"step {step:,}")
    listed = np.unique(np.linspace(0, len(lines) - 1, _SNAPSHOTS).round().astype(int))
    ax.legend(handles=[lines[index] for index in listed], fontsize="small", frameon=False, ncols=2)
    return ax


def draw_fit(result: FitResult, sample: Sample, ax: Axes) -> Axes:
    if sample.one_feature:
        (line,) = draw_lines(sample, result.theta[None], "Fit", ax)
        intercept, slope = sample.line(result.theta, np.zeros(1))[0], result.theta.ravel()[-1]
        terms = abs(float(intercept)) + abs(float(slope)) * float(np.abs(sample.x()).max())
        digits, sign = digits_for(terms, sample.y.std()), "−" if slope < 0 else "+"
        line.set_label(f"y = {intercept:.{digits}g} {sign} {abs(slope):.{digits}g} x")
    else:
        predictions = sample.predictions(result)
        _dots(ax, sample.y, predictions)
        ends = [sample.y.min(), sample.y.max()]
        ax.plot(ends, ends, color=MODEL, label="perfect predictions")
        label(ax, f"Fit{sample.note}", f"actual {sample.y_name}", f"predicted {sample.y_name}")
    ax.legend(frameon=False, loc="best")
    return ax


def draw_residuals(result: FitResult, sample: Sample, ax: Axes) -> Axes:
    predictions = sample.predictions(result)
    _dots(ax, predictions, sample.y - predictions)
    ax.axhline(0, color=GUIDE, linewidth=1)
    label(ax, f"Residuals{sample.note}", f"predicted {sample.y_name}", "actual − predicted")
    return ax


def draw_lines(sample: Sample, thetas: Floats, title: str, ax: Axes) -> list[Line2D]:
    """The data, and a line for each θ. Lines that run far away do not take the view with them."""
    x = sample.x()
    ends = np.array([x.min(), x.max()])
    _dots(ax, x, sample.y)
    lines = [ax.plot(ends, sample.line(theta, ends), color=MODEL, lw=2)[0] for theta in thetas]
    low, high = min(sample.y.min(), 0), max(sample.y.max(), 0)
    reach = (high - low) or 1
    bottom, top = ax.get_ylim()
    ax.set_ylim(max(bottom, low - reach), min(top, high + reach))
    label(ax, title + sample.note, sample.x_name, sample.y_name)
    return lines


def _dots(ax: Axes, x: Floats, y: Floats) -> None:
    size, opacity = (26, 0.8) if len(x) < 300 else (9, 0.5) if len(x) < 2000 else (4, 0.3)
    ax.scatter(x, y, size, color=DATA, alpha=opacity, linewidths=0)
