"""Pictures of the cost against the step."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator

import fastgd
from fastgd._api.result import FitResult
from fastgd._types import Floats
from fastgd.plot._style import MODEL, axes, label

_MOST_POINTS = 2000
_LOG_FROM = 30  # costs that span more than this factor get a log scale
_HEADROOM = 4  # times the first cost: where a diverging run leaves the chart


def history(result: FitResult, *, ax: Axes | None = None) -> Axes:
    """Draw the cost after each step."""
    ax = axes(ax)
    costs = result.cost_history
    _curve(ax, np.arange(1, 1 + len(costs)), costs, color=MODEL if costs.ndim == 1 else None)
    _finish(ax, "Cost history", costs, np.inf)
    return ax


def rates(
    X: Any,
    y: Any,
    alphas: Iterable[float] | None = None,
    iters: int = 100,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Fit at each learning rate, with the other ``options`` of `fastgd.fit`, and draw the costs.

    By default the rates run from far below the largest stable one to just above it.
    """
    if alphas is None:
        shared = {
            "fit_intercept",
            "standardize",
            "l2",
            "scale_penalty",
            "sample_weight",
            "missing",
            "threads",
        } & set(options)
        limit = fastgd.learning_rate(X, **{name: options[name] for name in shared}).limit
        alphas = [float(f"{share * limit:.2g}") for share in (0.003, 0.03, 0.3, 0.9, 1.06)]
    start = fastgd.fit(X, y, 1.0, 0, **options).cost
    if np.size(start) > 1:
        raise ValueError(f"A picture shows one target, but y has {np.size(start)}. Fit one column.")
    ax, stable = axes(ax), [np.ravel(start)]
    ceiling = _HEADROOM * stable[0][0]
    for alpha in alphas:
        result = fastgd.fit(X, y, alpha, iters, on_divergence="continue", **options)
        costs = np.append(start, result.cost_history)
        diverges = not costs[-1] <= costs.min() + 1e-9 * costs[0]
        name = f"α = {alpha:g} (diverges)" if diverges else f"α = {alpha:g}"
        _curve(ax, np.arange(len(costs)), costs, label=name, linestyle="--" if diverges else "-")
        stable.append(costs[costs <= ceiling])
    _finish(ax, "Learning rates", np.concatenate(stable), ceiling)
    ax.legend(fontsize="small", loc="best", edgecolor="none", framealpha=0.9)
    return ax


def _curve(ax: Axes, steps: Any, costs: Floats, **style: Any) -> None:
    if len(steps) > _MOST_POINTS:
        kept = np.unique(np.geomspace(1, len(steps), _MOST_POINTS).round().astype(int)) - 1
        steps, costs = steps[kept], costs[kept]
    costs = np.where(costs < 1e200, costs, np.nan)  # beyond this, the axis itself overflows
    ax.plot(steps, costs, linewidth=2, marker="o" if len(steps) < 12 else "", **style)


def _finish(ax: Axes, title: str, costs: Floats, ceiling: float) -> None:
    costs = costs[(costs > 0) & (costs < 1e200)]
    if len(costs) and costs.max() > _LOG_FROM * costs.min():
        ax.set_yscale("log")
        ax.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
        limits = float(costs.min()) / 1.5, float(costs.max()) * 1.5
    elif len(costs):
        limits = 0.0, float(costs.max()) * 1.05
    if len(costs) and ceiling < np.inf:
        ax.set_ylim(limits)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 2.5, 5, 10]))
    label(ax, title, "step", "cost J")
