"""Pictures of the cost over the plane of two parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

import fastgd
from fastgd._api.options import read_objective
from fastgd._objective.objective import Objective
from fastgd._solvers.plane import planes
from fastgd._types import Floats
from fastgd.plot._runs import MOST_MARKED, Run, Runs, as_runs, draw_run, drawn_runs
from fastgd.plot._sample import Sample, spaced
from fastgd.plot._style import TERRAIN, axes, label, legend

_LEVELS = 14
_NEAREST = 0.0055  # the lowest level's distance from the minimum, as a share of the highest's
_MOST_POINTS = 1000  # of the path
_RUNAWAY = 3  # a path has left for good once its height stays above this many times the start's
_MANY_ROWS = 50_000  # beyond which a cost that takes a pass gets a coarser mesh
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def contours(
    result: Runs,
    X: Any,
    y: Any,
    *,
    ax: Axes | None = None,
    parameters: Sequence[int | str] | None = None,
    standardize: bool = False,
    l2: float | None = None,
    sample_weight: Any = None,
    **style: Any,
) -> Axes:
    """Draw the cost's contours, its minimum, and the path of each run.

    Parameters
    ----------
    result : a result or a path of θ, a list of them, or a mapping of labels to them
        The cost is the one that the first result was fitted to, unless ``l2`` says otherwise. If
        that fit had weights, pass them with the data.
    parameters : pair of int or str, optional
        Two entries of ``theta``, by index or by name. Any others are held at their best values.
        A larger model shows its first two slopes by default.
    standardize : bool
        Show the parameters of z-scored columns, on equal scales.

    Other keyword arguments go to matplotlib's ``plot``, for the paths.
    """
    landscape = Landscape.of(result, X, y, sample_weight, l2, parameters, standardize)
    return landscape.contours(axes(ax), style)


def surface(
    result: Runs,
    X: Any,
    y: Any,
    *,
    ax: Axes | None = None,
    parameters: Sequence[int | str] | None = None,
    standardize: bool = False,
    l2: float | None = None,
    sample_weight: Any = None,
    **style: Any,
) -> Axes:
    """Draw the same as `contours` does, as a surface. ``ax`` must be three-dimensional."""
    if ax is not None and ax.name != "3d":
        raise ValueError("ax must be three-dimensional. Make it with projection='3d'.")
    landscape = Landscape.of(result, X, y, sample_weight, l2, parameters, standardize)
    return landscape.surface(axes(ax, projection="3d"), style)


def _objective(runs: list[Run], sample: Sample, l2: float | None) -> Objective:
    """What the first result was fitted to."""
    if (result := next((run.result for run in runs if run.result), None)) is None:
        return read_objective(runs[0].fit_intercept(sample.data.source), l2 or 0.0)
    if fitted := result._objective:
        if fitted.weighted and not sample.has_weights:
            raise ValueError(
                "The fit had weights, which shape its cost. Pass them as sample_weight."
            )
        others = fitted.l1, fitted.scale_penalty, np.ravel(result.huber)[0]
        return read_objective(
            result._fit_intercept(), fitted.l2 if l2 is None else l2, False, *others
        )

    # It was stored in format 1.
    intercept: Any = len(result.theta) > len(result.coef) or (
        "auto" if sample.one_feature else False
    )
    if l2 is None:
        thetas = np.stack([result.theta, 0 * result.theta])
        cost, at_zero = np.ravel(fastgd.cost(sample.input, None, thetas, fit_intercept=intercept))
        if not np.allclose(cost, result.cost, rtol=1e-6, atol=1e-12 * at_zero):
            raise ValueError(
                "This stored result does not record its cost function, and its cost is not the "
                "plain one on this data. Pass its l2, even if that is 0, and any sample_weight."
            )
    return read_objective(intercept, l2 or 0.0)


def _choose(parameters: Any, names: list[str], intercept: bool) -> tuple[int, int]:
    """The indices of the two parameters."""
    if len(names) < 2:
        raise ValueError("This picture needs two parameters, but the model has one.")
    if parameters is None:
        return (1, 2) if intercept and len(names) > 2 else (0, 1)
    known = {name: j for j, name in enumerate(names)} | {j: j for j in range(len(names))}
    pair = [known.get(given) for given in (parameters if np.iterable(parameters) else ())]
    match pair:
        case [int(first), int(second)] if first != second:
            return first, second
    raise ValueError(
        f"parameters must be two different entries of theta, by index from 0 to {len(names) - 1} "
        f"or by a name such as {names[-1]!r}, not {parameters!r}."
    )


class Landscape:
    """The cost, the paths over it, and a view that holds the paths and the contours' shape."""

    @classmethod
    def of(cls, given: Runs, X: Any, y: Any, weights: Any, *options: Any) -> Landscape:
        runs = as_runs(given)
        first = next((run.result for run in runs if run.result), None)
        return cls(runs, Sample(X, y, first, weights), *options)

    def __init__(
        self,
        runs: list[Run],
        sample: Sample,
        l2: float | None,
        parameters: Any = None,
        standardize: bool = False,
    ) -> None:
        objective = _objective(runs, sample, l2)
        source = sample.data.source
        own = objective.fit_intercept is None and source.starts_with_ones()
        intercept = objective.fit_intercept is not False
        features = sample.names or [f"x{j + 1 - own}" for j in range(source.n)]
        names = ["intercept", *features[own:]] if intercept else list(features)
        if sample.one_feature and intercept:
            names[-1] = sample.x_name
        pair = _choose(parameters, names, intercept)
        self.names = []
        for j in pair:
            meaning = "intercept" if intercept and j == 0 else f"slope of {names[j]}"
            number = str(j + (not intercept)).translate(_SUBSCRIPTS)
            self.names.append(f"θ{number} ({meaning}{', standardised' if standardize else ''})")

        (self.plane,) = planes(sample.data, objective._replace(standardize=standardize), pair)
        if not self.plane.d0 * self.plane.d1 > 0:
            raise ValueError(
                "The cost has no single minimum to draw: a feature is constant, or a copy of the "
                "other. Choose other parameters."
            )
        self.best, self._equal_scales = self.plane.best, standardize
        self._coarse = bool(objective.huber) and source.m > _MANY_ROWS
        self.runs = runs
        self.paths, reaches = zip(*map(self._follow, runs), strict=True)
        self.reach = np.max(reaches, axis=0)
        if standardize:
            self.reach[:] = self.reach.max()

    def _follow(self, run: Run) -> tuple[Floats, Floats]:
        """The run's path in the plane, and how far the view has to reach from the minimum."""
        plane = self.plane
        if run.path is None:
            assert run.result is not None
            start, *path = plane.coordinates(np.stack([0 * run.result.theta, run.result.theta]))
        else:
            shown = (
                slice(None) if len(run.path) <= _MOST_POINTS else spaced(run.steps, _MOST_POINTS)
            )
            start, *_ = path = plane.coordinates(run.path[shown])  # type: ignore[assignment]
        points = np.array(path)
        with np.errstate(all="ignore"):
            rise = plane.height(*start) or plane.least or 1.0
            near = plane.height(*points.T) <= _RUNAWAY * rise
        travel = np.abs(np.vstack([start, points[near]]) - self.best).max(axis=0)
        points = points[: np.flatnonzero(near).max(initial=-1) + 2]
        tilt = np.sqrt(2 * rise / plane.d1)
        ellipse = np.array([np.hypot(plane.coupling * tilt, np.sqrt(2 * rise / plane.d0)), tilt])
        return points[np.isfinite(points).all(axis=1)], np.maximum(1.2 * travel, 0.4 * ellipse)

    def contours(self, ax: Axes, style: Any = None, *, paths: bool = True) -> Axes:
        plane, (wide, tall) = self.plane, self.reach
        corner = np.array([wide, np.copysign(tall, plane.coupling)])
        shares = np.geomspace(_NEAREST, 1, _LEVELS)[:, None]
        levels = np.unique(plane.height(*(self.best + shares * corner).T))
        # A mesh of rings about the minimum follows a valley too narrow for any grid.
        rings, spokes = (3 * _LEVELS, 61) if self._coarse else (8 * _LEVELS, 361)
        outer = np.hypot(
            np.sqrt(plane.d0) * (wide + abs(plane.coupling) * tall), np.sqrt(plane.d1) * tall
        )
        radius = outer * np.geomspace(_NEAREST / 4, 1.5, rings)[:, None]
        angle = np.linspace(0, 2 * np.pi, spokes)
        v = radius * np.sin(angle) / np.sqrt(plane.d1)
        u = radius * np.cos(angle) / np.sqrt(plane.d0) - plane.coupling * v
        first, second = self.best[0] + u, self.best[1] + v
        heights = plane.height(first, second)
        ax.contour(
            first, second, heights, levels[levels > 0], norm=LogNorm(), cmap=TERRAIN, linewidths=0.8
        )
        marks = self._draw_marks(ax, [p.T for p in self.paths] if paths else [], self.best, style)
        ax.set_xlim(self.best[0] - wide, self.best[0] + wide)
        ax.set_ylim(self.best[1] - tall, self.best[1] + tall)
        if self._equal_scales:
            ax.set_aspect("equal")
        legend(ax, marks, loc="upper right")
        label(ax, "Cost contours", *self.names)
        return ax

    def surface(self, ax: Any, style: Any = None) -> Axes:
        plane = self.plane
        axis = self.best[:, None] + self.reach[:, None] * np.linspace(-1, 1, 41)
        first, second = np.meshgrid(*axis, indexing="ij")
        ax.computed_zorder = False  # so that the paths stay on top
        mesh = {"edgecolor": rcParams["axes.facecolor"], "linewidth": 0.15}
        ax.plot_surface(first, second, plane.cost(first, second), cmap=TERRAIN, alpha=0.6, **mesh)
        inside = [p[(np.abs(p - self.best) <= self.reach).all(axis=1)].T for p in self.paths]
        paths = [[*path, plane.cost(*path)] for path in inside]
        marks = self._draw_marks(ax, paths, [*self.best, plane.least], style)
        if len(marks) > 2:
            legend(ax, marks, loc="upper left")
        for pane in (ax.xaxis, ax.yaxis, ax.zaxis):
            pane.set_pane_color((0.5, 0.5, 0.5, 0.08))
        ax.view_init(elev=28, azim=-62 if plane.coupling > 0 else -118)  # along the valley
        ax.locator_params(nbins=4)
        ax.tick_params(labelsize="small")
        ax.set_box_aspect(None, zoom=0.92)
        ax.set_zlabel("cost J", labelpad=8)
        label(ax, "Cost surface", *self.names)
        return ax

    def _draw_marks(self, ax: Any, paths: list[Any], best: Any, style: Any) -> list[Any]:
        """Draw the paths and the minimum, and return what the legend is to list."""
        for run, path in zip(self.runs, paths, strict=False):
            own = {"marker": "o", "markersize": 4, "label": run.label, **run.look(1.4, 5)}
            if len(path[0]) > MOST_MARKED + 1:
                own["markevery"] = [0, -1]
            draw_run(ax, path, own, style or {})
        name = f"minimum, J = {self.plane.least:.4g}"
        look = {"color": rcParams["text.color"], "ms": 8, "mew": 1.8, "label": name, "zorder": 6}
        return [*drawn_runs(ax), *ax.plot(*np.reshape(best, (-1, 1)), "x", **look)]
