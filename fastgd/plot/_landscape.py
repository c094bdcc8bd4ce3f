"""Pictures of the cost over the plane of the two parameters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from fastgd._api.options import read_objective
from fastgd._api.result import FitResult
from fastgd._solvers.quadratic import Quadratic
from fastgd.plot._sample import Sample, spaced
from fastgd.plot._style import BEST, MODEL, axes, label

_LEVELS = 14
_DEPTH = 3e-5  # the lowest level's height above the minimum, as a share of the highest's
_MOST_POINTS = 1000  # of the path
_RUNAWAY = 3  # a path is followed until its height is this many times the start's


def contours(
    result: FitResult,
    X: Any,
    y: Any,
    *,
    ax: Axes | None = None,
    l2: float | None = None,
    sample_weight: Any = None,
) -> Axes:
    """Draw the cost's contours, its minimum and the descent's path, for one feature.

    The cost is the one that was fitted, unless ``l2`` says otherwise. If the fit had weights,
    pass them with the data.
    """
    return Landscape(result, Sample(X, y, result, sample_weight), l2).contours(axes(ax))


def surface(
    result: FitResult,
    X: Any,
    y: Any,
    *,
    ax: Axes | None = None,
    l2: float | None = None,
    sample_weight: Any = None,
) -> Axes:
    """Draw the same as `contours` does, as a surface. ``ax`` must be three-dimensional."""
    if ax is not None and ax.name != "3d":
        raise ValueError("ax must be three-dimensional. Make it with projection='3d'.")
    landscape = Landscape(result, Sample(X, y, result, sample_weight), l2)
    return landscape.surface(axes(ax, projection="3d"))


def _fitted_cost(result: FitResult, sample: Sample, l2: float | None) -> Quadratic:
    """The cost that the result was fitted to, on the sample's data."""
    fitted, added = result._objective, len(result.theta) > len(result.coef)
    if fitted and fitted.weighted and not sample.has_weights:
        raise ValueError("The fit had weights, which shape its cost. Pass them as sample_weight.")
    own = not added and (fitted.intercept if fitted else sample.one_feature)
    penalty = (fitted.l2 if fitted else 0.0) if l2 is None else l2
    others: Any = {"l1": fitted.l1, "scale_penalty": fitted.scale_penalty} if fitted else {}
    quadratic = Quadratic.of(
        sample.data, read_objective("auto" if own else added, penalty, **others)
    )
    if fitted is None and l2 is None:  # it was stored in format 1
        cost, at_zero = quadratic(*result.theta.ravel()), quadratic(0.0, 0.0)
        if not np.allclose(cost, result.cost, rtol=1e-6, atol=1e-12 * at_zero[0]):
            raise ValueError(
                "This stored result does not record its cost function, and its cost is not the "
                "plain one on this data. Pass its l2, even if that is 0, and any sample_weight."
            )
    return quadratic


