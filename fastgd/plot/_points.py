"""Pictures of the data, and of the model against it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.polynomial import Chebyshev

from fastgd._api.result import FitResult
from fastgd._api.text import digits_for
from fastgd._types import Floats
from fastgd.plot._runs import Runs, as_runs, draw_run, drawn_runs
from fastgd.plot._sample import Sample, recorded, spaced
from fastgd.plot._style import DATA, GUIDE, MODEL, STEPS, axes, label, legend

_SNAPSHOTS = 8  # also the most that a legend lists
_CURVE_POINTS, _MOST_DEGREE = 400, 30
_EXACT = 1e-12  # of a feature's size: the error of a polynomial that it can be taken to be


def scatter(X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the target against the only feature."""
    sample = Sample(X, y)
    x, ax = sample.x(), axes(ax)
    _dots(ax, x, sample.y)
    label(ax, f"Data{sample.note}", sample.x_name, sample.y_name)
    return ax


def fit(result: Runs, X: Any, y: Any, *, against: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the data and the fitted line or, with several features, predicted against actual.

    If the features are functions of one variable, such as its powers, ``against`` draws the fitted
    curve instead. It is that variable's column of X, by index or by name, or else its values.
    A list of results, or a mapping of labels to them, gives a line or a curve for each.
    """
    if isinstance(result, FitResult) and against is None:
        return draw_fit(result, Sample(X, y, result), axes(ax))
    runs = as_runs(result)
    if not all(run.result for run in runs):
        raise TypeError("This picture needs results of fit, and not paths.")
    first, *_ = [Sample(X, y, run.result) for run in runs]  # each checks that it fits X
    if against is None and not first.one_feature:
        raise ValueError("Curves need one variable to be drawn against. Pass it as against=.")
    x, name = (first.x(), first.x_name) if against is None else first.column(against)
    ax = axes(ax)
    _dots(ax, x, first.y)
    ax.set_ylim(np.mean(ax.get_ylim()) + np.ptp(ax.get_ylim()) * np.array([-0.65, 0.65]))
    for run in runs:
        assert run.result is not None
        draw_run(
            ax, _curve(run.result, x, first.features()), {"label": run.label, "linewidth": 2}, {}
        )
    legend(ax, drawn_runs(ax))
    label(ax, f"Fit{first.note}", name, first.y_name)
    return ax


def _curve(result: FitResult, x: Floats, features: Floats) -> tuple[Floats, Floats]:
    """The predictions between the rows too, if each feature is a polynomial in x."""
    grid, columns = np.linspace(x.min(), x.max(), _CURVE_POINTS), []
    most = min(features.shape[1], len(np.unique(x)) - 1, _MOST_DEGREE)
    for feature in features.T:
        for degree in range(most + 1):
            polynomial = Chebyshev.fit(x, feature, degree, full=True)[0]
            if np.abs(polynomial(x) - feature).max() <= _EXACT * np.abs(feature).max():
                columns.append(polynomial(grid))
                break
        else:
            order = np.argsort(x)
            return x[order], features[order] @ result.coef + result.intercept
    return grid, np.column_stack(columns) @ result.coef + result.intercept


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
    colours = STEPS(np.linspace(0, 1, len(lines)))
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
