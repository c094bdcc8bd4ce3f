"""Pictures of which coefficients the data supports: their intervals, and cross-validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgd._api.cross_validation import CrossValidation
from fastgd._api.summary_table import Summary
from fastgd._api.text import escaped
from fastgd.plot._style import DATA, GUIDE, MODEL, RUNS, axes, figure, label, legend, verbatim

_MOST_ROWS = 30  # of coefficients
_MOST_NAMED = 8  # paths in a legend
_LONGEST_NAME = 30


def coefficients(summary: Summary, *, ax: Axes | None = None) -> Axes:
    """Draw each slope with its interval. Of more than 30, it shows those with the largest t."""
    if not isinstance(summary, Summary):
        raise TypeError("This picture needs what fastgd.summary returns.")
    fitted = summary.result._objective
    slopes = np.arange(int(bool(fitted and fitted.intercept)), len(summary.theta))
    strength = np.nan_to_num(np.abs(summary.t[slopes]))
    shown = slopes[np.sort(np.argsort(-strength, kind="stable")[:_MOST_ROWS])]
    ax = axes(ax, size=(6, max(3, 1.2 + 0.25 * len(shown))))
    ax.axvline(0, color=GUIDE, linewidth=1)
    for row, j in enumerate(shown):
        if not summary.identified[j]:
            ax.annotate(
                "not identified",
                (0, row),
                (6, 0),
                textcoords="offset points",
                va="center",
                color=GUIDE,
            )
            continue
        low, high = summary.interval[j]
        colour = GUIDE if low <= 0 <= high else DATA
        ax.plot([low, high], [row, row], color=colour, linewidth=2)
        ax.plot(summary.theta[j], row, "o", color=colour)
    ax.set_yticks(range(len(shown)), [_short(summary.names[j]) for j in shown])
    verbatim(ax.get_yticklabels())
    ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    note = f" ({len(shown)} of {len(slopes):,})" if len(shown) < len(slopes) else ""
    label(ax, f"Coefficients{note}", f"estimate, with its {100 * summary.level:g}% interval", "")
    return ax


def cross_validation(validation: CrossValidation, *, ax: Sequence[Axes] | None = None) -> Any:
    """Draw the held-out error and the coefficients against the penalty, and return the figure.

    If both penalties have grids, it follows l1 at the best l2. ``ax`` holds axes for two panels.
    """
    if not isinstance(validation, CrossValidation):
        raise TypeError("This picture needs what fastgd.cross_validate returns.")
    if len(validation.l1_values) > 1:
        name, values, best = "l1", validation.l1_values, validation.l1
        errors = validation.errors[:, np.argmax(validation.l2_values == validation.l2)]
    else:
        name, values, best, errors = "l2", validation.l2_values, validation.l2, validation.errors[0]
    order = np.argsort(values)
    values, errors, path = values[order], errors[order], validation._path[order]
    top, bottom = figure(7, 7).subplots(2, sharex=True) if ax is None else ax

    mean, spread = errors.mean(axis=1), errors.std(axis=1, ddof=1) / np.sqrt(errors.shape[1])
    marker = "o" if len(values) < 20 else ""
    top.fill_between(values, mean - spread, mean + spread, color=DATA, alpha=0.2, linewidth=0)
    top.plot(values, mean, color=DATA, marker=marker, label="mean ± standard error")
    top.axvline(best, color=MODEL, linestyle="--", label=f"best {name} = {best:.3g}")
    top.legend(frameon=False, fontsize="small")
    label(top, "Held-out error", name, "mean squared error")

    named = np.argsort(-np.abs(path[np.argmax(values == best)]), kind="stable")[:_MOST_NAMED]
    bottom.plot(values, np.delete(path, named, axis=1), color=GUIDE, linewidth=0.6, alpha=0.6)
    names = validation.result.feature_names
    lines: list[Any] = []
    for colour, j in zip(RUNS, named, strict=False):
        column = validation._traced[j]
        text = _short(names[column]) if names else f"x{column + 1}"
        lines += bottom.plot(values, path[:, j], color=colour, marker=marker, label=text)
    legend(bottom, lines, loc="upper left", bbox_to_anchor=(1, 1))
    bottom.axvline(best, color=MODEL, linestyle="--")
    label(bottom, "Coefficients along the path", name, "change in y per standard deviation")
    for panel in (top, bottom) if values[-1] > 0 else ():
        if values[0] > 0:
            panel.set_xscale("log")
        else:
            panel.set_xscale("symlog", linthresh=values[values > 0][0])
            panel.set_xlim(-0.1 * values[values > 0][0], 1.3 * values[-1])
    return top.figure


def _short(name: str) -> str:
    return escaped(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…")
