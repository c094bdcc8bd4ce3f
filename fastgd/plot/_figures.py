"""Figures of several panels."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes

from fastgd._api.result import FitResult
from fastgd._runtime.replace import replacing
from fastgd.plot._costs import history
from fastgd.plot._landscape import Landscape
from fastgd.plot._points import draw_fit, draw_lines, draw_residuals
from fastgd.plot._runs import as_runs
from fastgd.plot._sample import Sample, recorded, spaced
from fastgd.plot._style import MODEL, figure

_FRAMES, _FRAME_MS, _LAST_FRAME_REPEATS = 50, 120, 8


def overview(
    result: FitResult,
    X: Any,
    y: Any,
    *,
    ax: Sequence[Axes] | None = None,
    l2: float | None = None,
    sample_weight: Any = None,
) -> Any:
    """Draw the fit, the cost history, the contours and the surface, and return the figure.

    With several features there is no plane to draw, and the residuals take the place of the
    last two. Without ``alpha`` there is no descent to watch, and they take the history's.
    ``ax`` holds axes for each panel; the surface's must be three-dimensional.
    """
    sample = Sample(X, y, result, sample_weight)
    panels: list[Any] = [lambda ax: draw_fit(result, sample, ax)]
    if result.alpha is not None:
        panels.append(lambda ax: history(result, ax=ax))
    plane = len(result.theta) == 2
    if result.alpha is None or not plane:
        panels.append(lambda ax: draw_residuals(result, sample, ax))
    if plane:
        landscape = Landscape(as_runs(result), sample, l2)
        panels += [landscape.contours, landscape.surface]
    ax = _panels(ax, len(panels))
    for draw, panel in zip(panels, ax, strict=True):
        draw(panel)
    return ax[0].figure


class Animation(FuncAnimation):
    """An animation that plays in a notebook. ``save("descent.gif")`` writes a GIF."""

    def __init__(self, figure: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(figure, *arguments, **options)
        self.figure = figure

    def _repr_html_(self) -> str:
        pyplot.close(self.figure)  # or the notebook would show a still copy too
        return self.to_jshtml()

    def save(self, filename: Any, writer: Any = None, *arguments: Any, **options: Any) -> None:
        """Save as matplotlib does. If that fails, an older file of the name is kept."""
        suffix = Path(filename).suffix.lower()
        if writer is None and suffix == ".gif":
            writer = "pillow"
        # A web page may come with a folder of frames, which has to be written in place.
        in_place = suffix in (".htm", ".html")
        with contextlib.nullcontext(filename) if in_place else replacing(filename) as path:
            super().save(path, writer, *arguments, **options)


def animate(
    result: FitResult,
    X: Any,
    y: Any,
    *,
    ax: Sequence[Axes] | None = None,
    l2: float | None = None,
    sample_weight: Any = None,
) -> Animation:
    """Animate the line beside its point on the contours, for one feature. ``ax`` is a pair."""
    path, steps = recorded(result)
    sample = Sample(X, y, result, sample_weight)
    sample.x()  # there must be just one
    landscape = Landscape(as_runs(result), sample, l2)
    shown = spaced(steps, _FRAMES)
    shown = shown[np.abs(path[shown]).max(axis=1) < 1e100]
    left, right = _panels(ax, 2)
    line, *others = draw_lines(sample, path[shown], "Fit", left)  # all of them set the view
    for other in others:
        other.remove()
    landscape.contours(right, paths=False)
    (trail,) = right.plot([], [], "o-", color=MODEL, markevery=[-1], linewidth=1.8, zorder=5)
    caption = left.text(0.03, 0.97, "", transform=left.transAxes, verticalalignment="top")

    def draw(index: int) -> tuple[Any, ...]:
        line.set_ydata(sample.line(path[index], np.asarray(line.get_xdata())))
        trail.set_data(*path[spaced(steps[: index + 1], 10 * _FRAMES)].T)
        caption.set_text(f"step {steps[index]:,}\ncost {landscape.plane.cost(*path[index]):.5g}")
        return line, trail, caption

    draw(0)
    if ax is None:  # lay the figure out once, and not for every frame
        left.figure.draw_without_rendering()
        left.figure.set_layout_engine("none")
    frames = [*shown, *[shown[-1]] * _LAST_FRAME_REPEATS]
    return Animation(left.figure, draw, frames, interval=_FRAME_MS)


def _panels(given: Any, count: int) -> list[Any]:
    if given is not None:
        panels = list(np.ravel(given))
        if len(panels) != count:
            raise ValueError(f"ax must hold {count} axes for this figure, not {len(panels)}.")
        return panels
    rows, columns = (2, 2) if count == 4 else (1, count)
    whole = figure(5.2 * columns, 4.1 * rows)
    return [
        whole.add_subplot(rows, columns, 1 + panel, projection="3d" if panel == 3 else None)
        for panel in range(count)
    ]
