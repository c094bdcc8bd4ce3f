"""Pictures of the cost against the step."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter, MaxNLocator

import fastgd
from fastgd._data.opening import open_data
from fastgd._types import Floats
from fastgd.plot._runs import MOST_MARKED, Run, Runs, as_runs, draw_run, drawn_runs
from fastgd.plot._sample import recorded
from fastgd.plot._style import axes, label, legend

_MOST_POINTS = 2000
_MOST_LISTED = 16  # lines in a legend
_LOG_FROM = 30  # costs that span more than this factor get a log scale
_HEADROOM = 4  # times the first cost: where a diverging run leaves the chart


def history(
    result: Runs,
    X: Any = None,
    y: Any = None,
    *,
    ax: Axes | None = None,
    sample_weight: Any = None,
    **style: Any,
) -> Axes:
    """Draw the cost after each step, for a result, a list of them, or a mapping of labels to them.

    Given held-out ``X`` and ``y``, it adds a dashed line for the loss on those along each recorded
    path. A bare path of θ has no costs of its own, and is drawn at its costs on ``X`` and ``y``.
    Other keyword arguments go to matplotlib's ``plot``.
    """
    runs = as_runs(result)
    held_out = [None if X is None else _costs_along(run, X, y, sample_weight) for run in runs]
    if X is None and not all(run.result for run in runs):
        raise ValueError("A bare path has no costs. Pass the data too, as history(path, X, y).")
    ax, shown, dashed = axes(ax), [], []
    for run, others in zip(runs, held_out, strict=True):
        steps, costs = run.steps, others
        if run.result is not None:
            steps, costs = np.arange(1, 1 + run.result.n_iter), run.result.cost_history
        assert costs is not None
        for t, column in enumerate(_columns(costs)):
            name = f"{run.label}, target {t + 1}" if costs.ndim > 1 else run.label
            line = _curve(ax, steps, column, {"label": name, **run.look(1.8, 2)}, style)
            shown.append(column)
            if run.result is not None and others is not None:
                own = {"color": line.get_color(), "linestyle": "--", "gid": None}
                own["label"] = f"{name}, held out" if len(runs) > 1 else "held out"
                dashed.append(_curve(ax, run.steps, _columns(others)[t], own, {}))
                shown.append(_columns(others)[t])
    _finish(ax, "Cost history", np.concatenate(shown), np.inf)
    lines = [line for line in ax.lines if line in dashed or line in drawn_runs(ax)]
    if len(lines) > 1 or "label" in style or isinstance(result, Mapping):
        legend(ax, lines[:_MOST_LISTED])
    return ax


def _columns(costs: Floats) -> Floats:
    return costs.T if costs.ndim > 1 else costs[None]


def _costs_along(run: Run, X: Any, y: Any, weights: Any) -> Floats:
    """The loss, without any penalty, at each θ of the path."""
    result = run.result
    if result is None:
        given = open_data(X, y, weights, None)
        return fastgd.cost(
            given, None, run.path, fit_intercept=run.fit_intercept(given.for_passes().source)
        )
    recorded(result)
    given = open_data(X, y, weights, None, result._model().wanted)
    return fastgd.cost(
        given, None, run.path, fit_intercept=result._fit_intercept(), huber=result.huber
    )


def rates(
    X: Any,
    y: Any,
    alphas: Iterable[Any] | None = None,
    iters: int = 100,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Fit at each learning rate, with the other ``options`` of `fastgd.fit`, and draw the costs.

    By default the rates run from far below the largest stable one to just above it.
    """
    if alphas is None:
        shared = set(inspect.signature(fastgd.learning_rate).parameters) & set(options)
        limit = fastgd.learning_rate(X, **{name: options[name] for name in shared}).limit
        alphas = [float(f"{share * limit:.2g}") for share in (0.003, 0.03, 0.3, 0.9, 1.06)]
    start = fastgd.fit(X, y, 1.0, 0, **options).cost
    monotone = not (options.get("momentum") or options.get("batch_size"))
    if np.size(start) > 1:
        raise ValueError(f"A picture shows one target, but y has {np.size(start)}. Fit one column.")
    ax, stable = axes(ax), [np.ravel(start)]
    ceiling = _HEADROOM * stable[0][0]
    for alpha in alphas:
        result = fastgd.fit(X, y, alpha, iters, on_divergence="continue", **options)
        costs = np.append(start, result.cost_history)
        diverges = not costs[-1] <= (costs.min() + 1e-9 * costs[0] if monotone else ceiling)
        name = f"α = {alpha[0]:g} to {alpha[-1]:g}" if np.ndim(alpha) else f"α = {alpha:g}"
        name += " (diverges)" if diverges else ""
        own = {"label": name, "linestyle": "--" if diverges else "-"}
        _curve(ax, np.arange(len(costs)), costs, own, {})
        stable.append(costs[costs <= ceiling])
    _finish(ax, "Learning rates", np.concatenate(stable), ceiling)
    legend(ax, drawn_runs(ax))
    return ax


def _curve(
    ax: Axes, steps: Any, costs: Floats, own: dict[str, Any], style: dict[str, Any]
) -> Line2D:
    if len(steps) > _MOST_POINTS:
        # Some are evenly spaced, so that noise keeps its look, and the others show the start.
        places = [space(1, len(steps), _MOST_POINTS // 2) for space in (np.linspace, np.geomspace)]
        kept = np.unique(np.round(places).astype(int)) - 1
        steps, costs = steps[kept], costs[kept]
    costs = np.where(costs < 1e200, costs, np.nan)  # beyond this, the axis itself overflows
    look = {"linewidth": 1.8, "marker": "o" if len(steps) <= MOST_MARKED else "", "markersize": 4}
    return draw_run(ax, (steps, costs), look | own, style)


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