class Landscape:
    """The cost, the path over it, and a view that holds the path and the contours' shape."""

    def __init__(self, result: FitResult, sample: Sample, l2: float | None) -> None:
        self.quadratic = quadratic = _fitted_cost(result, sample, l2)
        if not quadratic.d0 * quadratic.d1 > 0:
            raise ValueError("The cost has no single minimum to draw: the feature is constant.")
        self.best = quadratic.best[:, 0]
        if sample.one_feature:
            self.names = "θ₀ (intercept)", f"θ₁ (slope of {sample.x_name})"
        else:
            first, second = sample.names or ("x1", "x2")
            self.names = f"θ₁ (slope of {first})", f"θ₂ (slope of {second})"

        self.path = result.theta.reshape(1, 2)
        if result.path is not None:
            self.path = result.path.reshape(-1, 2)[spaced(result.path_steps, _MOST_POINTS)]
        start = self.path[0] if result.path is not None else np.zeros(2)
        with np.errstate(all="ignore"):
            self.rise = self._height(*start) or quadratic.least[0] or 1.0
            heights = self._height(*self.path.T)
        self.path = self.path[: 1 + np.argmax(np.append(~(heights <= _RUNAWAY * self.rise), True))]
        self.path = self.path[np.isfinite(self.path).all(axis=1)]
        near = self.path[heights[: len(self.path)] <= _RUNAWAY * self.rise]
        tilt = np.sqrt(2 * self.rise / quadratic.d1)
        ellipse = np.array(
            [np.hypot(quadratic.coupling * tilt, np.sqrt(2 * self.rise / quadratic.d0)), tilt]
        )
        travel = np.abs(np.vstack([start, near]) - self.best).max(axis=0)
        self.reach = np.maximum(1.2 * travel, 0.4 * ellipse)

    def _height(self, first: Any, second: Any) -> Any:
        return self.quadratic.height(first, second)[..., 0]

    def contours(self, ax: Axes, *, path: bool = True) -> Axes:
        quadratic, (wide, tall) = self.quadratic, self.reach
        top = self._height(*(self.best + np.array([wide, np.copysign(tall, quadratic.coupling)])))
        levels = np.geomspace(_DEPTH * top, top, _LEVELS)
        # A mesh of rings about the minimum follows a valley too narrow for any grid.
        radius = np.sqrt(2 * np.geomspace(levels[0] / 2, 2 * top, 8 * _LEVELS))[:, None]
        angle = np.linspace(0, 2 * np.pi, 361)
        v = radius * np.sin(angle) / np.sqrt(quadratic.d1)
        u = radius * np.cos(angle) / np.sqrt(quadratic.d0) - quadratic.coupling * v
        first, second = self.best[0] + u, self.best[1] + v
        heights = self._height(first, second)
        ax.contour(first, second, heights, levels, norm=LogNorm(), cmap="viridis", linewidths=0.9)
        self._draw_marks(ax, self.path.T if path else None, self.best)
        ax.set_xlim(self.best[0] - wide, self.best[0] + wide)
        ax.set_ylim(self.best[1] - tall, self.best[1] + tall)
        ax.legend(fontsize="small", loc="upper right", edgecolor="none", framealpha=0.9)
        label(ax, "Cost contours", *self.names)
        return ax

    def surface(self, ax: Any) -> Axes:
        axis = self.best[:, None] + self.reach[:, None] * np.linspace(-1, 1, 41)
        first, second = np.meshgrid(*axis, indexing="ij")
        ax.computed_zorder = False  # so that the path stays on top
        costs = self.quadratic(first, second)[..., 0]
        ax.plot_surface(first, second, costs, cmap="viridis", alpha=0.8, edgecolor="w", lw=0.15)
        path = self.path[(np.abs(self.path - self.best) <= self.reach).all(axis=1)].T
        self._draw_marks(
            ax, [*path, self.quadratic(*path)[..., 0]], [*self.best, self.quadratic.least[0]]
        )
        ax.view_init(elev=28, azim=-62 if self.quadratic.coupling > 0 else -118)  # along the valley
        ax.locator_params(nbins=4)
        ax.tick_params(labelsize="small")
        ax.set_box_aspect(None, zoom=0.92)
        ax.set_zlabel("cost J", labelpad=8)
        label(ax, "Cost surface", *self.names)
        return ax

    def _draw_marks(self, ax: Any, path: Any, best: Any) -> None:
        if path is not None:
            name = "descent" if len(self.path) > 1 else "fit"
            ends = [0, -1] if len(path[0]) else []
            ax.plot(*path, "o-", color=MODEL, markevery=ends, ms=5, lw=1.4, label=name, zorder=5)
        name = f"minimum, J = {self.quadratic.least[0]:.4g}"
        ax.plot(*np.reshape(best, (-1, 1)), "x", color=BEST, ms=8, mew=1.8, label=name, zorder=6)
